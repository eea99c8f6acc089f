"""Which codes belong together: a nearest-neighbour graph of their embeddings, and its clusters."""

import numpy as np
import pandas as pd
from scipy import sparse

from phenoloom.data.embedding import Embedding
from phenoloom.data.features import locate
from phenoloom.phenotypes.factors import unit_columns
from phenoloom.runtime.threads import worker_pool

_COSINES_A_BLOCK = 4_000_000
_POWER_STEPS = 30


def similarity_graph(
    embedding: Embedding, features: pd.DataFrame, threads: int | None = None
) -> sparse.csr_array:
    """(J, J): S = Deg^-1/2 W Deg^-1/2 for the J rows of `features`.

    W holds the positive cosines between each code and its floor(log2 J) + 1 nearest, and ones on
    the diagonal. An edge stays if either end chose it. A code with no vector has only its loop.
    """
    size = len(features)
    rows = locate(features, embedding.features)
    vectors = np.where(rows[:, None] >= 0, embedding.unit_vectors()[rows], 0)
    neighbours = min(size.bit_length(), size - 1)
    step = max(_COSINES_A_BLOCK // size, 1)

    def nearest(first: int) -> sparse.csr_array:
        cosines = vectors[first : first + step] @ vectors.T
        np.fill_diagonal(cosines[:, first:], -1)
        chosen = np.argpartition(cosines, -neighbours, axis=1)[:, size - neighbours :]
        weights = np.take_along_axis(cosines, chosen, axis=1).clip(0, 1)
        parts = weights.ravel(), chosen.ravel(), np.arange(len(cosines) + 1) * neighbours
        return sparse.csr_array(parts, shape=cosines.shape)

    with worker_pool(threads) as pool:
        edges = sparse.vstack(pool.map(nearest, range(0, size, step)), format="csr")
    edges = edges.maximum(edges.T) + sparse.eye_array(size)
    scale = sparse.diags_array(edges.sum(axis=1) ** -0.5)
    return (scale @ edges @ scale).tocsr().astype(np.float32)


def spectral_start(graph: sparse.csr_array, rank: int, seed: int = 0) -> np.ndarray:
    """(J, rank): one spectral cluster of `graph` a column, each of length 1.

    Clusters come from the leading eigenvectors by pivoted QR (Damle, Minden and Ying), which needs
    no restarts. With fewer linked codes than `rank`, clusters repeat.
    """
    from scipy.linalg import qr

    # A code with only its loop has eigenvalue 1, and would take a cluster for itself.
    linked = np.flatnonzero(np.diff(graph.indptr) > 1)
    if not len(linked):
        linked = np.arange(graph.shape[0])
    clusters = min(rank, len(linked))
    # Adding I makes the largest eigenvalues the largest in size as well.
    shifted = (graph[linked][:, linked] + sparse.eye_array(len(linked))).astype(float) / 2
    basis = np.random.default_rng(seed).standard_normal((len(linked), clusters))
    for step in range(_POWER_STEPS):
        basis = shifted @ basis
        if step % 10 == 9:
            basis = qr(basis, mode="economic")[0]
    pivots = qr(basis.T, mode="r", pivoting=True)[1][:clusters]
    left, _, right = np.linalg.svd(basis[pivots].T)
    affinity = np.abs(basis @ left @ right)
    cluster = affinity.argmax(axis=1)
    cluster[pivots] = np.arange(clusters)
    start = np.zeros((graph.shape[0], clusters), np.float32)
    start[linked, cluster] = 1
    return unit_columns(start.take(np.arange(rank) % clusters, axis=1))
