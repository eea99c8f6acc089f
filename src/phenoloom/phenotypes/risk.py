"""From scores to calibrated risks.

A score that was fitted to labels looks better on those labels than it is. So its slope, the
covariates' coefficients and the operating point all come from scores of held-out training people.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from phenoloom.phenotypes.covariates import covariate_columns, describe_covariates
from phenoloom.phenotypes.logistic import fit_logistic

_SLOPE_PENALTY = 4.0  # A prior of 1 +- 0.5, which matters when there are few cases.
_LEAST_SLOPE = 0.05  # A score without signal is flattened, never turned round.
_COVARIATE_PENALTY = 1.0
_MEMBERSHIP_PENALTY = 10.0  # For memberships of unit variance.


@dataclass(frozen=True, eq=False)
class Calibration:
    """log-odds = intercept + slope * score + the covariates' terms."""

    slope: float
    intercept: float
    # covariate, transform, centre, scale, coefficient, missing_coefficient
    covariates: pd.DataFrame
    threshold: float  # The risk from which a patient is flagged.

    def risk(self, scores: np.ndarray, values: pd.DataFrame) -> np.ndarray:
        terms = covariate_terms(self.covariates, values).sum(axis=1)
        return expit(self.intercept + self.slope * scores + terms)


def calibrate(held_out: np.ndarray, values: pd.DataFrame, outcome: np.ndarray) -> Calibration:
    """`held_out` are log-odds, `values` the covariates, and `outcome` is NaN without a label."""
    labelled = ~np.isnan(outcome)
    scores, values, outcome = held_out[labelled], values[labelled], outcome[labelled]
    described = describe_covariates(values)
    columns = covariate_columns(described, values)
    both = np.column_stack([scores, columns])
    penalty = np.append(_SLOPE_PENALTY, np.full(columns.shape[1], _COVARIATE_PENALTY))
    fitted, intercept = fit_logistic(both, outcome, penalty, offset=scores)
    slope, terms = 1 + fitted[0], fitted[1:]
    if slope < _LEAST_SLOPE:
        slope = _LEAST_SLOPE
        terms, intercept = fit_logistic(columns, outcome, penalty[1:], offset=slope * scores)
    coefficient, missing = np.split(terms, 2)
    threshold = best_threshold(expit(intercept + slope * scores + columns @ terms), outcome)
    covariates = described.assign(coefficient=coefficient, missing_coefficient=missing)
    return Calibration(float(slope), intercept, covariates, threshold)


def covariate_terms(covariates: pd.DataFrame, values: pd.DataFrame) -> np.ndarray:
    """(samples, covariates): what each adds to the log-odds."""
    scores, missing = np.split(covariate_columns(covariates, values), 2, axis=1)
    return (
        scores * covariates["coefficient"].to_numpy()
        + missing * covariates["missing_coefficient"].to_numpy()
    )


def linear_scores(
    memberships: np.ndarray, outcome: np.ndarray, weights: np.ndarray | None = None
) -> tuple[np.ndarray, float]:
    """The coefficients and intercept of log-odds that are linear in memberships of any scale."""
    spread = memberships.std(axis=0, dtype=float) if len(outcome) else np.zeros(1)
    spread = np.where(spread > 0, spread, 1)
    fitted, intercept = fit_logistic(memberships / spread, outcome, _MEMBERSHIP_PENALTY, weights)
    return fitted / spread, intercept


def best_threshold(risk: np.ndarray, outcome: np.ndarray) -> float:
    """The cut with the greatest sensitivity plus specificity, for the rule risk >= cut."""
    levels, level = np.unique(risk, return_inverse=True)
    cases, controls = (np.bincount(level, outcome == value) for value in (1, 0))
    lead = controls / max(controls.sum(), 1) - cases / max(cases.sum(), 1)
    last_below = int(np.cumsum(lead).argmax())
    return float(levels[last_below : last_below + 2].mean())
