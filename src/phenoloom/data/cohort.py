"""Labels as a user gives them, and the Cohort that is made from them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from phenoloom.data.events import Events
from phenoloom.data.provenance import RowAccount


@dataclass(frozen=True, eq=False)
class Labels:
    # patient_id (text) and outcome (0 or 1); optionally fold and person_id (text),
    # prediction_time (datetime64[us]) and the covariates (float, NaN where blank).
    table: pd.DataFrame
    covariates: tuple[str, ...] = ()
    account: RowAccount | None = None


@dataclass(frozen=True)
class CohortStatement:
    """What a reader must know to judge a score, in plain words."""

    outcome: str | None = None
    prediction_time: str = "Each patient's whole record is used."
    uses_discharge_codes: bool = False
    splits: str = ""
    accounts: tuple[RowAccount, ...] = ()  # Labels or stays, and events, kept and left out.
    cautions: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Cohort:
    """One sample a prediction. Record i of `events` holds what was known for row i of `samples`.

    A sample may have no event, and one without a label serves the unsupervised terms only.
    """

    events: Events
    # patient_id (as in the source), person_id (the unit of splits and resampling), outcome
    # (float: 0, 1 or NaN), fold (int: the fold that tests it, or -1 if none does);
    # optionally prediction_time and the covariates.
    samples: pd.DataFrame
    covariates: tuple[str, ...] = ()
    statement: CohortStatement = CohortStatement()
    held_out: bool = False  # The one fold is a test set, which no model may be fitted on.

    @property
    def outcome(self) -> np.ndarray:
        return self.samples["outcome"].to_numpy(float)

    @property
    def labelled(self) -> np.ndarray:
        return ~np.isnan(self.outcome)

    @property
    def folds(self) -> list[int]:
        return sorted(set(self.samples["fold"][self.labelled].tolist()) - {-1})

    def take(self, keep: np.ndarray) -> "Cohort":
        """The samples marked in a mask."""
        samples = self.samples[keep].reset_index(drop=True)
        return replace(self, events=self.events.take_patients(keep), samples=samples)

    def split_masks(self, fold: int) -> tuple[np.ndarray, np.ndarray]:
        """Marks the training and the test samples. No sample of a tested person is trained on."""
        tested = (self.samples["fold"] == fold).to_numpy() & self.labelled
        person = self.samples["person_id"]
        return ~person.isin(person[tested]).to_numpy(), tested

    def split(self, fold: int) -> tuple["Cohort", "Cohort"]:
        """The training and the test samples of `split_masks`."""
        trained, tested = self.split_masks(fold)
        return self.take(trained), self.take(tested)

    def for_fitting(self) -> "Cohort":
        """The samples that a final model may learn from: all but a held-out test set."""
        return self.split(self.folds[0])[0] if self.held_out and self.folds else self
