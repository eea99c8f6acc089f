"""The association matrices of the paper's two linear contrastive losses, CLAIME and CL."""

from dataclasses import dataclass

import numpy as np

from phenoloom.embeddings.association import (
    Association,
    Expectation,
    block_totals,
    indicator,
    reciprocal,
)
from phenoloom.embeddings.cells import Cells


@dataclass(frozen=True)
class Contrast:
    """Positive pairs C / N against negative pairs, for each two groups of features.

    Over whole records the negative pairs are those of two patients, (m m' - C - diag m) / K. With
    a window there is no such count, and the product of C's margins stands in. Either way the
    difference is gain * C + self_gain * diag(m) - negative.
    """

    gain: np.ndarray  # (groups, groups)
    self_gain: np.ndarray  # (groups,)
    negative: Expectation

    @classmethod
    def of(cls, cells: Cells, group: np.ndarray, margins: np.ndarray) -> "Contrast":
        positives = block_totals(group, margins)
        per_positive = reciprocal(positives)
        if cells.counts.window != "patient":
            negative = Expectation(group, margins, per_positive**2)
            return cls(per_positive, np.zeros(len(positives)), negative)
        totals = np.bincount(group, cells.tokens())
        # Two groups that no patient has together have no contrast.
        per_negative = reciprocal(np.outer(totals, totals) - positives - np.diag(totals))
        per_negative *= positives > 0
        tokens = np.broadcast_to(cells.tokens()[:, None], margins.shape)
        negative = Expectation(group, tokens, per_negative)
        return cls(per_positive + per_negative, np.diag(per_negative), negative)


def frequencies(gamma: np.ndarray, tokens: np.ndarray, group: np.ndarray) -> np.ndarray:
    """q = gamma / sum(gamma) within each group, for the gamma of (2.2).

    A feature that is always alone in its group has gamma = 0. It gets its share of the group's
    tokens, which estimates the same probability.
    """
    by_pairs = gamma * reciprocal(np.bincount(group, gamma))[group]
    return np.where(gamma > 0, by_pairs, tokens * reciprocal(np.bincount(group, tokens))[group])


def claime_association(cells: Cells, side: np.ndarray) -> Association:
    """PMI_CLAIME of Proposition 2.1 between each two sides, and zero within a side."""
    margins = cells.margins("count", side)
    contrast = Contrast.of(cells, side, margins)
    across = 1 - np.eye(margins.shape[1])
    gain = contrast.gain * across
    positive = cells.association("count", lambda a, b, count: count * gain[side[a], side[b]])
    negative = Expectation(side, contrast.negative.margins, contrast.negative.core * across)
    q = frequencies(margins[np.arange(cells.size), side], cells.tokens(), side)
    return positive.less(negative).scaled(reciprocal(q))


def cl_association(cells: Cells, side: np.ndarray | None = None) -> Association:
    """PMI_CL of Proposition 2.2. Given `side`, less the bias from record lengths."""
    together = np.zeros(cells.size, int)
    margins = cells.margins("count", together)
    contrast = Contrast.of(cells, together, margins)
    q = frequencies(margins[:, 0], cells.tokens(), together)
    association = (
        cells.association("count", lambda a, b, count: count * contrast.gain[0, 0])
        .plus_diagonal(contrast.self_gain[0] * cells.tokens())
        .less(contrast.negative)
        .scaled(reciprocal(q))
    )
    if side is None:
        return association
    # The bias of a block is its mean under the weights q q': what is left of it when features are
    # drawn independently within their side.
    weights = indicator(side) * q[:, None]
    shares = weights.sum(axis=0)
    bias = weights.T @ association.times(weights, cells.pool) * reciprocal(np.outer(shares, shares))
    return association.less(Expectation(side, np.broadcast_to(q[:, None], weights.shape), bias))
