"""How well phenotypes fit the tensor, and how short and distinct they are."""

from collections.abc import Sequence

import numpy as np

from phenoloom.phenotypes.factors import unit_columns
from phenoloom.phenotypes.least_squares import membership_loss, slice_errors, solve_nonnegative
from phenoloom.phenotypes.tensor import GroupedTensor
from phenoloom.runtime.threads import worker_pool


def squared_error(
    tensor: GroupedTensor,
    code_factors: Sequence[np.ndarray],
    memberships: np.ndarray | None = None,
    threads: int | None = None,
) -> float:
    """||O - X||^2 over all cells. Without `memberships`, the patients are projected."""
    with worker_pool(threads) as pool:
        loss = membership_loss(tensor, code_factors, pool)
        if memberships is None:
            memberships = solve_nonnegative(loss.gram, loss.linear, pool)
        return float(slice_errors(tensor, loss, memberships).sum())


def rmse(
    tensor: GroupedTensor,
    code_factors: Sequence[np.ndarray],
    memberships: np.ndarray | None = None,
    threads: int | None = None,
) -> float:
    """||O - X|| / sqrt(nnz O), as the paper defines it. NaN for an empty tensor."""
    error = squared_error(tensor, code_factors, memberships, threads)
    return (error / tensor.nnz) ** 0.5 if tensor.nnz else np.nan


def explained_variance(
    tensor: GroupedTensor,
    code_factors: Sequence[np.ndarray],
    memberships: np.ndarray | None = None,
    threads: int | None = None,
) -> float:
    """1 - ||O - X||^2 / ||O||^2. NaN for an empty tensor."""
    error = squared_error(tensor, code_factors, memberships, threads)
    return 1 - error / tensor.squared_norm if tensor.squared_norm else np.nan


def sparsity(code_factors: Sequence[np.ndarray]) -> float:
    """The share of weights that are not zero: lower means shorter phenotypes."""
    return float((np.concatenate(code_factors) != 0).mean())


def gini(code_factors: Sequence[np.ndarray]) -> float:
    """The mean Gini index of the non-zero columns: 0 for equal weights, near 1 for one code."""
    indices = []
    for factor in code_factors:
        ordered = np.sort(factor[:, factor.any(axis=0)], axis=0).astype(float)
        ranks = np.arange(1, len(factor) + 1)
        indices.append(
            (2 * ranks - len(factor) - 1) @ ordered / (len(factor) * ordered.sum(axis=0))
        )
    return float(np.concatenate(indices).mean())


def overlap_matrix(code_factors: Sequence[np.ndarray]) -> np.ndarray:
    """(R, R): the cosine between two phenotypes, averaged over the code modes."""
    units = [unit_columns(factor.astype(float)) for factor in code_factors]
    return np.mean([unit.T @ unit for unit in units], axis=0)


def overlap(code_factors: Sequence[np.ndarray]) -> float:
    """The mean of `overlap_matrix` over pairs of different phenotypes; 0 for a single one."""
    cosines = overlap_matrix(code_factors)
    return float(cosines[np.triu_indices_from(cosines, 1)].mean()) if len(cosines) > 1 else 0.0
