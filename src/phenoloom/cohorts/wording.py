"""Says in plain words what a cohort's records hold. No sentence gives a number of patients."""

import pandas as pd

from phenoloom.cohorts.codes import listed
from phenoloom.cohorts.samples import Samples
from phenoloom.data.cohort import CohortStatement
from phenoloom.data.events import Events


def state(
    samples: Samples,
    records: Events,
    look_back: float | None,
    selection: str | None,
    left_out: pd.DataFrame,
) -> CohortStatement:
    """`selection` lists the codes that patients must have; `left_out` is a feature table."""
    billed = " and ".join(
        name for name in records.provenance.discharge_modalities if name in records.modalities
    )
    uses_discharge_codes = bool(billed) and (samples.at_discharge or not samples.timed)
    sentences, cautions = [], list(samples.cautions)
    if samples.timed:
        sentences.append(f"Predictions are made {samples.when}, from what was known by then.")
        if look_back:
            sentences.append(f"Only the {look_back:g} days before a prediction are used.")
    elif look_back:
        sentences.append(f"The last {look_back:g} days of each patient's record are used.")
    else:
        sentences.append(CohortStatement.prediction_time)
    if uses_discharge_codes:
        sentences.append(f"Features include {billed} codes that are assigned at discharge.")
    elif billed:
        sentences.append(
            f"Billed {billed} codes are assigned at discharge, so they come only from stays "
            "that had ended by then."
        )
    if selection:
        by_then = " by then" if samples.timed else ""
        sentences.append(f"Only patients who had one of these codes{by_then} count: {selection}.")
    if len(left_out):
        sentences.append(f"These codes are left out: {listed(left_out)}.")

    during_stay = samples.outcome is not None and "in hospital" in samples.outcome
    if samples.outcome is not None and not samples.timed:
        cautions.append(
            "There is no prediction time, so codes that were recorded after the outcome may be "
            "among the features. Scores describe association; they forecast only if the records "
            "were cut before the outcome."
        )
    elif during_stay and samples.at_discharge:
        cautions.append(
            "Records run to discharge, when a death in hospital has already happened. Scores "
            "describe those stays in hindsight; they are no forecast."
        )
    return CohortStatement(
        samples.outcome, " ".join(sentences), uses_discharge_codes, cautions=tuple(cautions)
    )
