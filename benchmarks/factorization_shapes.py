"""Synthetic inputs for the factorization benchmark."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from phenoloom.data.events import Events

MODES = ("diagnosis", "drug", "procedure")


@dataclass(frozen=True)
class Shape:
    """Each visit draws its codes from two of the patient's conditions and from a background."""

    patients: int
    codes: tuple[int, ...]  # The vocabulary of each mode.
    visits: float  # The mean for a patient.
    draws: tuple[float, ...]  # The mean number of codes a visit draws in each mode.
    conditions: int
    rank: int
    background: float = 0.3
    seed: int = 0


SHAPES = {
    "admissions": Shape(30_000, (600, 1_000), 1.28, (16.5, 49), 80, 50),
    "outpatient": Shape(8_000, (1_500, 800), 30, (2, 3), 120, 30, 0.25, seed=1),
    "large vocabulary": Shape(20_000, (12_000, 6_000), 2, (7, 12), 200, 64, 0.3, seed=2),
    "three code modes": Shape(8_000, (300, 400, 150), 1.5, (5, 10, 3), 30, 20, 0.5, seed=3),
    "small": Shape(1_000, (200, 300), 1.28, (8, 16), 30, 20, seed=4),
}


def synthetic_events(shape: Shape) -> Events:
    rng = np.random.default_rng(shape.seed)
    visits = 1 + rng.poisson(shape.visits - 1, shape.patients)
    visit_offsets = np.concatenate([[0], np.cumsum(visits)])
    own = _zipf(rng, shape.conditions, 0.7, (shape.patients, 4))
    patient = np.repeat(np.arange(shape.patients), visits)
    active = own[patient[:, None], rng.integers(0, 4, (len(patient), 2))]
    total, first, keys = sum(shape.codes), 0, []
    for codes, draws in zip(shape.codes, shape.draws, strict=True):
        typical = _zipf(rng, codes, 0.5, (shape.conditions, 2 + round(0.6 * draws)))
        for block in np.array_split(np.arange(len(patient)), len(patient) // 500_000 + 1):
            visit = np.repeat(block, 1 + rng.poisson(draws - 1, len(block)))
            condition = active[visit, rng.binomial(1, 0.25, len(visit))]
            code = typical[condition, _zipf(rng, typical.shape[1], 0.6, len(visit))]
            common = rng.random(len(visit)) < shape.background
            code[common] = _zipf(rng, codes, 0.9, common.sum())
            key = np.sort(visit * total + first + code)
            keys.append(key[np.diff(key, prepend=-1) > 0])
        first += codes
    key = np.concatenate(keys)
    del keys
    key.sort()
    features = pd.DataFrame(
        [
            (mode, f"{j:05}", None)
            for mode, n in zip(MODES, shape.codes, strict=False)
            for j in range(n)
        ],
        columns=["modality", "code", "name"],
        dtype="str",
    )
    return Events(
        pd.Index([f"{i:07}" for i in range(shape.patients)]),
        features,
        np.searchsorted(key, visit_offsets * total),
        (key % total).astype(np.int32),
        visit=(np.arange(len(patient)) - visit_offsets[patient]).astype(np.int32)[key // total],
        visit_ids=pd.Index([f"{v:04}" for v in range(visits.max())]),
    )


def _zipf(rng, values, exponent, size):
    cumulative = np.cumsum(np.arange(1, values + 1) ** -exponent)
    return np.searchsorted(cumulative, rng.random(size) * cumulative[-1])
