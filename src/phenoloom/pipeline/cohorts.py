"""`ph.cohort`: records with their labels, cut at their prediction times and split by person."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np

from phenoloom.cohorts.building import Request, build_cohort
from phenoloom.cohorts.moments import parse_moment
from phenoloom.cohorts.outcomes import outcome_name
from phenoloom.data.cohort import Cohort, Labels
from phenoloom.data.events import Events
from phenoloom.runtime.errors import InputError
from phenoloom.runtime.progress import tell


def cohort(
    events: Any,
    labels: Any = None,
    *,
    outcome: str | None = None,
    predict_at: str | float | date | None = None,
    prediction_times: Any = None,
    covariates: str | Sequence[str] = (),
    look_back: float | None = None,
    with_code: str | Sequence[str] | None = None,
    drop_code: str | Sequence[str] | None = None,
    folds: int = 5,
    seed: int = 0,
    date_order: str | None = None,
) -> Cohort:
    """One sample a prediction, holding only what was known at its time.

    `events` is Events or anything that `read` takes; a Cohort passes through. The outcome comes
    from `labels`, or is a built-in `outcome`: "mortality", "mortality-30d", "mortality-1y" or
    "readmission-30d". `predict_at` is hours after admission, "discharge" or a date.
    `prediction_times` is a table of patient_id and prediction_time, for records without outcomes.
    `look_back` is in days. `with_code` keeps the patients who have a code, and `drop_code` leaves
    a code out of every record. `date_order` settles dates such as 01/02/2020 in the labels.
    """
    rivals = {"--labels": labels, "--outcome": outcome, "--prediction-times": prediction_times}
    given = [option for option, value in rivals.items() if value is not None]
    if len(given) > 1:
        raise InputError(f"Give {given[0]} or {given[1]}, not both.")
    if isinstance(events, Cohort):
        if given or covariates or look_back or with_code or drop_code or predict_at is not None:
            raise InputError("This is a cohort already. Give its options when you make it.")
        return events
    covariates = tuple(name.strip() for text in _texts(covariates) for name in text.split(","))
    if covariates and labels is None and prediction_times is None:
        raise InputError("--covariate names a column of the labels. Give --labels too.")
    request = Request(
        labels=_labels(labels, prediction_times, covariates, date_order),
        only_listed=prediction_times is not None,
        outcome=None if outcome is None else outcome_name(outcome),
        moment=None if predict_at is None else parse_moment(predict_at),
        look_back=look_back,
        with_code=_texts(with_code),
        drop_code=_texts(drop_code),
        folds=folds,
        seed=seed,
    )
    if not isinstance(events, Events):
        from phenoloom.pipeline.reading import read

        events = read(events, date_order=date_order)
    made = build_cohort(events, request)
    _announce(made)
    return made


def _texts(value: str | Sequence[str] | None) -> tuple[str, ...]:
    if value is None:
        return ()
    return (str(value),) if isinstance(value, str | int | float) else tuple(map(str, value))


def _labels(
    labels: Any, times: Any, covariates: tuple[str, ...], date_order: str | None
) -> Labels | None:
    if isinstance(labels, Labels) or (labels is None and times is None):
        return labels
    from phenoloom.pipeline.reading import read_labels

    if times is None:
        return read_labels(labels, covariates, date_order=date_order)
    listed = read_labels(times, covariates, date_order=date_order, outcome_required=False)
    if "prediction_time" not in listed.table and not covariates:
        raise InputError("--prediction-times needs the columns patient_id and prediction_time.")
    return replace(listed, table=listed.table.assign(outcome=np.nan))


def _announce(made: Cohort) -> None:
    statement = made.statement
    if statement.outcome is not None:
        tell(
            f"Outcome: {statement.outcome} {int(np.nansum(made.outcome)):,} of "
            f"{made.labelled.sum():,} labelled samples have it."
        )
    if statement.outcome is not None or "prediction_time" in made.samples:
        tell(statement.prediction_time)
    for caution in statement.cautions:
        tell(f"Caution: {caution}")
