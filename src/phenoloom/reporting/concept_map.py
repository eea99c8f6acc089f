"""A two-dimensional map of an embedding, in time that grows linearly with its features.

A few hundred landmarks are laid out by exact t-SNE (van der Maaten and Hinton 2008), and every
feature is placed among its nearest landmarks. scikit-learn's t-SNE needs minutes at this size.
"""

import numpy as np

from phenoloom.data.embedding import unit_rows
from phenoloom.runtime.threads import worker_pool

_LANDMARKS = 500
_CLUSTERING_ROUNDS = 3
_CLUSTERED = 8000  # The most features that move the landmarks.
_PERPLEXITY = 12
_EXAGGERATION = (8,) * 40 + (1.5,) * 140  # One factor on attraction for each step.
_SPACING_ROUNDS = 40
_ANCHORS = 6
_ROWS_AT_ONCE = 4096


def lay_out(units: np.ndarray) -> np.ndarray:
    """(features, 2) positions in [0, 1], from (features, dim) unit vectors."""
    if len(units) < 3:
        return np.array([[0.25, 0.5], [0.75, 0.5]])[: len(units)]
    with worker_pool(1):  # One BLAS thread: t-SNE magnifies any difference in rounding.
        if len(units) <= _LANDMARKS:
            points = _tsne(units)
        else:
            landmarks = _landmarks(units)
            places = _tsne(landmarks)
            blocks = np.array_split(units, -(-len(units) // _ROWS_AT_ONCE))
            points = np.vstack([_place(block @ landmarks.T, places) for block in blocks])
    low, extent = points.min(axis=0), np.ptp(points, axis=0)
    return np.where(extent > 0, (points - low) / np.maximum(extent, 1e-30), 0.5)


def _landmarks(units: np.ndarray) -> np.ndarray:
    """The centres of a few rounds of spherical k-means."""
    from scipy import sparse

    sample = units[np.random.default_rng(0).permutation(len(units))[:_CLUSTERED]]
    centres = sample[:_LANDMARKS]
    for _ in range(_CLUSTERING_ROUNDS):
        cells = (sample @ centres.T).argmax(axis=1), np.arange(len(sample))
        members = sparse.csr_array(
            (np.ones(len(sample), np.float32), cells), (len(centres), len(sample))
        )
        centres = unit_rows(members @ sample + 1e-3 * centres)
    return centres


def _affinities(units: np.ndarray) -> np.ndarray:
    """t-SNE's symmetric P, with each row's bandwidth found by bisection on its entropy."""
    size = len(units)
    distances = 1 - units @ units.T
    np.fill_diagonal(distances, np.inf)
    count = min(4 * _PERPLEXITY, size - 1)
    nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
    gaps = np.take_along_axis(distances, nearest, axis=1).astype(float)
    gaps -= gaps.min(axis=1, keepdims=True)
    target = np.log(min(_PERPLEXITY, max(count / 3, 1.5)))
    log_precision = np.full((size, 1), 4.0)
    for step in 4 * 0.5 ** np.arange(10):
        energy = gaps * np.exp(log_precision)
        weights = np.exp(-energy)
        total = weights.sum(axis=1, keepdims=True)
        entropy = np.log(total) + (weights * energy).sum(axis=1, keepdims=True) / total
        log_precision += np.where(entropy > target, step, -step)
    conditional = np.zeros((size, size), np.float32)
    np.put_along_axis(conditional, nearest, weights / total, axis=1)
    return (conditional + conditional.T) / (2 * size)


def _tsne(units: np.ndarray) -> np.ndarray:
    size = len(units)
    affinities = _affinities(units)
    centred = units - units.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred)[1][:, :-3:-1]
    points = 1e-4 * np.random.default_rng(0).standard_normal((size, 2), np.float32)
    points[:, : axes.shape[1]] += 0.1 * centred @ axes
    velocity, ones = np.zeros_like(points), np.ones((size, 1), np.float32)
    for exaggeration in _EXAGGERATION:
        # 1 + |x - y|^2 as one matrix product.
        squares = (points**2).sum(axis=1, keepdims=True)
        kernel = np.hstack([points, squares + 1, ones]) @ np.hstack([-2 * points, ones, squares]).T
        np.reciprocal(kernel, out=kernel)
        np.fill_diagonal(kernel, 0)
        forces = kernel * np.float32(-1 / (exaggeration * kernel.sum()))
        forces += affinities
        forces *= kernel
        pull = forces @ np.hstack([points, ones])
        # A step of n / exaggeration is about the longest that is stable (Belkina et al. 2019).
        velocity = 0.8 * velocity + size * (pull[:, :2] - pull[:, 2:] * points)
        points += velocity
    return _spaced(points)


def _spaced(points: np.ndarray) -> np.ndarray:
    """Push apart points that would cover each other."""
    room = 0.4 * np.ptp(points, axis=0).max() / np.sqrt(max(len(points), 100))
    places = points[:, 0] + 1j * points[:, 1].astype(float)
    places += 1e-3 * room * np.exp(2.4j * np.arange(len(places)))  # No two may coincide.
    first, second = np.nonzero(np.triu(np.abs(places[:, None] - places) < 5 * room, 1))
    for _ in range(_SPACING_ROUNDS):
        apart = places[first] - places[second]
        push = 0.2 * apart * np.maximum(room / np.maximum(np.abs(apart), 1e-30) - 1, 0)
        np.add.at(places, first, push)
        np.add.at(places, second, -push)
    return np.column_stack([places.real, places.imag])


def _place(cosines: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Weighted means of the nearest landmarks' places, from (features, landmarks) cosines."""
    rows = np.arange(len(cosines))
    anchors, distances = np.empty((2, len(rows), _ANCHORS))
    for rank in range(_ANCHORS):  # Several times quicker than a partition of every row.
        best = cosines.argmax(axis=1)
        anchors[:, rank], distances[:, rank] = best, 1 - cosines[rows, best]
        cosines[rows, best] = -np.inf
    nearby = places[anchors.astype(int)]
    weights = 1 / np.maximum(distances, 1e-4) ** 2
    # An anchor on the far side of the map would pull a feature into empty space between the two.
    reach = 0.05 * np.ptp(places, axis=0).max()
    weights /= (1 + ((nearby - nearby[:, :1]) ** 2).sum(axis=2) / max(reach**2, 1e-30)) ** 1.5
    return np.einsum("ia,iad->id", weights, nearby) / weights.sum(axis=1, keepdims=True)
