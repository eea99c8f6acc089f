"""How much of each phenotype comes back with other patients and another seed."""

import numpy as np

from phenoloom.phenotypes.sampling import some_people
from phenoloom.phenotypes.training import Found, Training
from phenoloom.runtime.threads import worker_pool

_LEAST_RECORDS = 10


def stability(training: Training, found: Found) -> np.ndarray:
    """(R,): each phenotype's mean cosine with its one-to-one match in refits on half of the people.

    NaN without resamples, or where a half is too small to refit.
    """
    settings = training.settings
    seeds = range(settings.seed + 1, settings.seed + 1 + settings.resamples)
    halves = [(some_people(training.person, 0.5, seed), seed) for seed in seeds]
    least = max(_LEAST_RECORDS, training.rank)
    halves = [half for half in halves if (half[0] & training.surveyed).sum() >= least]
    if not halves:
        return np.full(training.rank, np.nan)
    with worker_pool(settings.threads) as pool:
        refits = pool.map(lambda half: found.refit(*half), halves)
    modes = len(training.design.modes)
    return np.mean([matched_cosines(found.weights, other, modes) for other in refits], axis=0)


def matched_cosines(weights: np.ndarray, others: np.ndarray, modes: int) -> np.ndarray:
    """Both are (features, R) with length 1 in each mode; cosines are averaged over the modes."""
    from scipy.optimize import linear_sum_assignment

    cosines = weights.T @ others / modes
    return cosines[linear_sum_assignment(cosines, maximize=True)].clip(0, 1)
