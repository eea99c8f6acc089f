"""Leading eigenpairs of a symmetric operator: exact when it is small, else by block Lanczos."""

import warnings
from typing import Protocol

import numpy as np

from phenoloom.runtime.errors import ConvergenceWarning
from phenoloom.runtime.threads import Pool

_EXACT_SIZE = 500
_BLOCK = 32
_MAX_RESTARTS = 30


class Operator(Protocol):
    @property
    def size(self) -> int: ...

    def times(self, block: np.ndarray, pool: Pool) -> np.ndarray: ...


def leading_eigenpairs(
    operator: Operator,
    rank: int,
    *,
    pool: Pool,
    seed: int = 0,
    tolerance: float = 1e-3,
    by_magnitude: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """Signed values (rank,), largest first, and float32 vectors (size, rank) with fixed signs.

    It stops when ||A U - U diag(values)|| <= tolerance * ||values||. A rank above the size is
    padded with zeros.
    """
    size = operator.size
    wanted = min(rank, size)
    width = _BLOCK * (3 * wanted // _BLOCK + 6)
    if size <= max(_EXACT_SIZE, width + 2 * _BLOCK):
        matrix = operator.times(np.eye(size, dtype=np.float32), pool)
        values, vectors = _ordered_eigenpairs(matrix, by_magnitude)
    else:
        values, vectors = _lanczos(operator, wanted, width, pool, seed, tolerance, by_magnitude)
    vectors = with_fixed_signs(vectors[:, :wanted].astype(np.float32))
    return np.pad(values[:wanted], (0, rank - wanted)), np.pad(
        vectors, ((0, 0), (0, rank - wanted))
    )


def with_fixed_signs(vectors: np.ndarray) -> np.ndarray:
    """Each column turned so that its largest entry is positive."""
    largest = vectors[np.abs(vectors).argmax(axis=0), np.arange(vectors.shape[1])]
    return np.where(largest < 0, -vectors, vectors)


def _ordered_eigenpairs(matrix: np.ndarray, by_magnitude: bool) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = np.linalg.eigh(matrix.astype(np.float64))
    order = np.argsort(-np.abs(values) if by_magnitude else -values, kind="stable")
    return values[order], vectors[:, order]


def _lanczos(
    operator: Operator,
    rank: int,
    width: int,
    pool: Pool,
    seed: int,
    tolerance: float,
    by_magnitude: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Block Lanczos with full reorthogonalisation and thick restarts, on `width` basis vectors."""
    rng = np.random.default_rng(seed)
    # Vectors are rows here, so that the filled part of the basis is contiguous.
    basis = np.empty((width, operator.size), np.float32)
    images = np.empty_like(basis)
    projected = np.zeros((width, width))
    kept = _BLOCK * (rank // _BLOCK + 2)
    block = _orthonormal(np.zeros_like(basis[:_BLOCK]), basis[:0], rng)
    filled = 0
    for _ in range(_MAX_RESTARTS):
        while filled < width:
            new = slice(filled, filled := filled + _BLOCK)
            basis[new] = block
            images[new] = operator.times(block.T, pool).T
            projected[new, :filled] = overlap = images[new] @ basis[:filled].T
            block = _orthonormal(images[new] - overlap @ basis[:filled], basis[:filled], rng)
        values, rotation = _ordered_eigenpairs(projected, by_magnitude)
        best = rotation[:, :kept].T.astype(np.float32)
        basis[:kept], images[:kept] = pool.map(best.__matmul__, [basis, images])
        residual = images[:rank] - values[:rank, None] * basis[:rank]
        if np.linalg.norm(residual) <= tolerance * np.linalg.norm(values[:rank]):
            break
        projected[:kept, :kept] = np.diag(values[:kept])
        filled = kept
    else:
        message = "The eigenvectors did not converge, so the last dimensions are approximate."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return values, basis[:rank].T


def _orthonormal(block: np.ndarray, basis: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Orthonormal rows for the span of `block`, which is already nearly orthogonal to `basis`.

    Where the block has lost rank, as for a matrix of low rank, random rows fill in.
    """
    for _ in range(4):
        wide = block.astype(np.float64)
        lengths, directions = np.linalg.eigh(wide @ wide.T)
        if np.abs(lengths - 1).max() < 1e-5:
            break
        lost = lengths <= 1e-12 * lengths[-1]
        block = ((directions / np.sqrt(np.where(lost, 1, lengths))).T @ wide).astype(np.float32)
        block[lost] = rng.standard_normal((lost.sum(), wide.shape[1])) / np.sqrt(wide.shape[1])
        block -= (block @ basis.T) @ basis
    return block
