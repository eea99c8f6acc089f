"""The CLAIME paper's error of an estimated embedding against a known one."""

import numpy as np

from phenoloom.data.embedding import Embedding
from phenoloom.data.features import locate


def subspace_error(estimate: Embedding, truth: Embedding, *, centre: bool = False) -> float:
    """Err: the largest over modalities of ||U U' - U* U*'||_F, from 0 to sqrt(2 dim).

    A feature that has no estimate counts as a zero vector. `centre` first takes each column's
    mean off, which the model leaves free.
    """
    rows = locate(truth.features, estimate.features)
    estimated = np.where(rows[:, None] >= 0, estimate.vectors[rows], 0)
    errors = []
    for members in truth.features.groupby("modality").indices.values():
        ours, theirs = (_basis(vectors[members], centre) for vectors in (estimated, truth.vectors))
        squared = ours.shape[1] + theirs.shape[1] - 2 * np.square(ours.T @ theirs).sum()
        errors.append(np.sqrt(max(squared, 0)))
    return float(max(errors))


def _basis(vectors: np.ndarray, centre: bool) -> np.ndarray:
    vectors = vectors.astype(float)
    return np.linalg.svd(vectors - centre * vectors.mean(axis=0), full_matrices=False)[0]
