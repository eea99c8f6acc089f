"""From an association matrix to vectors whose inner products approximate it."""

import warnings
from typing import NamedTuple

import numpy as np

from phenoloom.embeddings.spectral import Operator, leading_eigenpairs, with_fixed_signs
from phenoloom.runtime.errors import ConvergenceWarning
from phenoloom.runtime.threads import Pool

_MAX_SWEEPS = 200
_SWEEP_TOLERANCE = 1e-5
# Against the largest eigenvalue of a Gram matrix. It only guards directions that float32 has lost.
_RIDGE = 1e-7


class Factored(NamedTuple):
    vectors: np.ndarray  # (size, dim)
    spectrum: np.ndarray  # (dim + 1,), or empty.
    temperature: float | None = None


def factor_symmetric(
    operator: Operator, dim: int, pool: Pool, seed: int, by_magnitude: bool = False
) -> Factored:
    """U sqrt(Lambda): the best V V', or with `by_magnitude` the truncated SVD's vectors."""
    values, vectors = leading_eigenpairs(
        operator, dim + 1, pool=pool, seed=seed, by_magnitude=by_magnitude
    )
    values = np.abs(values) if by_magnitude else values
    return Factored(vectors[:, :dim] * np.sqrt(values[:dim].clip(0)), values)


def factor_across(
    operator: Operator, side: np.ndarray, dim: int, pool: Pool, seed: int
) -> Factored:
    """Minimise the sum over sides M < M' of ||V_M V_M'^T - A^(M,M')||^2. A is zero within sides.

    With two sides, the eigenvectors of A are (u, v) / sqrt(2) for the singular vectors of its
    block, which solves it. With more, they start alternating least squares.
    """
    vectors, spectrum, _ = factor_symmetric(operator, dim, pool, seed)
    sides = side.max() + 1
    vectors *= np.sqrt(sides / (sides - 1))
    if sides > 2:
        vectors = principal_axes(_alternate(operator, side, vectors, pool))
    return Factored(vectors, spectrum)


def principal_axes(vectors: np.ndarray) -> np.ndarray:
    """The same inner products from orthogonal columns, the longest first."""
    return with_fixed_signs(vectors @ np.linalg.eigh(vectors.T @ vectors)[1][:, ::-1])


def ridge_inverse(gram: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(gram)
    return vectors / (values + _RIDGE * values[-1] + np.finfo(np.float32).tiny) @ vectors.T


def _alternate(operator: Operator, side: np.ndarray, vectors: np.ndarray, pool: Pool) -> np.ndarray:
    """Each side in turn takes its least-squares solution given the others."""
    members = [side == index for index in range(side.max() + 1)]
    for _ in range(_MAX_SWEEPS):
        improvement = fitted = 0.0
        for rows in members:
            gram = vectors[~rows].T @ vectors[~rows]
            solved = operator.times(vectors, pool)[rows] @ ridge_inverse(gram)
            step = solved - vectors[rows]
            improvement += np.vdot(step @ gram, step)
            fitted += np.vdot(solved @ gram, solved)
            vectors[rows] = solved
        if improvement <= _SWEEP_TOLERANCE * fitted:
            return vectors
    message = f"The fit across modalities still moved after {_MAX_SWEEPS} sweeps. Lower --dim."
    warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return vectors
