"""Where the descent starts, and how weak or dead components are replaced.

Both fit more components than are wanted and then drop the least useful. With spare components, a
pattern is seldom missed because another one was found twice.
"""

from collections.abc import Sequence

import numpy as np

from phenoloom.phenotypes.factors import unit_columns
from phenoloom.phenotypes.least_squares import membership_loss
from phenoloom.phenotypes.sweep import Point, Problem
from phenoloom.phenotypes.tensor import GroupedTensor
from phenoloom.runtime.threads import Pool

_SAMPLED_PATIENTS_A_COMPONENT = 100
_SWEEPS_BEFORE_PRUNING = 3


def pruned_start(
    tensor: GroupedTensor, rank: int, rng: np.random.Generator, pool: Pool
) -> list[np.ndarray]:
    """Code factors: the best half of 2 * rank random components, fitted to a sample of patients."""
    problem = Problem(_sample(tensor, _SAMPLED_PATIENTS_A_COMPONENT * rank, rng), (), pool)
    factors = _random_components(problem.tensor.shape, 2 * rank, rng)
    for size in (rank + rank // 2, rank):
        point = problem.point(factors)
        for _ in range(_SWEEPS_BEFORE_PRUNING):
            point = problem.sweep(point)
        factors = pruned(point, size)
    return factors[1:]


def starting_point(problem: Problem, code_factors: Sequence[np.ndarray]) -> Point:
    """The code factors at unit length, with rough memberships."""
    units = [unit_columns(np.ascontiguousarray(factor, np.float32)) for factor in code_factors]
    loss = membership_loss(problem.tensor, units, problem.pool)
    return problem.point([loss.descend(np.zeros_like(loss.linear), 3, problem.pool), *units])


def with_spares(problem: Problem, point: Point, rng: np.random.Generator) -> Point:
    """`point` with a random component for each dead one, and a quarter of its rank more."""
    alive = np.flatnonzero(np.prod([np.diag(gram) > 0 for gram in point.grams], axis=0))
    spares = point.rank - len(alive) + max(point.rank // 4, 2)
    added = _random_components(problem.tensor.shape, spares, rng)
    pairs = zip(point.factors, added, strict=True)
    return problem.point([np.hstack([old.take(alive, axis=1), new]) for old, new in pairs])


def pruned(point: Point, rank: int) -> list[np.ndarray]:
    """The factors of the `rank` components that the others can least stand in for.

    With K the cosines between components and w their norms, dropping r and weighing the others
    anew raises the squared error by w_r^2 / (K^-1)_rr. The cheapest goes, one at a time.
    """
    inner = np.prod(point.grams, axis=0)
    weights = np.sqrt(np.diag(inner))
    scale = np.where(weights > 0, weights, 1)
    inverse = np.linalg.inv(inner / np.outer(scale, scale) + 1e-5 * np.eye(point.rank))
    kept = np.arange(point.rank)
    while len(kept) > rank:
        weakest = kept[np.argmin(weights[kept] ** 2 / np.diag(inverse)[kept])]
        shares = inverse[weakest] / inverse[weakest, weakest]
        weights -= shares * weights[weakest]
        inverse -= np.outer(shares, inverse[weakest])
        kept = kept[kept != weakest]
    return [factor.take(kept, axis=1) for factor in point.factors]


def _random_components(
    shape: tuple[int, ...], count: int, rng: np.random.Generator
) -> list[np.ndarray]:
    codes = [unit_columns(rng.random((size, count), np.float32)) for size in shape[1:]]
    return [np.zeros((shape[0], count), np.float32), *codes]


def _sample(tensor: GroupedTensor, size: int, rng: np.random.Generator) -> GroupedTensor:
    """About `size` slices, drawn by squared norm and scaled so that the error stays unbiased."""
    if tensor.shape[0] <= 2 * size:
        return tensor
    expected = np.maximum(tensor.squared_norms, 0) * (size / tensor.squared_norm)
    marks = np.floor(np.cumsum(expected) + rng.random())
    drawn = np.flatnonzero(np.diff(marks, prepend=0))
    return tensor.take(drawn).scaled(np.minimum(expected[drawn], 1) ** -0.5)
