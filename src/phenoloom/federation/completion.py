"""Block-wise completion of site embeddings whose vocabularies overlap in part.

After Zhou, Cai and Lu (2023): sites are aligned by Procrustes on their shared features, the
blocks of the Gram matrix that a site did not see are filled by inner products with the aligned
vectors of those that did, and the weighted mean is factored once more. All of it is done on the
factors, so no (features, features) matrix is formed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phenoloom.runtime.errors import InputError

_ALIGNMENT_ROUNDS = 3
_SPARE_COLUMNS = 3  # Times the dimension, kept while sites are added one by one.


@dataclass(frozen=True)
class Block:
    name: str
    rows: np.ndarray  # The site's features, as positions among all features.
    vectors: np.ndarray  # (rows, the site's dimension)
    weight: float


def complete(blocks: Sequence[Block], features: int, dim: int) -> np.ndarray:
    """Vectors (features, at most dim) on their principal axes. The weights add up to one."""
    consensus = _first_consensus(blocks, features)
    for _ in range(_ALIGNMENT_ROUNDS):
        total, weight = np.zeros_like(consensus), np.zeros((features, 1))
        for block in blocks:
            rotation = _rotation(block.vectors, consensus[block.rows])
            total[block.rows] += block.weight * block.vectors @ rotation
            weight[block.rows] += block.weight
        consensus = total / weight

    factor = np.empty((features, 0))
    for block in blocks:
        factor = _principal(factor, _SPARE_COLUMNS * max(dim, consensus.shape[1]))
        rotation = _rotation(block.vectors, consensus[block.rows])
        filled = consensus @ rotation.T
        filled[block.rows] = block.vectors
        # A site of lower dimension has not seen the other directions: they are filled too.
        if rotation.shape[0] < rotation.shape[1]:
            unseen = np.linalg.svd(rotation)[2][rotation.shape[0] :]
            filled = np.hstack([filled, consensus @ unseen.T])
        factor = np.hstack([factor, np.sqrt(block.weight) * filled])
    vectors = _principal(factor, min(dim, features))
    return vectors * np.where(vectors.max(axis=0) >= -vectors.min(axis=0), 1, -1)


def _first_consensus(blocks: Sequence[Block], features: int) -> np.ndarray:
    """Joins the sites one by one, each time the one that shares most with those before it."""
    consensus = np.zeros((features, max(block.vectors.shape[1] for block in blocks)))
    first = max(blocks, key=lambda block: block.vectors.shape[1])
    consensus[first.rows] = first.vectors
    placed = np.zeros(features, bool)
    placed[first.rows] = True
    joined, waiting = [first.name], [block for block in blocks if block is not first]
    while waiting:
        block = max(waiting, key=lambda block: placed[block.rows].sum() / _needed(block))
        shared = placed[block.rows]
        if shared.sum() < _needed(block):
            raise InputError(
                f"{block.name} overlaps too little with {', '.join(joined)} to be aligned: they "
                f"share {shared.sum():,} features, and {block.vectors.shape[1]} dimensions need "
                f"{_needed(block):,}. Map the sites to the same codes with --rollup, share again "
                "with a lower --dim, or leave that site out."
            )
        rotation = _rotation(block.vectors[shared], consensus[block.rows[shared]])
        consensus[block.rows[~shared]] = block.vectors[~shared] @ rotation
        placed[block.rows] = True
        joined.append(block.name)
        waiting = [other for other in waiting if other is not block]
    return consensus


def _needed(block: Block) -> int:
    """A rotation of p dimensions takes p shared features to fix, and more to fix it well."""
    rows, dim = block.vectors.shape
    return min(rows, dim + (dim + 1) // 2)


def _rotation(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """R with orthonormal rows that brings source @ R nearest to target."""
    left, _, right = np.linalg.svd(source.T @ target, full_matrices=False)
    return left @ right


def _principal(factor: np.ndarray, columns: int) -> np.ndarray:
    """The factor of the best approximation of factor @ factor.T with that many columns."""
    return factor @ np.linalg.eigh(factor.T @ factor)[1][:, ::-1][:, :columns]
