"""The paper's methods as models for new patients, whose memberships are projections."""

import numpy as np

from phenoloom.phenotypes.factors import Factorization
from phenoloom.phenotypes.least_squares import project
from phenoloom.phenotypes.paper import fit_paper_method
from phenoloom.phenotypes.risk import linear_scores
from phenoloom.phenotypes.sampling import case_control_weights, inner_folds
from phenoloom.phenotypes.tensor import GroupedTensor
from phenoloom.phenotypes.training import Found, Scores, Training
from phenoloom.runtime.errors import InputError


def fit_projected(training: Training) -> Found:
    settings, design = training.settings, training.design
    tensor = design.tensor(training.events)

    def factorize(
        part: GroupedTensor, outcome: np.ndarray, seed: int, threads: int | None
    ) -> Factorization:
        return fit_paper_method(
            part,
            training.rank,
            settings.method,
            outcome=outcome if settings.needs_labels else None,
            graphs=training.graphs,
            seed=seed,
            threads=threads,
            **settings.given("supervision", "similarity", "max_sweeps", "tolerance"),
        )

    def refit(samples: np.ndarray, seed: int) -> np.ndarray:
        try:
            half = factorize(tensor.take(samples), training.outcome[samples], seed, 1)
        except InputError:  # The few pairs or cases all fell in the other half: nothing comes back.
            return np.zeros((len(design.features), training.rank))
        return design.join(half.code_factors)

    tries = (
        factorize(tensor, training.outcome, settings.seed + restart, settings.threads)
        for restart in range(settings.restarts)
    )
    best = min(tries, key=lambda found: found.history["objective"].iloc[-1])
    # Under the supervised term the fitted patient factor holds labels, and a new patient's cannot.
    member = project(tensor, best.code_factors, threads=settings.threads)
    return Found(
        design.join(best.code_factors),
        best.weights,
        best.history,
        member,
        _scores(training, np.log1p(member)) if training.supervised else None,
        refit,
        unpaired_events=tensor.unpaired,
    )


def _scores(training: Training, member: np.ndarray) -> Scores:
    seed = training.settings.seed

    def fit(outcome: np.ndarray) -> tuple[np.ndarray, float]:
        weights = case_control_weights(outcome, seed)
        rows = np.flatnonzero(weights)
        return linear_scores(member[rows], outcome[rows], weights[rows])

    held_out = np.empty(len(member))
    for fold in inner_folds(training.person, training.outcome, seed):
        coefficients, intercept = fit(np.where(fold, np.nan, training.outcome))
        held_out[fold] = member[fold] @ coefficients + intercept
    return Scores(*fit(training.outcome), held_out)
