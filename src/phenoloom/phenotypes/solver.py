"""Block coordinate descent on the relative squared error plus any penalties."""

import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from phenoloom.phenotypes.factors import Factorization
from phenoloom.phenotypes.least_squares import gram_of, loss_in
from phenoloom.phenotypes.starts import components_from_patients
from phenoloom.phenotypes.tensor import GroupedTensor
from phenoloom.runtime.errors import ConvergenceWarning
from phenoloom.runtime.threads import Pool, worker_pool


@dataclass(frozen=True, eq=False)
class _Point:
    factors: list[np.ndarray]
    error: float


def factorize(
    tensor: GroupedTensor,
    rank: int,
    *,
    start: Sequence[np.ndarray] | None = None,
    max_sweeps: int = 500,
    tolerance: float = 1e-4,
    seed: int = 0,
    threads: int | None = None,
) -> Factorization:
    began = time.perf_counter()
    rng = np.random.default_rng(seed)
    start = start or components_from_patients(tensor, tensor.squared_norms, rank, rng)
    point = _Point([np.zeros((tensor.shape[0], rank), np.float32), *start], 1.0)
    rows, converged = [], False
    with worker_pool(threads) as pool:
        for sweep in range(1, max_sweeps + 1):
            after = _sweep(tensor, point.factors, pool)
            converged = point.error - after.error <= tolerance * (1 - after.error)
            point = after if after.error <= point.error else point
            rows.append((sweep, point.error, point.error**0.5, time.perf_counter() - began))
            if converged:
                break
    if not converged:
        warnings.warn("The factorization did not converge.", ConvergenceWarning, stacklevel=2)
    history = pd.DataFrame(rows, columns=["sweep", "objective", "relative_error", "seconds"])
    return Factorization.normalised(point.factors, history, converged)


def _sweep(tensor: GroupedTensor, factors: list[np.ndarray], pool: Pool) -> _Point:
    factors = list(factors)
    grams = [np.empty(0), *(gram_of(factor, pool) for factor in factors[1:])]
    for mode in range(len(factors)):
        loss = loss_in(tensor, factors, grams, mode, pool)
        factors[mode] = loss.descend(factors[mode], 3, pool)
        grams[mode] = gram_of(factors[mode], pool)
    inner = np.einsum("jr,jr->", loss.linear, factors[-1], dtype=float)
    error = 1 + ((loss.gram * grams[-1]).sum() - 2 * inner) / tensor.squared_norm
    return _Point(factors, max(float(error), 0.0))
