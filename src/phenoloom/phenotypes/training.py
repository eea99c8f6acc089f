"""What every method is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from phenoloom.data.events import Events
from phenoloom.phenotypes.design import Design
from phenoloom.phenotypes.settings import FitSettings


@dataclass(frozen=True, eq=False)
class Training:
    settings: FitSettings
    design: Design
    rank: int
    events: Events
    held: sparse.csr_array  # Presence (samples, design.features).
    person: np.ndarray  # Each sample's person, numbered from 0.
    outcome: np.ndarray  # 0, 1 or NaN.
    # A mask of the samples with a code, or of a bounded random part of them in a large cohort.
    surveyed: np.ndarray
    graphs: list[sparse.csr_array]  # One similarity graph a mode, if the method uses them.

    @property
    def supervised(self) -> bool:
        return not np.isnan(self.outcome).all()


@dataclass(frozen=True, eq=False)
class Scores:
    """The terms of PhenotypeModel's log-odds, before calibration."""

    coefficients: np.ndarray  # (R,)
    intercept: float
    held_out: np.ndarray  # (samples,): log-odds from fits that did not see the sample's label.


@dataclass(frozen=True, eq=False)
class Found:
    weights: np.ndarray  # (features, R); length 1 in each mode.
    strengths: np.ndarray  # (R,): lambda.
    history: pd.DataFrame
    memberships: np.ndarray  # (samples, R); held out, if labels shape them.
    scores: Scores | None
    # The weights from the samples in a mask alone, with another seed.
    refit: Callable[[np.ndarray, int], np.ndarray]
    points: np.ndarray | None = None  # (features, R)
    background: np.ndarray | None = None  # (features,)
    unpaired_events: int = 0
