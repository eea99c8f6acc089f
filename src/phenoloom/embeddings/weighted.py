"""CLAIME weighted by variance: the cross-modal covariance, whitened by each side's own."""

from dataclasses import dataclass

import numpy as np

from phenoloom.data.counts import WEIGHT_SCALE
from phenoloom.embeddings.association import Association, Expectation, indicator, reciprocal
from phenoloom.embeddings.cells import Cells
from phenoloom.embeddings.factoring import Factored, factor_across
from phenoloom.embeddings.spectral import leading_eigenpairs
from phenoloom.runtime.threads import Pool

# A side's covariance is kept in this many directions beyond the dimension, and is I in the rest.
_NOISE_DIRECTIONS = 16
_SHRINKAGE = 0.5  # Towards I, the covariance of independent draws.
_COVARIANCE_TOLERANCE = 0.02


@dataclass(frozen=True)
class Covariance:
    """I + U diag(excess) U', for orthonormal directions U."""

    excess: np.ndarray  # (rank,)
    directions: np.ndarray  # (size, rank)

    def power_times(self, power: float, block: np.ndarray) -> np.ndarray:
        gains = ((1 + self.excess) ** power - 1).astype(np.float32)
        return block + self.directions @ (gains[:, None] * (self.directions.T @ block))


@dataclass(frozen=True)
class Whitened:
    """covariance^(-1/2) cross covariance^(-1/2)."""

    cross: Association
    covariance: Covariance

    @property
    def size(self) -> int:
        return self.cross.size

    def times(self, block: np.ndarray, pool: Pool) -> np.ndarray:
        product = self.cross.times(self.covariance.power_times(-0.5, block), pool)
        return self.covariance.power_times(-0.5, product)


def claime_weighted(cells: Cells, side: np.ndarray, dim: int, seed: int) -> Factored:
    """Shrunk canonical correlation analysis of the patients' counts over sqrt(record length).

    The weighted counts, with their self-pairs put back, are the second moments of those. The
    vectors are the canonical loadings over each feature's frequency, which puts them on the scale
    of the PMI.
    """
    modality = cells.modality
    variance = cells.features["weighted_events"].to_numpy(float) / WEIGHT_SCALE
    scale = reciprocal(np.sqrt(variance))
    margins = cells.margins("weighted", modality) + indicator(modality) * variance[:, None]
    core = Expectation.under_independence(modality, margins).core

    def centred(blocks: np.ndarray) -> Association:
        stored = cells.association("weighted", lambda a, b, w: w * blocks[modality[a], modality[b]])
        return stored.less(Expectation(modality, margins, core * blocks)).scaled(scale)

    side_of_modality = side[np.unique(modality, return_index=True)[1]]
    within = side_of_modality[:, None] == side_of_modality
    excess, directions = leading_eigenpairs(
        centred(within),
        dim + _NOISE_DIRECTIONS,
        pool=cells.pool,
        seed=seed,
        tolerance=_COVARIANCE_TOLERANCE,
    )
    covariance = _within_sides((1 - _SHRINKAGE) * excess.clip(0), directions, side)
    whitened = Whitened(centred(~within), covariance)
    vectors, correlations, _ = factor_across(whitened, side, dim, cells.pool, seed)
    return Factored(covariance.power_times(0.5, vectors) * scale[:, None], correlations)


def _within_sides(excess: np.ndarray, directions: np.ndarray, side: np.ndarray) -> Covariance:
    """U diag(excess) U' without what an inexact U puts between two sides."""
    values, vectors = [], []
    for members in indicator(side).T:
        block = directions * np.sqrt(excess) * members[:, None]
        squares, rotation = np.linalg.eigh(block.T @ block)
        kept = squares > 1e-6
        values.append(squares[kept])
        vectors.append(block @ rotation[:, kept] / np.sqrt(squares[kept]))
    return Covariance(np.concatenate(values), np.hstack(vectors).astype(np.float32))
