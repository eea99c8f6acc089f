"""Seeded subsets of training samples. `person` numbers each sample's person from 0."""

import numpy as np
import pandas as pd

from phenoloom.data.cohort import Cohort

_INNER_FOLDS = 3
# More than this many samples of one class add time and next to no information.
_MOST_OF_A_CLASS = 40_000


def person_numbers(cohort: Cohort) -> np.ndarray:
    return pd.factorize(cohort.samples["person_id"])[0]


def inner_folds(person: np.ndarray, outcome: np.ndarray, seed: int) -> list[np.ndarray]:
    """Masks of the samples that each inner fold holds out: whole people, cases spread evenly."""
    labelled = np.bincount(person, ~np.isnan(outcome)) > 0
    stratum = labelled.astype(int) + (np.bincount(person, outcome == 1) > 0)
    order = np.lexsort((np.random.default_rng(seed).random(len(stratum)), stratum))
    fold = (np.argsort(order) % _INNER_FOLDS)[person]
    return [fold == number for number in range(_INNER_FOLDS)]


def some_people(person: np.ndarray, share: float, seed: int) -> np.ndarray:
    """A mask of all the samples of that share of the people, rounded up."""
    people = int(person.max()) + 1
    return np.random.default_rng(seed).permutation(people)[person] < share * people


def case_control_weights(outcome: np.ndarray, seed: int) -> np.ndarray:
    """Weights under which a bounded subset stands for all labelled samples; 0 for the others."""
    rng = np.random.default_rng(seed)
    weights = np.zeros(len(outcome))
    for value in (0, 1):
        rows = np.flatnonzero(outcome == value)
        weights[rng.permutation(rows)[:_MOST_OF_A_CLASS]] = max(len(rows) / _MOST_OF_A_CLASS, 1)
    return weights
