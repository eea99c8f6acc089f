"""What the codes' covariance across patients says: how many phenotypes, and roughly which."""

import numpy as np
from scipy import linalg, sparse

MOST_RANK = 50
_DENSE_CODES = 600
_SHARP_DROP = 1.5
# A drop this early separates broad groups, such as births from the rest, and is not the end.
_FIRST_DROP = 8
_ROTATIONS = 30
# With fewer records a component, the strongest of several is mostly the luckiest.
_RECORDS_A_SPARE = 400


def choose_rank(held: sparse.csr_array, seed: int) -> int:
    """The number of eigenvalues of the codes' correlations that stand above chance.

    `held` is (records, codes), 0 or 1. A sharp drop among them ends the count, and it is at most
    half the root of the number of records, so that each phenotype rests on many.
    """
    records, codes = held.shape
    most = int(min(MOST_RANK, codes // 2, records**0.5 / 2))
    if most <= 2:
        return max(most, 1)
    share = held.mean(axis=0, dtype=float)
    scale = 1 / np.sqrt(np.maximum(share * (1 - share), 1 / records))
    values = 1 + _leading_eigenpairs(held, scale, most + 1, seed)[0]
    chance = (1 + (codes / records) ** 0.5) ** 2  # The Marchenko-Pastur edge.
    rank = int((values[:most] > chance).sum())
    drops = np.flatnonzero(values[:rank] > _SHARP_DROP * values[1 : rank + 1]) + 1
    return int(drops[-1]) if len(drops) and drops[-1] >= _FIRST_DROP else max(rank, 2)


def rotated_start(held: sparse.csr_array, rank: int, seed: int, shaken: bool = False) -> np.ndarray:
    """(codes, rank or more), positive: leading eigenvectors, rotated so that each has few codes.

    Covariance is blind to codes that everybody has, so a start from it spends no phenotype on
    them, and does not split a strong phenotype in two. `shaken` rotates from a random position.
    Up to half as many spares come too, where their eigenvalues leave the choice open.
    """
    share = held.mean(axis=0, dtype=float) + 1 / held.shape[0]
    scale = share**-0.25  # Halfway to correlations: rare codes count, and their noise does not.
    most = min(rank * 3 // 2, len(share), held.shape[0] // _RECORDS_A_SPARE)
    values, vectors = _leading_eigenpairs(held, scale, max(most, rank), seed)
    count = rank + int((values[rank:] * _SHARP_DROP > values[rank - 1]).sum())
    loadings = (vectors * np.sqrt(np.abs(values)))[:, :count]
    rotation = np.eye(count)
    if shaken:
        rotation = linalg.qr(np.random.default_rng(seed).standard_normal((count, count)))[0]
    for _ in range(_ROTATIONS):  # Varimax.
        turned = loadings @ rotation
        squares = turned * turned
        left, _, right = np.linalg.svd(loadings.T @ (turned * (squares - squares.mean(axis=0))))
        rotation = left @ right
    turned = loadings @ rotation
    turned *= np.where((turned * turned * turned).sum(axis=0) < 0, -1, 1)
    return np.maximum(turned, 0) / scale[:, None] + 1e-6 * share[:, None]


def _leading_eigenpairs(
    held: sparse.csr_array, scale: np.ndarray, count: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Of the covariance of the scaled columns with its diagonal removed; largest first."""
    records, codes = held.shape
    share = held.mean(axis=0, dtype=float)
    if codes <= max(_DENSE_CODES, 3 * count):
        covariance = (held.T @ held).toarray() / records - np.outer(share, share)
        np.fill_diagonal(covariance, 0)
        covariance *= np.outer(scale, scale)
        values, vectors = linalg.eigh(covariance, subset_by_index=(codes - count, codes - 1))
    else:
        from scipy.sparse.linalg import LinearOperator, eigsh

        transposed, variance = held.T, share * (1 - share)

        def times(vector: np.ndarray) -> np.ndarray:
            vector = vector * scale
            product = transposed @ (held @ vector.astype(np.float32)) / records
            return scale * (product - share * (share @ vector) - variance * vector)

        first = np.random.default_rng(seed).standard_normal(codes)
        operator = LinearOperator((codes, codes), times, dtype=float)
        values, vectors = eigsh(operator, count, which="LA", v0=first, tol=1e-3)
    return values[::-1], vectors[:, ::-1]
