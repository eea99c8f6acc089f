"""An association matrix as an operator: stored cells, less low-rank terms that are never formed."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from phenoloom.runtime.threads import Pool


class Strip(NamedTuple):
    """Rows start:stop and columns start: of an upper triangle, its diagonal halved."""

    start: int
    stop: int
    cells: Any  # A float32 array or CSR matrix, whichever multiplies faster.


@dataclass(frozen=True)
class Expectation:
    """The matrix margins[a, group[b]] * margins[b, group[a]] * core[group[a], group[b]].

    It has rank one in each block of two groups.
    """

    group: np.ndarray  # int (size,)
    margins: np.ndarray  # (size, groups)
    core: np.ndarray  # (groups, groups), symmetric.

    @classmethod
    def under_independence(cls, group: np.ndarray, margins: np.ndarray) -> "Expectation":
        """Row total times column total over the total, in each block."""
        return cls(group, margins, reciprocal(block_totals(group, margins)))

    def times(self, block: np.ndarray) -> np.ndarray:
        members = [np.flatnonzero(self.group == index) for index in range(len(self.core))]
        sums = np.stack([self.margins[rows].T @ block[rows] for rows in members])
        product = np.empty_like(block)
        for index, rows in enumerate(members):
            product[rows] = self.margins[rows] @ (self.core[index, :, None] * sums[:, index])
        return product


@dataclass(frozen=True)
class Association:
    """The symmetric matrix diag(scale) (U + U' + diagonal - expectations) diag(scale)."""

    size: int
    strips: list[Strip]  # U
    expectations: tuple[Expectation, ...] = ()
    diagonal: np.ndarray | None = None  # (size,)
    scale: np.ndarray | None = None  # float32 (size,)

    def less(self, *expectations: Expectation) -> "Association":
        return replace(self, expectations=(*self.expectations, *expectations))

    def plus_diagonal(self, diagonal: np.ndarray) -> "Association":
        return replace(self, diagonal=diagonal)

    def scaled(self, scale: np.ndarray) -> "Association":
        return replace(self, scale=scale.astype(np.float32))

    def times(self, block: np.ndarray, pool: Pool) -> np.ndarray:
        """The float32 product with a (size, columns) block; equal for any number of threads."""
        block = np.ascontiguousarray(block, np.float32)
        if self.scale is not None:
            block = block * self.scale[:, None]
        product = _symmetric_product(self.strips, block, pool)
        if self.diagonal is not None:
            product += self.diagonal[:, None] * block
        for expectation in self.expectations:
            product -= expectation.times(block)
        if self.scale is not None:
            product *= self.scale[:, None]
        return product

    def squares_times(self, block: np.ndarray, pool: Pool) -> np.ndarray:
        """The product of the squared stored cells, without scale or expectations, and a block."""
        product = _symmetric_product(self.strips, block, pool, squared=True)
        # Two halves of a diagonal cell, each squared, give only half of its square.
        halves = np.concatenate([strip.cells.diagonal() for strip in self.strips])
        return product + 2 * halves[:, None] ** 2 * block

    def stored_cells(self) -> np.ndarray:
        """U + U' as a full (size, size) float32 matrix."""
        matrix = np.zeros((self.size, self.size), np.float32)
        for start, stop, cells in self.strips:
            cells = cells if isinstance(cells, np.ndarray) else cells.toarray()
            matrix[start:stop, start:] += cells
            matrix[start:, start:stop] += cells.T
        return matrix


def _symmetric_product(
    strips: list[Strip], block: np.ndarray, pool: Pool, squared: bool = False
) -> np.ndarray:
    def both_ways(strip: Strip) -> tuple[np.ndarray, np.ndarray]:
        cells = strip.cells**2 if squared else strip.cells
        return cells @ block[strip.start :], cells.T @ block[strip.start : strip.stop]

    product = np.zeros_like(block)
    for strip, (across, down) in zip(strips, pool.stream(both_ways, strips), strict=True):
        product[strip.start : strip.stop] += across
        product[strip.start :] += down
    return product


def indicator(group: np.ndarray) -> np.ndarray:
    """(size, groups): one where a feature is in a group."""
    return np.eye(group.max() + 1)[group]


def block_totals(group: np.ndarray, margins: np.ndarray) -> np.ndarray:
    """(groups, groups): the sum of each block of the matrix that has these row margins."""
    return indicator(group).T @ margins


def reciprocal(values: np.ndarray) -> np.ndarray:
    """1 / values, and 0 where a value is not positive."""
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)
