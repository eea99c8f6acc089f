"""Short, distinct phenotypes beside a background: the part of `auto` that reads no label.

With code columns w of length 1, at most MOST_CODES codes each, it minimises

    ||O - X||^2 / 2  +  sum_{r<q} p_rq w_r.w_q  -  sum_r m_r w_r' S w_r / 2

over the modes. The second term keeps phenotypes apart from each other and from the background,
which so takes up ubiquitous codes. The third draws in codes that the similarity graph S joins to a
phenotype's own. On the unit sphere the objective is bounded above by a function that is linear in
one column, so each column has an exact update and no sweep goes up.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from phenoloom.phenotypes.factors import column_lengths, unit_columns
from phenoloom.phenotypes.least_squares import Quadratic, gram_of, loss_in, membership_loss
from phenoloom.phenotypes.tensor import GroupedTensor
from phenoloom.runtime.threads import Pool

MOST_CODES = 15
# The value of an extra code in every mode, through which one modality is enough for a slice.
CONSTANT = 0.1
SIMILARITY = 0.1
_SEPARATION = 0.1
_FROM_BACKGROUND = 0.22
_DAMPING = 0.27


@dataclass(frozen=True, eq=False)
class Patterns:
    factors: list[np.ndarray]  # (codes, R) for each mode; columns of length 1.
    background: list[np.ndarray]  # (codes,) for each mode; length 1.
    strengths: np.ndarray  # (R,): lambda.
    history: pd.DataFrame
    converged: bool


def tempered(tensor: GroupedTensor) -> GroupedTensor:
    """Counts on a log scale, and long records scaled down, so that no patient makes a phenotype."""
    counts = tensor.values
    tensor = replace(tensor, values=np.minimum(counts, 1) + np.log(np.maximum(counts, 1)))
    # A slice's norm grows with each mode; with more than two, it is scaled down harder.
    power = 1 - (1 - _DAMPING) * (2 / max(tensor.code_modes, 2)) ** 2
    return tensor.scaled(patients=np.maximum(tensor.squared_norms, 1) ** (-power / 2))


def find_patterns(
    tensor: GroupedTensor,
    shares: Sequence[np.ndarray],
    graphs: Sequence[sparse.csr_array],
    start: Sequence[np.ndarray],
    *,
    pool: Pool,
    similarity: float = SIMILARITY,
    max_sweeps: int = 100,
    tolerance: float = 1e-3,
) -> Patterns:
    """`tensor` has the constant code last in each mode; `start`, `shares` and `graphs` do not.

    `shares` are the codes' frequencies. They are the background, which is the last column.
    """
    began, rank = time.perf_counter(), start[0].shape[1]
    codes = [_first_factor(*mode) for mode in zip(start, shares, strict=True)]
    factors = [np.zeros((tensor.shape[0], rank + 1), np.float32), *codes]
    factors[0] = membership_loss(tensor, codes, pool).descend(factors[0], 10, pool)
    grams = [gram_of(factor, pool) for factor in factors]
    # The terms are weighed once, against each phenotype's first share of the loss.
    size = np.diag(grams[0])[:rank]
    size = np.sqrt(size.mean() * np.maximum(size, size.mean() / 100))
    apart = _SEPARATION / rank * np.sqrt(np.outer(size, size)) * (1 - np.eye(rank))
    apart = np.column_stack([apart, _FROM_BACKGROUND * size]) * max(len(graphs) - 1, 1)
    together = similarity * size

    rows, converged = [], False
    for sweep in range(1, max_sweeps + 1):
        penalty = 0.0
        for mode, graph in enumerate(graphs, 1):
            loss = loss_in(tensor, factors, grams, mode, pool)
            _update_columns(factors[mode], loss, graph, apart, together)
            grams[mode] = gram_of(factors[mode], pool)
            weights = factors[mode][:-1, :rank].astype(float)
            cosines = apart * (weights.T @ factors[mode][:-1])
            penalty += cosines.sum() + cosines[:, rank].sum()
            penalty += together @ (1 - (weights * (graph @ weights)).sum(axis=0))
        loss = loss_in(tensor, factors, grams, 0, pool)
        factors[0] = loss.descend(factors[0], 3, pool)
        grams[0] = gram_of(factors[0], pool)
        inner = np.einsum("ir,ir->", loss.linear, factors[0], dtype=float)
        error = max(1 + ((loss.gram * grams[0]).sum() - 2 * inner) / tensor.squared_norm, 0)
        objective = error + penalty / tensor.squared_norm
        rows.append((sweep, objective, error**0.5, time.perf_counter() - began))
        if converged := sweep > 1 and rows[-2][1] - objective <= tolerance * (1 - error):
            break

    codes = [factor[:-1] for factor in factors[1:]]
    strengths = np.prod([column_lengths(factor) for factor in (factors[0], *codes)], axis=0)
    order = np.argsort(-strengths[:rank], kind="stable")
    codes = [unit_columns(factor) for factor in codes]
    return Patterns(
        [factor[:, order] for factor in codes],
        [factor[:, rank] for factor in codes],
        strengths[order],
        pd.DataFrame(rows, columns=["sweep", "objective", "relative_error", "seconds"]),
        converged,
    )


def _first_factor(start: np.ndarray, share: np.ndarray) -> np.ndarray:
    short = np.column_stack([*(_leading(column) for column in start.T), share])
    constant = np.full(short.shape[1], CONSTANT)
    return unit_columns(np.vstack([unit_columns(short), constant])).astype(np.float32)


def _update_columns(
    factor: np.ndarray,
    loss: Quadratic,
    graph: sparse.csr_array,
    apart: np.ndarray,
    together: np.ndarray,
) -> None:
    """Move each phenotype's column in turn to its best place. The background stays."""
    rank = len(together)
    others = (loss.gram - np.diag(np.diag(loss.gram))).astype(np.float32)
    repulsion = (others[:rank] + apart).astype(np.float32)
    # w'(S + I)w is convex, so its tangent bounds it; on the sphere the I changes nothing.
    attraction = loss.linear[:, :rank] + together * factor[:, :rank]
    attraction[:-1] += together * (graph @ factor[:-1, :rank])
    for r in range(rank):
        column = attraction[:, r].copy()
        column[:-1] = _leading(column[:-1] - factor[:-1] @ repulsion[r])
        column[-1] = max(column[-1] - factor[-1] @ others[r], 0)
        if column[:-1].any():  # A phenotype keeps a code in every mode.
            factor[:, r] = column / np.linalg.norm(column)


def _leading(column: np.ndarray) -> np.ndarray:
    """The MOST_CODES largest positive entries, and zeros."""
    kept = np.argpartition(-column, min(MOST_CODES, len(column)) - 1)[:MOST_CODES]
    short = np.zeros_like(column)
    short[kept] = np.maximum(column[kept], 0)
    return short
