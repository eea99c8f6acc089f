"""The default embedding: the balanced root of the weighted counts, less independence."""

import numpy as np

from phenoloom.embeddings.association import Association, Expectation, indicator, reciprocal
from phenoloom.embeddings.cells import Cells
from phenoloom.embeddings.spectral import leading_eigenpairs
from phenoloom.runtime.threads import Pool

MAX_CHOSEN_DIM = 100
# A cell counts linearly up to about this many average pairs, and by its root beyond.
_LINEAR_PAIRS = 8
_BALANCING_ROUNDS = 4
# Above 1, the last and noisiest dimensions weigh little, so a generous dimension does no harm.
_SPECTRUM_POWER = 1.25
# Rows have length about one, so a smaller eigenvalue is rounding error.
_NEGLIGIBLE = 1e-5
# The last vectors lie in the noise, where converging further changes no neighbour.
_TOLERANCE = 0.02
_PROBES = 16


def auto_association(cells: Cells) -> Association:
    """diag(s) (S - E) diag(s), where S = sqrt(W + k) - sqrt(k) for the weighted counts W.

    The root makes all cells about equally noisy. s gives every row of S the same length, so rare
    and common codes have the same say. E is rank one in each block of two modalities.
    """
    pairs = cells.total("count")
    k = _LINEAR_PAIRS * cells.total("weighted") / pairs if pairs else 1.0
    roots = cells.association("weighted", lambda a, b, w: np.sqrt(w + k) - np.sqrt(k))
    scale = _balancing_scale(roots, cells.pool)
    group = _centring_groups(cells.modality)
    # Independence is taken after balancing, and written in the units before it.
    margins = roots.times(indicator(group) * scale[:, None], cells.pool).astype(float)
    core = Expectation.under_independence(group, margins * scale[:, None]).core
    return roots.less(Expectation(group, margins, core)).scaled(scale)


def auto_eigenpairs(
    association: Association, dim: int | None, *, pool: Pool, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """dim + 1 values, the last being the first discarded one, and (size, dim) unit vectors."""
    rank = (dim or min(MAX_CHOSEN_DIM, association.size)) + 1
    values, vectors = leading_eigenpairs(
        association, rank, pool=pool, seed=seed, tolerance=_TOLERANCE
    )
    dim = dim or _dimension(association, values[:-1], vectors[:, :-1], pool, seed)
    return values[: dim + 1], vectors[:, :dim]


def auto_vectors(values: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Embeddings from eigenpairs. An eigenvalue that is not positive leaves a column of zeros."""
    values = values[: vectors.shape[1]]
    return vectors * (np.where(values > _NEGLIGIBLE, values, 0) ** _SPECTRUM_POWER).astype("f4")


def _balancing_scale(roots: Association, pool: Pool) -> np.ndarray:
    """Symmetric Sinkhorn steps on the squared cells. A feature with no pair gets 0."""
    squared = np.ones((roots.size, 1), np.float32)
    for _ in range(_BALANCING_ROUNDS):
        squared = np.sqrt(squared * reciprocal(roots.squares_times(squared, pool)))
    return np.sqrt(squared[:, 0])


def _centring_groups(modality: np.ndarray) -> np.ndarray:
    """The modalities. One with a single code joins the largest, or nothing of it would be left."""
    sizes = np.bincount(modality)
    joined = np.where(sizes[modality] > 1, modality, sizes.argmax())
    return np.unique(joined, return_inverse=True)[1]


def _dimension(
    association: Association, values: np.ndarray, vectors: np.ndarray, pool: Pool, seed: int
) -> int:
    """How many eigenvalues stand out from the noise.

    The spectrum of symmetric noise ends at twice its root mean square. The squares of the values
    that were not computed are summed with random probes.
    """
    size = association.size
    probes = np.random.default_rng(seed).standard_normal((size, _PROBES), np.float32)
    probes -= vectors @ (vectors.T @ probes)
    beyond = np.square(association.times(probes, pool), dtype=float).sum() / _PROBES
    remaining = beyond + np.cumsum(values[::-1] ** 2)[::-1]
    edge = 2 * np.sqrt(remaining / (size - np.arange(len(values))))
    clear = np.flatnonzero(values > edge)
    # A small matrix has too few eigenvalues for that law, so its first positive ones all stay.
    least = np.clip(np.count_nonzero(values > _NEGLIGIBLE), 1, 10)
    return int(max(clear.max(initial=0) + 1, least))
