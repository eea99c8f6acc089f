"""From events and a request to a Cohort: choose samples, cut records, split by person."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from phenoloom.cohorts.codes import listed, named_features
from phenoloom.cohorts.cutting import Windows, whole_records, windows_of
from phenoloom.cohorts.folds import UNTESTED, assign_folds
from phenoloom.cohorts.labels import labelled_samples, with_unlabelled
from phenoloom.cohorts.leakage import restating_features, suspicion
from phenoloom.cohorts.moments import Moment, samples_at
from phenoloom.cohorts.outcomes import outcome_samples
from phenoloom.cohorts.samples import Samples, about_people, positions
from phenoloom.cohorts.wording import state
from phenoloom.data.cohort import Cohort, Labels
from phenoloom.data.events import Events
from phenoloom.data.provenance import RowAccount
from phenoloom.runtime.errors import InputError

# Every stay's record repeats the stays before it. Past this many rows in all, built-in outcomes
# look back a shorter way. It is a constant so that the cohort does not depend on the machine.
MOST_ROWS = 100_000_000
_LOOK_BACKS = (None, 1825, 730, 365, 180, 90, 30)
_LONGEST_LOOK_BACK = 200 * 366


@dataclass(frozen=True)
class Request:
    """The options of `ph.cohort`, parsed."""

    labels: Labels | None = None
    only_listed: bool = False  # Patients whom the labels do not list get no sample.
    outcome: str | None = None
    moment: Moment | None = None
    look_back: float | None = None
    with_code: tuple[str, ...] = ()
    drop_code: tuple[str, ...] = ()
    folds: int = 5
    seed: int = 0

    def __post_init__(self) -> None:
        if self.folds < 2:
            raise InputError(f"--folds is {self.folds}. Give 2 or more.")
        days = self.look_back
        if days is not None and (math.isnan(days) or not 0 < days <= _LONGEST_LOOK_BACK):
            raise InputError(
                f"--look-back is {days:g}. Give a number of days from 1 to {_LONGEST_LOOK_BACK:,}."
            )


def build_cohort(events: Events, request: Request) -> Cohort:
    samples, accounts, selection = _selected(events, request)
    _check_classes(samples, request)
    table, record_ids = _in_record_order(samples.table)
    unwanted = named_features(request.drop_code, events, "--drop-code")
    if samples.outcome is not None:
        unwanted |= restating_features(events.features, "mortality" in (request.outcome or ""))

    look_back = request.look_back
    leaves_some_out = selection or request.only_listed or "person_id" in table
    if samples.timed or look_back or unwanted.any() or leaves_some_out:
        windows = windows_of(table, events)
        if look_back is None and request.outcome is not None:
            look_back = _affordable_look_back(windows, ~unwanted)
        records, account = windows.looking_back(look_back).cut(~unwanted, record_ids)
        accounts.append(account)
    else:
        records = whole_records(events, record_ids)
    if samples.outcome is not None:
        samples = _checked_for_leaks(samples, table, records, events)

    table, splits = _split(table, events, request)
    tested = table["fold"][table["fold"] != UNTESTED]
    covariates = request.labels.covariates if request.labels else ()
    columns = ["patient_id", "person_id", "outcome", "fold"]
    columns += ["prediction_time"] * samples.timed + list(covariates)
    statement = state(samples, records, look_back, selection, events.features[unwanted])
    statement = replace(statement, splits=splits, accounts=tuple(accounts))
    return Cohort(records, table[columns], covariates, statement, held_out=tested.nunique() == 1)


def _selected(events: Events, request: Request) -> tuple[Samples, list[RowAccount], str | None]:
    """The samples, their accounts, and the list of codes of which each has one."""
    samples, accounts, selection = _choose_samples(events, request), [], None
    if request.labels is not None and not request.only_listed:
        accounts.append(samples.account)
        samples = replace(samples, unit="patients or predictions", dropped={})
        if request.moment is None or request.moment.time is not None:
            samples = with_unlabelled(samples, events.patient_ids)
        if "person_id" in samples.table:  # Such a record could be a tested person's.
            samples = samples.drop("person not in the labels", samples.table["person_id"].isna())
    if request.with_code:
        wanted = named_features(request.with_code, events, "--with-code")
        lacking = windows_of(samples.table, events).sizes(wanted) == 0
        samples = samples.drop("without the required code", lacking)
        selection = listed(events.features[wanted])
    if not accounts or samples.dropped:
        accounts.append(samples.account)
    return samples, accounts, selection


def _checked_for_leaks(
    samples: Samples, table: pd.DataFrame, records: Events, events: Events
) -> Samples:
    """`table` has the samples in the order of their `records`."""
    if samples.timed and not len(records):
        raise InputError(
            "No event was known by any prediction time. Check the prediction times, or give "
            "a later --predict-at or a longer --look-back."
        )
    death = about_people(events.people, "death_time", table["patient_id"])
    if samples.timed and not samples.at_discharge and death is not None:
        dead = (death <= table["prediction_time"]) & table["outcome"].notna()
        if dead.any():
            samples = samples.caution("Some prediction times come after the patient's death.")
    caution = suspicion(records, table["outcome"].to_numpy(float))
    return samples.caution(caution) if caution else samples


def _split(table: pd.DataFrame, events: Events, request: Request) -> tuple[pd.DataFrame, str]:
    """The table with person_id and fold, and a sentence on the folds."""
    ids = table["patient_id"]
    table = table.assign(person_id=table.get("person_id", ids))
    if table["outcome"].isna().all():
        return table.assign(fold=UNTESTED), ""
    if (split := about_people(events.people, "split", ids)) is not None:
        table["split"] = split
    fold, sentence = assign_folds(table, request.folds, request.seed)
    return table.assign(fold=fold), sentence


def _choose_samples(events: Events, request: Request) -> Samples:
    if request.outcome is not None:
        return outcome_samples(request.outcome, request.moment, events)
    if request.labels is not None:
        samples = labelled_samples(request.labels, events.patient_ids)
        return samples if request.moment is None else _timed(samples, request.moment, events)
    if request.moment is not None:
        return samples_at(request.moment, events)
    return Samples(pd.DataFrame({"patient_id": events.patient_ids, "outcome": np.nan}), "patients")


def _timed(samples: Samples, moment: Moment, events: Events) -> Samples:
    """Labels without times, predicted at one date or during each patient's first stay."""
    if samples.timed:
        raise InputError(f"{samples.unit} has prediction times already. Leave out --predict-at.")
    present = samples_at(moment, events)
    if moment.time is not None:
        return replace(samples.assign(prediction_time=moment.time), when=present.when)
    first = present.table.drop_duplicates("patient_id").reset_index(drop=True)
    samples = samples.drop(
        "no such stay", positions(samples.table["patient_id"], first["patient_id"]) < 0
    )
    times = first.iloc[positions(samples.table["patient_id"], first["patient_id"])]
    times = times.filter(["prediction_time", "earliest"]).reset_index(drop=True)
    when = f"{present.when}, taking each patient's first"
    return replace(samples.assign(**times), when=when, at_discharge=present.at_discharge)


def _check_classes(samples: Samples, request: Request) -> None:
    among = " among patients who had the --with-code by then" if request.with_code else ""
    if samples.table.empty:
        raise InputError(f"Nobody is left in the cohort.{samples.losses} Loosen its options.")
    classes = samples.table["outcome"].dropna().unique()
    if samples.outcome is not None and len(classes) < 2:
        found = f"Every outcome is {classes[0]:g}" if len(classes) else "No outcome is left"
        source = f"--outcome {request.outcome}" if request.outcome else "the labels"
        raise InputError(
            f"{found} in {source}{among}, so there is only one class. A model needs patients "
            "with the outcome (1) and without it (0). Add the others, or fit without labels."
        )


def _in_record_order(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.Index]:
    """The samples sorted by record id: the patient's id, with the time if they have several."""
    ids = table["patient_id"].astype("str")
    if "prediction_time" in table and not ids.is_unique:
        times = table["prediction_time"].to_numpy("datetime64[us]")
        ids = ids + " " + pd.array(pa.array(times).cast(pa.large_string()), dtype="str")
    order = ids.argsort(kind="stable").to_numpy()
    return table.iloc[order].reset_index(drop=True), pd.Index(ids.array.take(order))


def _affordable_look_back(windows: Windows, wanted: np.ndarray) -> float | None:
    for days in _LOOK_BACKS:
        if windows.looking_back(days).sizes(wanted).sum() <= MOST_ROWS:
            return days
    return _LOOK_BACKS[-1]
