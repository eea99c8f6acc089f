"""Code factors to start from, and replacements for components that have died."""

import numpy as np

from phenoloom.phenotypes.factors import unit_columns
from phenoloom.phenotypes.tensor import GroupedTensor


def components_from_patients(
    tensor: GroupedTensor, need: np.ndarray, count: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """`count` components, each the codes of a patient who is drawn in proportion to `need`."""
    patients = rng.choice(len(need), count, p=need / need.sum())
    drawn = tensor.take(patients)
    factors = []
    for mode in range(1, len(tensor.shape)):
        factor = unit_columns(np.abs(drawn.totals(mode).toarray().T))
        noise = unit_columns(rng.random(factor.shape, np.float32))
        factors.append(np.ascontiguousarray(unit_columns(factor + 0.1 * noise)))
    return factors
