"""Covariates, such as age or an existing score, on a scale where log-odds are near linear."""

import numpy as np
import pandas as pd
from scipy.special import logit

_EDGE = 1e-4  # Probabilities of exactly 0 or 1 are moved this far in.
_MOST_DEVIATIONS = 6  # One wild value must not decide a risk.
_SKEWED = 2.0
TRANSFORMS = {
    "none": lambda values: values,
    "logit": lambda values: logit(np.clip(values, _EDGE, 1 - _EDGE)),
    "log1p": lambda values: np.log1p(np.maximum(values, 0)),
}


def describe_covariates(values: pd.DataFrame) -> pd.DataFrame:
    """covariate, transform, centre and scale of each column, from training samples."""
    rows = []
    for name, column in values.items():
        known = column[np.isfinite(column)]
        transform = _transform_for(known)
        moved = TRANSFORMS[transform](known.to_numpy(float)) if len(known) else np.zeros(1)
        # The scale of a yes/no covariate is its step, so that a rare one is not clipped.
        scale = np.ptp(moved) if known.nunique() <= 2 else moved.std()
        rows.append((name, transform, moved.mean(), scale or 1.0))
    table = pd.DataFrame(rows, columns=["covariate", "transform", "centre", "scale"])
    return table.astype({"covariate": "str", "transform": "str", "centre": float, "scale": float})


def covariate_columns(described: pd.DataFrame, values: pd.DataFrame) -> np.ndarray:
    """(samples, 2 * covariates): standard scores, 0 where missing, then marks of the missing."""
    scores = np.empty((len(values), len(described)))
    for k, row in enumerate(described.itertuples()):
        column = values[row.covariate].to_numpy(float)
        column = np.where(np.isfinite(column), column, np.nan)
        scores[:, k] = (TRANSFORMS[row.transform](column) - row.centre) / row.scale
    clipped = np.nan_to_num(scores.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS))
    return np.hstack([clipped, np.isnan(scores)])


def _transform_for(known: pd.Series) -> str:
    if known.nunique() <= 2 or known.min() < 0:
        return "none"
    if known.max() <= 1:
        return "logit"
    return "log1p" if known.skew() > _SKEWED else "none"
