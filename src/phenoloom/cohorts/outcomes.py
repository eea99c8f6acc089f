"""The built-in outcomes: who is at risk, who has the outcome, and whose follow-up is too short."""

from dataclasses import replace

import numpy as np
import pandas as pd

from phenoloom.cohorts.moments import Moment, has_stays, samples_at, samples_by_period
from phenoloom.cohorts.samples import DAY, Samples, about_people
from phenoloom.data.events import Events
from phenoloom.runtime.errors import InputError

OUTCOMES = ("mortality", "mortality-30d", "mortality-1y", "readmission-30d")
_SPELLINGS = {
    "in-hospital-mortality": "mortality",
    "30-day-mortality": "mortality-30d",
    "mortality30": "mortality-30d",
    "readmission": "readmission-30d",
    "30-day-readmission": "readmission-30d",
    "readmission30": "readmission-30d",
}
_FIRST_DAY = Moment(hours=24)
# One for each of five test folds.
FEWEST_PEOPLE = 5
# Beyond this share of censored samples, the outcome rate is noticeably too high.
_MANY_CENSORED = 0.1


def outcome_name(outcome: str) -> str:
    name = outcome.strip().lower().replace("_", "-").replace(" ", "-")
    name = _SPELLINGS.get(name, name)
    if name not in OUTCOMES:
        raise InputError(
            f"--outcome is {outcome!r}. Choose from {', '.join(OUTCOMES)}, "
            "or give your own outcome with --labels."
        )
    return name


def outcome_samples(name: str, moment: Moment | None, events: Events) -> Samples:
    """Labelled samples for one of OUTCOMES, at `moment` or else at the outcome's usual one."""
    if name == "readmission-30d":
        samples = _readmission(events, moment or Moment())
    elif name == "mortality":
        samples = _mortality(events, moment)
    elif name == "mortality-30d":
        samples = _death_within(30, events, moment or (_FIRST_DAY if has_stays(events) else None))
    else:
        samples = _death_within(365, events, moment)
    cases, controls = _people_by_class(samples)
    if min(cases, controls) < FEWEST_PEOPLE:
        scarce = "readmissions" if name == "readmission-30d" else "deaths"
        raise InputError(
            f"Too few {scarce if cases <= controls else 'controls'} for --outcome {name}: "
            f"{cases:,} patients have the outcome and {controls:,} do not, and at least "
            f"{FEWEST_PEOPLE} of each are needed.{samples.losses} "
            "Leave out --outcome, or give your own with --labels."
        )
    return samples


def _people_by_class(samples: Samples) -> tuple[int, int]:
    ids, outcome = samples.table["patient_id"], samples.table["outcome"]
    return ids[outcome == 1].nunique(), ids[outcome == 0].nunique()


def _mortality(events: Events, moment: Moment | None) -> Samples:
    """Death in hospital, or within a year where the source's deaths are not tied to stays."""
    if moment is not None and moment.time is not None:
        return _death_within(365, events, moment)
    if moment is None and not has_stays(events):
        return _instead_of_hospital(_death_within(365, events, None), "has no hospital stays")
    samples = samples_at(moment or _FIRST_DAY, events)
    samples = samples.drop("outcome not recorded", samples.table["died"].isna())
    samples = samples.assign(outcome=samples.table["died"].to_numpy(float))
    samples = replace(samples, outcome="Death in hospital, during the same stay.")
    too_few = _people_by_class(samples)[0] < FEWEST_PEOPLE
    if too_few and moment is None and _has_deaths(events) and not _unordered(events):
        yearly = _death_within(365, events, None)
        if _people_by_class(yearly)[0] > _people_by_class(samples)[0]:
            return _instead_of_hospital(yearly, "has too few deaths in hospital")
    return samples


def _instead_of_hospital(samples: Samples, reason: str) -> Samples:
    return samples.caution(f"The source {reason}, so mortality means death within 365 days.")


def _death_within(days: int, events: Events, moment: Moment | None) -> Samples:
    _require_order(events)
    if not _has_deaths(events):
        raise InputError(
            "The source records no deaths, so mortality cannot be worked out. "
            "Leave out --outcome, or give your own outcome with --labels."
        )
    samples = samples_by_period(events, days) if moment is None else samples_at(moment, events)
    death = about_people(events.people, "death_time", samples.table["patient_id"])
    samples = samples.assign(death=death)
    origin, since = "prediction_time", "the prediction time"
    if samples.at_discharge:
        samples, since = _discharged_alive(samples), "discharge"
    elif "start" in samples.table:
        origin, since = "start", "admission"
    samples = samples.assign(horizon=_end_of_day(samples.table[origin] + days * DAY))
    table = samples.table
    samples = samples.drop(f"past day {days} already", table["horizon"] <= table["prediction_time"])
    samples = replace(samples, outcome=f"Death within {days} days of {since}.")
    return _followed_up(samples, samples.table["death"] <= samples.table["horizon"], events)


def _readmission(events: Events, moment: Moment) -> Samples:
    _require_order(events)
    if events.stays is None or events.stays.empty or moment.time is not None:
        raise InputError(
            "--outcome readmission-30d needs a source with hospital stays, and a --predict-at in "
            "hours or 'discharge'. Give your own outcome with --labels otherwise."
        )
    samples = samples_at(moment, events)
    death = about_people(events.people, "death_time", samples.table["patient_id"])
    samples = samples.assign(death=pd.NaT if death is None else death)
    samples = _discharged_alive(samples.drop("not yet discharged", samples.table["end"].isna()))
    table = samples.table.sort_values("end", kind="stable", ignore_index=True)
    admissions = events.stays[["patient_id", "start"]].dropna().sort_values("start")
    table = pd.merge_asof(
        table.assign(horizon=_end_of_day(table["end"] + 30 * DAY)),
        admissions.rename(columns={"start": "next_start"}),
        left_on="end",
        right_on="next_start",
        by="patient_id",
        direction="forward",
        allow_exact_matches=False,
    )
    outcome = "Another admission, for any cause, within 30 days of being discharged alive."
    samples = replace(samples, table=table, outcome=outcome)
    return _followed_up(samples, table["next_start"] <= table["horizon"], events)


def _discharged_alive(samples: Samples) -> Samples:
    table = samples.table
    died = table["died"].fillna(False).astype(bool) | (table["death"] <= table["end"])
    return samples.drop("died in hospital", died)


def _followed_up(samples: Samples, happened: pd.Series, events: Events) -> Samples:
    """Set the outcome, and leave out samples for which it may have happened unseen."""
    samples = samples.assign(outcome=happened.to_numpy(float))
    at_risk = len(samples.table)
    until = about_people(events.people, "observed_until", samples.table["patient_id"])
    if until is None:
        # Cases go too: near the end of the data they alone would remain.
        late = samples.table["horizon"] > _end_of_data(events)
        samples = samples.drop("follow-up runs past the end of the data", late)
        return samples.caution(
            "The source does not say how long each patient was followed. Everybody is taken to "
            "be followed until the data end, so an outcome that was not recorded counts as absent."
        )
    table = samples.table
    settled = (table["outcome"] == 1) | table["death"].notna() | (until >= table["horizon"])
    samples = samples.drop("not followed long enough", ~settled)
    if at_risk - len(samples.table) > _MANY_CENSORED * at_risk:
        return samples.caution(
            "Many patients were not followed long enough to know their outcome and are left "
            "out, so the outcome rate is higher here than among all who were at risk."
        )
    return samples


def _end_of_data(events: Events) -> pd.Timestamp:
    last = []
    if events.people is not None and "death_time" in events.people:
        last.append(events.people["death_time"].max())
    if events.stays is not None:
        last += [events.stays["start"].max(), events.stays["end"].max()]
    if events.time is not None:
        last.append(pd.Series(events.time).max())
    return _end_of_day(pd.Series(last, dtype="datetime64[us]")).max()


def _end_of_day(times: pd.Series) -> pd.Series:
    return times.dt.normalize() + (DAY - np.timedelta64(1, "us"))


def _has_deaths(events: Events) -> bool:
    people = events.people
    return people is not None and "death_time" in people and people["death_time"].notna().any()


def _unordered(events: Events) -> bool:
    stays = events.stays
    return stays is not None and "earliest" in stays and stays["earliest"].notna().any()


def _require_order(events: Events) -> None:
    if _unordered(events):
        raise InputError(
            "This source does not say how far apart a patient's stays are, or what happened after "
            "discharge. Use --outcome mortality, which is death in hospital, or give --labels."
        )
