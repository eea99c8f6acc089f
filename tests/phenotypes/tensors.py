"""Small synthetic tensors, each with its dense twin."""

from functools import reduce

import numpy as np
from scipy import sparse

from phenoloom.phenotypes.fibres import from_cells
from phenoloom.phenotypes.tensor import GroupedTensor


def random_groups(seed, shape, most_groups=4):
    rng = np.random.default_rng(seed)
    patient = np.repeat(np.arange(shape[0]), rng.integers(0, most_groups + 1, shape[0]))
    modes = [rng.poisson(0.7, (len(patient), size)).astype(float) for size in shape[1:]]
    dense = np.zeros(shape)
    for group, i in enumerate(patient):
        dense[i] += reduce(np.multiply.outer, [mode[group] for mode in modes])
    offsets = np.searchsorted(patient, np.arange(shape[0] + 1))
    return GroupedTensor.from_modes(offsets, [sparse.csr_array(mode) for mode in modes]), dense


def dense_of(factors):
    letters = "ijklm"[: len(factors)]
    return np.einsum(",".join(f"{letter}r" for letter in letters) + f"->{letters}", *factors)


def planted(seed, shape, rank):
    """A tensor of exactly this rank, and its sparse non-negative factors."""
    rng = np.random.default_rng(seed)
    supports = [rng.random((n, rank)).argsort(axis=0) < 0.3 * n for n in shape]
    factors = [rng.uniform(0.5, 2, support.shape) * support for support in supports]
    dense = dense_of(factors)
    return from_cells(dense.nonzero(), dense[dense.nonzero()], shape), factors
