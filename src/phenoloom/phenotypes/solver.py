"""The solver: sweeps with momentum, kept only when they lower the objective."""

import time
import warnings
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from phenoloom.phenotypes.factors import Factorization
from phenoloom.phenotypes.penalties import Penalty
from phenoloom.phenotypes.starts import pruned, pruned_start, starting_point, with_spares
from phenoloom.phenotypes.sweep import Point, Problem
from phenoloom.phenotypes.tensor import GroupedTensor
from phenoloom.runtime.errors import ConvergenceWarning, InputError
from phenoloom.runtime.memory import require_memory
from phenoloom.runtime.progress import stage
from phenoloom.runtime.threads import worker_pool

MAX_SWEEPS = 500
TOLERANCE = 1e-4
MAX_RANK = 500
_REVIVALS = 3
_TRIAL_SWEEPS = 3
_MOST_DAMPING = 1000


def factorize(
    tensor: GroupedTensor,
    rank: int,
    *,
    penalties: Sequence[Penalty] = (),
    start: Sequence[np.ndarray] | None = None,
    revivals: int = _REVIVALS,
    max_sweeps: int = MAX_SWEEPS,
    tolerance: float = TOLERANCE,
    seed: int = 0,
    threads: int | None = None,
) -> Factorization:
    """Minimise ||O - [[A, B, ...]]||^2 / ||O||^2 plus `penalties` over non-negative factors.

    `start` holds code factors. The descent has converged when two sweeps in a row each gain less
    than `tolerance` times the explained or the unexplained share, whichever is smaller. Then it
    tries new components in place of the weakest, up to `revivals` times.
    """
    check_settings(tensor, rank, max_sweeps, tolerance)
    rng = np.random.default_rng(seed)
    with worker_pool(threads) as pool, stage(f"Factorizing at rank {rank}") as advance:
        search = _Search(Problem(tensor, penalties, pool), max_sweeps, tolerance, advance)
        start = pruned_start(tensor, rank, rng, pool) if start is None else start
        converged = search.descend(starting_point(search.problem, start))
        for _ in range(revivals):
            if not (converged and search.revive(rng)):
                break
            converged = search.descend(search.best)
    if not converged:
        message = f"The factorization was still improving after {max_sweeps} sweeps."
        warnings.warn(f"{message} Raise --max-sweeps.", ConvergenceWarning, stacklevel=2)
    columns = ["sweep", "objective", "relative_error", "seconds"]
    history = pd.DataFrame(search.history, columns=columns)
    return Factorization.normalised(search.best.factors, history, converged)


def check_settings(tensor: GroupedTensor, rank: int, max_sweeps: int, tolerance: float) -> None:
    if not 1 <= rank <= MAX_RANK:
        raise InputError(f"--rank is {rank}. Give a number from 1 to {MAX_RANK}.")
    if max_sweeps < 1:
        raise InputError(f"--max-sweeps is {max_sweeps}. Give 1 or more.")
    if not 0 <= tolerance < 1:
        raise InputError(f"--tolerance is {tolerance}. Give a number from 0 to below 1.")
    # Copies of a factor: the best, a trial before and after its sweep, the MTTKRP and its parts.
    needed = 4 * (7 * rank * tensor.shape[0] + 16 * max(rank, 32) * sum(tensor.shape[1:]))
    job = f"A rank-{rank} factorization of a {' x '.join(f'{n:,}' for n in tensor.shape)} tensor"
    require_memory(needed, job, "Lower --rank, or use fewer patients or codes.")
    if not tensor.squared_norm > 0:
        raise InputError(
            "The tensor is empty: no patient has codes of every mode that meet. "
            "Check --modes, widen --window or lower --min-patients."
        )


class _Search:
    """The best point so far, and one line of history for each sweep, kept or not."""

    best: Point

    def __init__(
        self, problem: Problem, max_sweeps: int, tolerance: float, advance: Callable[[float], None]
    ) -> None:
        self.problem, self.history = problem, list[tuple[int, float, float, float]]()
        self._max_sweeps, self._tolerance, self._advance = max_sweeps, tolerance, advance
        self._began = time.perf_counter()

    def descend(self, start: Point) -> bool:
        """Sweep until converged (True) or out of sweeps."""
        self.best = start
        behind: list[np.ndarray] | None = None
        momentum, damping, small_gains = 0.5, 1.0, 0
        while small_gains < 2 and damping < _MOST_DAMPING:
            if len(self.history) >= self._max_sweeps:
                return False
            codes, ahead = self.best.factors[1:], None
            if behind is not None:
                pairs = zip(codes, behind, strict=True)
                ahead = [np.maximum(now + momentum * (now - before), 0) for now, before in pairs]
            trial = self.problem.sweep(self.best, ahead, damping)
            gain = self.best.objective - trial.objective
            is_small = abs(gain) <= self._small_gain(trial)
            if gain >= 0:
                self.best, behind = trial, codes if np.isfinite(gain) else None
                momentum, damping = min(1.1 * momentum, 0.95), max(damping / 1.5, 1)
                small_gains = small_gains + 1 if is_small else 0
            elif ahead is not None:
                behind, momentum = None, momentum / 1.5
            else:  # A plain sweep rises only by rounding, or where a penalty's model is too flat.
                damping *= 4
                small_gains += is_small
            self._record()
        return True

    def revive(self, rng: np.random.Generator) -> bool:
        """Try spare components against the best point's. True if that led somewhere better."""
        # Leave sweeps to converge again in, so that a revival is no cause for a warning.
        if 2 * len(self.history) + 2 * _TRIAL_SWEEPS > self._max_sweeps:
            return False
        trial = self._try(with_spares(self.problem, self.best, rng))
        trial = self._try(self.problem.point(pruned(trial, self.best.rank)))
        if not self.best.objective - trial.objective > 10 * self._small_gain(trial):
            return False
        self.best = trial
        return True

    def _try(self, point: Point) -> Point:
        for _ in range(_TRIAL_SWEEPS):
            point = self.problem.sweep(point)
            self._record()
        return point

    def _small_gain(self, point: Point) -> float:
        # The floor keeps the test above the rounding error of single precision.
        return self._tolerance * max(min(point.error, 1 - point.error), 1e-3)

    def _record(self) -> None:
        seconds = time.perf_counter() - self._began
        line = len(self.history) + 1, self.best.objective, self.best.error**0.5, seconds
        self.history.append(line)
        self._advance(1)
