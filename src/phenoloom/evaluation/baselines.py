"""Predictions for a test fold: from a phenotype model, and from what it has to be compared with."""

from dataclasses import dataclass, field

import numpy as np

from phenoloom.data.cohort import Cohort
from phenoloom.phenotypes.design import people_with, presence
from phenoloom.phenotypes.logistic import fit_logistic, log_loss
from phenoloom.phenotypes.metrics import explained_variance, overlap
from phenoloom.phenotypes.model import PhenotypeModel
from phenoloom.phenotypes.risk import calibrate
from phenoloom.phenotypes.sampling import case_control_weights, inner_folds, person_numbers

_PENALTIES = (300.0, 100.0, 30.0, 10.0, 3.0, 1.0, 0.3, 0.1)


@dataclass(frozen=True, eq=False)
class Predictions:
    risk: np.ndarray
    flagged: np.ndarray  # At or above a threshold that was chosen on training data.
    structure: dict[str, float] = field(default_factory=dict)  # Metrics of a factor model.


def from_model(model: PhenotypeModel, test: Cohort, threads: int | None) -> Predictions:
    risk = model.predict_proba(test, threads=threads).to_numpy()
    tensor, factors = model.design.tensor(test.events), model.code_factors()
    structure = {
        "overlap": overlap(factors),
        "explained_variance": explained_variance(tensor, model.code_factors(True), threads=threads),
    }
    if len(model.background):
        structure["explained_without_background"] = explained_variance(
            tensor, factors, threads=threads
        )
    return Predictions(risk, risk >= model.facts["risk_threshold"], structure)


def from_all_codes(train: Cohort, test: Cohort, min_patients: int, seed: int) -> Predictions:
    """Ridge logistic regression on the presence of every code of every modality.

    The penalty is lowered for as long as that helps in the inner folds.
    """
    person, outcome = person_numbers(train), train.outcome
    held = presence(train.events)
    frequent = np.flatnonzero(people_with(held, person) >= min_patients)
    held = held[:, frequent]
    folds = inner_folds(person, outcome, seed)

    def fit(known: np.ndarray, penalty: float) -> tuple[np.ndarray, float]:
        weights = case_control_weights(known, seed)
        rows = np.flatnonzero(weights)
        return fit_logistic(held[rows], known[rows], penalty, weights[rows])

    least = np.inf
    for penalty in _PENALTIES:
        scores = np.empty(len(outcome))
        for fold in folds:
            coefficients, intercept = fit(np.where(fold, np.nan, outcome), penalty)
            scores[fold] = held[fold] @ coefficients + intercept
        if (loss := np.nansum(log_loss(scores, outcome))) >= least:
            break
        least, chosen, held_out = loss, penalty, scores
    coefficients, intercept = fit(outcome, chosen)
    tested = presence(test.events, train.events.features.iloc[frequent])
    return _calibrated(train, held_out, test, tested @ coefficients + intercept)


def from_covariates(train: Cohort, test: Cohort) -> Predictions:
    return _calibrated(train, np.zeros(len(train.samples)), test, np.zeros(len(test.samples)))


def _calibrated(
    train: Cohort, held_out: np.ndarray, test: Cohort, scores: np.ndarray
) -> Predictions:
    names = list(train.covariates)
    calibration = calibrate(held_out, train.samples[names], train.outcome)
    risk = calibration.risk(scores, test.samples[names])
    return Predictions(risk, risk >= calibration.threshold)
