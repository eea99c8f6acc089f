"""When predictions are made. No rule here looks at how a record goes on after its moment."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from phenoloom.cohorts.samples import DAY, HOUR, Samples, about_people
from phenoloom.data.events import Events
from phenoloom.runtime.errors import InputError

_LONGEST_STAY_HOURS = 24 * 366


@dataclass(frozen=True)
class Moment:
    """So many `hours` after admission, or one calendar `time`, or with neither, discharge."""

    hours: float | None = None
    time: np.datetime64 | None = None

    @property
    def at_discharge(self) -> bool:
        return self.hours is None and self.time is None


def parse_moment(value: str | float | date) -> Moment:
    """The value of --predict-at."""
    text = str(value).strip().lower()
    if text == "discharge":
        return Moment()
    hours = re.fullmatch(r"(\d+(?:\.\d+)?)\s*(?:h|hours?)?", text)
    if hours and float(hours[1]) <= _LONGEST_STAY_HOURS:
        return Moment(hours=float(hours[1]))
    if re.match(r"\d{4}-\d\d-\d\d", text):
        with suppress(ValueError):
            time = pd.to_datetime(text.upper(), format="ISO8601", utc=True).tz_localize(None)
            return Moment(time=np.datetime64(time, "us"))
    raise InputError(
        f"--predict-at is {str(value)!r}. Give the hours after admission (24), 'discharge', "
        "or a date (2020-01-31)."
    )


def has_stays(events: Events) -> bool:
    return events.stays is not None and len(events.stays) > 0


def samples_at(moment: Moment, events: Events) -> Samples:
    """Everybody who is there at the moment, without outcomes."""
    if moment.time is None:
        return _stays_at(moment, events)
    table = pd.DataFrame(
        {"patient_id": events.patient_ids, "outcome": np.nan, "prediction_time": moment.time}
    )
    shown = str(pd.Timestamp(moment.time)).removesuffix(":00")
    samples = _alive(Samples(table, "patients", when=f"on {shown}"), events)
    record, day = _event_days(events)
    seen = events.patient_ids[record[day * DAY + np.datetime64(0, "us") < moment.time]].unique()
    return samples.drop("no event before that time", ~samples.table["patient_id"].isin(seen))


def samples_by_period(events: Events, days: int) -> Samples:
    """Each patient at the end of their first day with an event in every period of `days`."""
    record, day = _event_days(events)
    period = day // days
    first = np.ones(len(day), bool)
    first[1:] = (record[1:] != record[:-1]) | (period[1:] != period[:-1])
    table = pd.DataFrame(
        {
            "patient_id": events.patient_ids[record[first]],
            "outcome": np.nan,
            "prediction_time": np.datetime64(-1, "us") + (day[first] + 1) * DAY,
        }
    )
    when = f"at the end of a patient's first day with an event in each period of {days} days"
    return _alive(Samples(table, "prediction times", when=when), events)


def _stays_at(moment: Moment, events: Events) -> Samples:
    if events.stays is None or events.stays.empty:
        raise InputError(
            "The source has no hospital stays to count hours or discharges from. Give "
            "--predict-at a date, or give the labels a prediction_time column."
        )
    table = events.stays.assign(outcome=np.nan).sort_values(
        ["patient_id", "start", "end", "died", "visit_id"],
        ascending=[True, True, False, False, True],
        ignore_index=True,
    )
    samples = Samples(table, "hospital stays")
    samples = samples.drop("no admission time", table["start"].isna())
    samples = samples.drop("repeats a stay", samples.table.duplicated(["patient_id", "start"]))
    if moment.hours is None:
        samples = samples.drop("not yet discharged", samples.table["end"].isna())
        table = samples.table.assign(prediction_time=samples.table["end"])
        when = "at each discharge"
        samples = Samples(table, samples.unit, samples.dropped, when=when, at_discharge=True)
        return samples.drop("repeats a stay", table.duplicated(["patient_id", "end"]))
    table = samples.table.assign(prediction_time=samples.table["start"] + HOUR * moment.hours)
    when = f"{moment.hours:g} hours after admission, for each stay that is still open then"
    samples = Samples(table, samples.unit, samples.dropped, when=when)
    samples = samples.drop("over by the prediction time", table["end"] <= table["prediction_time"])
    return _alive(samples, events)


def _alive(samples: Samples, events: Events) -> Samples:
    death = about_people(events.people, "death_time", samples.table["patient_id"])
    if death is None:
        return samples
    return samples.drop("dead by the prediction time", death <= samples.table["prediction_time"])


def _event_days(events: Events) -> tuple[np.ndarray, np.ndarray]:
    """Each dated event's record, and its day since 1970."""
    if events.time is None:
        raise InputError(
            "The events have no times, so nothing tells what was known at a prediction time. "
            "Give the events a time column, or give --labels without prediction times."
        )
    dated = ~np.isnat(events.time)
    return events.patient[dated], events.time[dated].astype("datetime64[D]").view(np.int64)
