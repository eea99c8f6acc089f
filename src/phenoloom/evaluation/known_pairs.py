"""How well cosines tell known pairs from other pairs of the same two modalities."""

import numpy as np
import pandas as pd

from phenoloom.data.embedding import Embedding
from phenoloom.data.features import KEY, locate

COLUMNS = ["relation", "auc", "low", "high", "pairs", "covered"]
# Up to this many cosines all are used. Beyond it, a seeded sample of features stands in.
_MAX_COSINES = 2**24
_RESAMPLES = 1000


def pair_ends(pairs: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The two (modality, code) tables of a table of pairs."""
    first, second = (pairs[[f"{name}_{end}" for name in KEY]] for end in "ab")
    return first.set_axis(KEY, axis=1), second.set_axis(KEY, axis=1)


def known_pair_auc(embedding: Embedding, pairs: pd.DataFrame, *, seed: int = 0) -> pd.DataFrame:
    """For each relation: the AUC, its 95% interval, the distinct pairs and those with vectors.

    A known pair is ranked among all pairs of its two modalities that its relation does not list.
    Order within a pair, repeats and pairs of a feature with itself are ignored.
    """
    units = embedding.unit_vectors()
    modality = pd.factorize(embedding.features["modality"])[0]
    rows = []
    for relation, listed in pairs.groupby("relation", sort=True):
        rng = np.random.default_rng(seed)
        distinct, covered = _distinct_pairs(listed, embedding.features)
        estimate = [np.nan] * 3
        if len(covered):
            estimate = _with_interval(_percentiles(units, modality, covered, rng), covered, rng)
        rows.append([relation, *estimate, distinct, len(covered)])
    return pd.DataFrame(rows, columns=COLUMNS)


def _distinct_pairs(pairs: pd.DataFrame, features: pd.DataFrame) -> tuple[int, np.ndarray]:
    """The number of distinct pairs, and the rows (lower first) of those that have vectors."""
    ends = pd.concat(pair_ends(pairs))
    numbers = ends.groupby(KEY).ngroup().to_numpy().reshape(2, -1).T
    rows = locate(ends, features).reshape(2, -1).T
    different = numbers[:, 0] != numbers[:, 1]
    covered = rows[different & (rows >= 0).all(axis=1)]
    distinct = np.unique(np.sort(numbers[different]), axis=0)
    return len(distinct), np.unique(np.sort(covered), axis=0)


def _percentiles(
    units: np.ndarray, modality: np.ndarray, known: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """For each known pair, the share of other pairs with a lower cosine; ties count half."""
    # Rounding makes equal cosines tie, whichever way their sums were ordered.
    cosines = np.einsum("ij,ij->i", units[known[:, 0]], units[known[:, 1]]).round(5)
    percentiles = np.full(len(known), np.nan)
    for kind in np.unique(modality[known], axis=0):
        of_kind = (modality[known] == kind).all(axis=1)
        first, second = (np.flatnonzero(modality == index) for index in kind)
        others = _other_cosines(units, first, second, known[of_kind], rng)
        if len(others):
            below, up_to = (others.searchsorted(cosines[of_kind], s) for s in ("left", "right"))
            percentiles[of_kind] = (below + up_to) / (2 * len(others))
    return percentiles


def _other_cosines(
    units: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    known: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """The sorted cosines between two sets of rows, without the known pairs."""
    if len(first) * len(second) > _MAX_COSINES:
        first = np.sort(rng.choice(first, _MAX_COSINES // len(second) + 1, replace=False))
    wanted = first[:, None] < second
    a, b = pd.Index(first).get_indexer(known[:, 0]), second.searchsorted(known[:, 1])
    wanted[a[a >= 0], b[a >= 0]] = False
    return np.sort((units[first] @ units[second].T)[wanted].round(5))


def _with_interval(
    percentiles: np.ndarray, known: np.ndarray, rng: np.random.Generator
) -> list[float]:
    """The mean, and a Bayesian bootstrap over features, as pairs that share one are related."""
    ranked = np.isfinite(percentiles)
    if not ranked.any():
        return [np.nan] * 3
    percentiles = percentiles[ranked]
    features, ends = np.unique(known[ranked], return_inverse=True)
    first, second = ends.reshape(-1, 2).T
    means = np.empty(_RESAMPLES)
    for index in range(_RESAMPLES):
        # A pair's weight is the mean of its features' with twice their variance, so that pairs
        # with no feature in common get the ordinary bootstrap.
        weights = rng.standard_normal(len(features), np.float32) ** 2
        weights = weights[first] + weights[second]
        means[index] = weights @ percentiles / weights.sum()
    low, high = np.quantile(means, [0.025, 0.975]) if len(percentiles) > 1 else (0, 1)
    return [float(percentiles.mean()), float(low), float(high)]
