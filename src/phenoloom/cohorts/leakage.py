"""Codes that restate the outcome: left out where that is known, flagged where it is suspected."""

import numpy as np
import pandas as pd

from phenoloom.cohorts.codes import listed
from phenoloom.data.events import Events

# Bookkeeping entries for a death. They predict nothing, whatever the outcome is.
_DEATH_MARKERS = r"MEDS_DEATH.*|.*DISCHARGE.*//(?:DIED|DEAD|DEATH|EXPIRED)"
# Diagnoses and procedures that state a death: sudden, unattended, brain death, autopsy.
_DEATH_CODES = (
    r"ICD9CM/(?:798.*|348\.82)|ICD10(?:CM)?/(?:R9[5689].*|G93\.82|I46\.1)|ICD9Proc/89\.8"
    r"|SNOMED/(?:419099009|419620001|397709008|308646001|26636000|230802007|29240004)"
    r"|LOINC/(?:69453-9|69409-1)|OMOP/(?:4306655|434489|4216643)"
)
_DEATH_NAMES = (
    r"(?:.*\|)?(?:brain death|death|dead|died|expired|patient died|death certification)(?:\|.*)?"
)
_END_OF_LIFE = (
    r"\b(?:death|dead|died|deceased|expired|autopsy|palliative|hospice|comfort (?:care|measures)"
    r"|do not resuscitate|dnr|organ donor|withdraw\w* of (?:care|life))\b"
)
_FEWEST_CARRIERS = 5


def restating_features(features: pd.DataFrame, outcome_is_death: bool) -> np.ndarray:
    """Marks the features to leave out; (features,) bool. No label is looked at."""
    found = features["code"].str.fullmatch(_DEATH_MARKERS, case=False)
    if outcome_is_death:
        found |= features["code"].str.fullmatch(_DEATH_CODES)
        found |= _names(features).str.fullmatch(_DEATH_NAMES, case=False)
    return found.to_numpy(bool)


def suspicion(events: Events, outcome: np.ndarray) -> str | None:
    """A caution about codes that go with the outcome too closely, if there are any."""
    from scipy.special import bdtrc

    cases, controls = (_carriers(events, outcome == value) for value in (1, 0))
    carriers = cases + controls
    total, rate = np.nansum(outcome), np.nanmean(outcome)
    # The chance that some code of so many is as lopsided by luck.
    luck = bdtrc(cases - 1, carriers, rate) * max(1, (carriers >= _FEWEST_CARRIERS).sum())
    stands_in = (cases >= 0.95 * carriers) & (cases >= 0.1 * total) & (luck < 1e-3)
    named = _names(events.features).str.contains(_END_OF_LIFE, case=False).to_numpy(bool)
    suspect = stands_in | (named & (cases >= min(3 * rate, (1 + rate) / 2) * carriers))
    found = np.flatnonzero(suspect & (cases >= _FEWEST_CARRIERS))
    if not len(found):
        return None
    features = events.features.iloc[found[np.argsort(-cases[found], kind="stable")]]
    return (
        f"These codes may restate the outcome instead of predicting it: {listed(features)}. "
        "If they do, leave them out with --drop-code."
    )


def _names(features: pd.DataFrame) -> pd.Series:
    return features["name"].fillna(features["code"]).astype("str")


def _carriers(events: Events, samples: np.ndarray) -> np.ndarray:
    codes_only = Events(events.patient_ids, events.features, events.offsets, events.feature)
    return codes_only.take_patients(samples).patients_per_feature()
