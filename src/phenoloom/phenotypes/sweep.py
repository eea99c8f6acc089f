"""One sweep of block coordinate descent on ||O - X||^2 / ||O||^2 plus any penalties."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phenoloom.phenotypes.least_squares import gram_of, loss_in
from phenoloom.phenotypes.penalties import FittedPenalty, Penalty
from phenoloom.phenotypes.tensor import GroupedTensor
from phenoloom.runtime.threads import Pool

# Passes of coordinate descent: over the many patient rows, and over the few code rows.
_PATIENT_PASSES, _CODE_PASSES = 2, 5


@dataclass(frozen=True, eq=False)
class Point:
    """Factors, with what is known at them."""

    factors: list[np.ndarray]
    grams: list[np.ndarray]
    terms: list[FittedPenalty | None]  # One for each penalty; None until it has been fitted.
    error: float = np.inf  # ||O - X||^2 / ||O||^2; infinite until a sweep has found it.
    objective: float = np.inf

    @property
    def rank(self) -> int:
        return self.factors[0].shape[1]


@dataclass(frozen=True, eq=False)
class Problem:
    tensor: GroupedTensor
    penalties: Sequence[Penalty]
    pool: Pool

    def point(self, factors: list[np.ndarray]) -> Point:
        grams = [gram_of(factor, self.pool) for factor in factors]
        return Point(factors, grams, [None] * len(self.penalties))

    def sweep(
        self, point: Point, code_factors: list[np.ndarray] | None = None, damping: float = 1.0
    ) -> Point:
        """Update each factor in turn, from `point` or with other `code_factors` in its place."""
        factors, grams, terms = list(point.factors), list(point.grams), list(point.terms)
        if code_factors is not None:
            factors[1:] = code_factors
            grams[1:] = [gram_of(factor, self.pool) for factor in code_factors]
        norm = self.tensor.squared_norm
        for mode in range(len(factors)):
            model = loss = loss_in(self.tensor, factors, grams, mode, self.pool)
            active = {k: each for k, each in enumerate(self.penalties) if each.mode == mode}
            for k, penalty in active.items():
                term = terms[k]
                if term is None or factors[mode] is not point.factors[mode]:
                    term = penalty.at(factors[mode], grams[mode], term, self.pool)
                model, terms[k] = term.added_to(model, norm / 2, damping), term
            passes = _CODE_PASSES if mode else _PATIENT_PASSES
            factors[mode] = model.descend(factors[mode], passes, self.pool)
            grams[mode] = gram_of(factors[mode], self.pool)
            for k, penalty in active.items():
                terms[k] = penalty.at(factors[mode], grams[mode], terms[k], self.pool)
        # The last mode's quadratic gives the error without another pass over the tensor.
        inner = np.einsum("jr,jr->", loss.linear, factors[-1], dtype=float)
        error = max(1 + float((loss.gram * grams[-1]).sum() - 2 * inner) / norm, 0.0)
        return Point(factors, grams, terms, error, error + sum(t.value for t in terms if t))
