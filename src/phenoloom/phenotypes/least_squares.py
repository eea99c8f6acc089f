"""The squared-error loss as a quadratic in one factor, and its minimum over non-negative rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from phenoloom.phenotypes.tensor import GroupedTensor
from phenoloom.runtime.threads import Pool, worker_pool

_ROWS_A_CHUNK = 4096
_PASSES_A_ROUND = 10
_MOST_ROUNDS = 100


@dataclass(frozen=True, eq=False)
class Quadratic:
    """The sum over rows x_i, with t_i = direction . x_i, of

    x_i' G x_i / 2 - linear_i . x_i + bend_i t_i^2 / 2 - push_i t_i
    """

    gram: np.ndarray  # (R, R)
    linear: np.ndarray  # (rows, R)
    direction: np.ndarray = field(default_factory=lambda: np.empty(0, np.float32))  # (R,)
    bend: np.ndarray = field(default_factory=lambda: np.empty(0, np.float32))  # (rows,) or empty
    push: np.ndarray = field(default_factory=lambda: np.empty(0, np.float32))  # Likewise.

    def descend(self, start: np.ndarray, passes: int, pool: Pool) -> np.ndarray:
        """Non-negative rows after some passes of coordinate descent. The value never rises."""
        from phenoloom.phenotypes.factor_kernel import descend_rows

        gram, linear, direction, bend, push, start = (
            np.require(array, np.float32, ["C", "W"])
            for array in (self.gram, self.linear, self.direction, self.bend, self.push, start)
        )
        out = np.empty_like(linear)
        pool.map(
            lambda rows: descend_rows(
                gram,
                linear[rows],
                direction,
                bend[rows],
                push[rows],
                start[rows],
                passes,
                out[rows],
            ),
            row_chunks(len(linear)),
        )
        return out


def row_chunks(rows: int) -> list[slice]:
    return [slice(first, first + _ROWS_A_CHUNK) for first in range(0, rows, _ROWS_A_CHUNK)]


def gram_of(factor: np.ndarray, pool: Pool) -> np.ndarray:
    """F'F in double precision, summed over fixed chunks."""
    parts = pool.stream(lambda rows: factor[rows].T @ factor[rows], row_chunks(len(factor)))
    return sum(parts, np.zeros((factor.shape[1],) * 2))


def loss_in(
    tensor: GroupedTensor,
    factors: Sequence[np.ndarray],
    grams: Sequence[np.ndarray],
    mode: int,
    pool: Pool,
) -> Quadratic:
    """(||O - [[A, B, ...]]||^2 - ||O||^2) / 2 as a function of the factor of `mode`."""
    gram = np.prod([gram for m, gram in enumerate(grams) if m != mode], axis=0)
    return Quadratic(gram, tensor.mttkrp(factors, mode, pool))


def membership_loss(
    tensor: GroupedTensor, code_factors: Sequence[np.ndarray], pool: Pool
) -> Quadratic:
    """The loss as a function of the patient factor."""
    unread = np.empty(0)
    grams = [gram_of(factor, pool) for factor in code_factors]
    return loss_in(tensor, [unread, *code_factors], [unread, *grams], 0, pool)


def slice_errors(tensor: GroupedTensor, loss: Quadratic, memberships: np.ndarray) -> np.ndarray:
    """(patients,): ||O_i - X_i||^2, from the loss in the patient factor."""
    change = memberships @ loss.gram.astype(np.float32)
    change -= loss.linear
    change -= loss.linear
    return np.maximum(tensor.squared_norms + np.einsum("ir,ir->i", change, memberships), 0)


def solve_nonnegative(gram: np.ndarray, linear: np.ndarray, pool: Pool) -> np.ndarray:
    """The rows x >= 0 that minimise x'Gx/2 - linear.x. Each stops by its own movement alone."""
    solution = np.zeros(linear.shape, np.float32)
    moving = np.flatnonzero(linear.any(axis=1))
    for _ in range(_MOST_ROUNDS):
        if not len(moving):
            break
        before = solution[moving]
        after = Quadratic(gram, linear[moving]).descend(before, _PASSES_A_ROUND, pool)
        solution[moving] = after
        before -= after
        moved, size = (np.einsum("ir,ir->i", rows, rows) for rows in (before, after))
        moving = moving[moved > 1e-10 * size]
    return solution


def project(
    tensor: GroupedTensor, code_factors: Sequence[np.ndarray], *, threads: int | None = None
) -> np.ndarray:
    """(patients, R): the non-negative memberships that fit each slice best."""
    with worker_pool(threads) as pool:
        loss = membership_loss(tensor, code_factors, pool)
        return solve_nonnegative(loss.gram, loss.linear, pool)
