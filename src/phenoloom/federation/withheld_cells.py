"""Withholds small cells at a site, and estimates them again for a merge."""

from dataclasses import replace

import numpy as np

from phenoloom.data.counts import WEIGHT_SCALE, Counts
from phenoloom.data.features import IDENTITY

_FITTING_ROUNDS = 8


def withhold(counts: Counts, min_cell: int) -> Counts:
    """The cells `count` and `patients`, both zero where they are withheld, and no true margin.

    `counts` has each cell's patients and no feature of fewer than `min_cell`. Any total, even a
    rounded one, can pin a withheld cell down by subtraction, and a weighted sum tells record
    lengths. So a feature's `patients` is only the lower bound that the released cells give.
    """
    released = counts.values["patients"] >= min_cell
    values = {name: counts.values[name] * released for name in ("count", "patients")}
    at_least = np.full(len(counts.features), min_cell, np.int64)
    for end in (counts.a, counts.b):
        np.maximum.at(at_least, end[released], values["patients"][released])
    features = counts.features[IDENTITY].assign(patients=at_least)
    return replace(counts, features=features, values=values)


def with_estimates(counts: Counts, min_cell: int) -> Counts:
    """Counts that add up over sites and that every embedding method can use.

    `count` is a lower bound, in which a withheld cell counts 1; `withheld` marks those cells.
    `weighted` is the cell's number of patients, estimated where it was withheld.
    """
    withheld = counts.values["patients"] == 0
    a, b, size = counts.a, counts.b, len(counts.features)
    patients = np.maximum(counts.values["patients"], 1).astype(float)
    rows, columns = a[withheld], b[withheld]
    # Expectation-maximisation for independent codes with Poisson cells.
    for _ in range(_FITTING_ROUNDS if withheld.any() else 0):
        margins = np.bincount(a, patients, size) + np.bincount(b, patients, size)
        rate = margins[rows] * margins[columns] / margins.sum()
        patients[withheld] = np.minimum(rate / -np.expm1(-rate), max(min_cell - 1, 1))
    at_least = counts.features["patients"]
    return replace(
        counts,
        features=counts.features.assign(events=at_least, weighted_events=at_least * WEIGHT_SCALE),
        values={
            "count": np.maximum(counts.values["count"], 1),
            "weighted": np.rint(patients * WEIGHT_SCALE).astype(np.int64),
            "withheld": withheld.astype(np.int64),
        },
    )
