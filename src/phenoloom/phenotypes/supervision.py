"""Supervision that carries over to new patients: labels move the codes' points, not memberships.

The loss is logistic in the memberships, with normal priors on the coefficients and on each point's
move, so that few cases change little. An anchor holds each phenotype's direction in each mode, the
more firmly the more of the tensor it explains. Between fits, slots that do little for either the
pattern or the outcome go to related codes that the outcome needs.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import expit

from phenoloom.phenotypes.distinct import MOST_CODES
from phenoloom.phenotypes.logistic import INTERCEPT_PENALTY, fit_logistic
from phenoloom.phenotypes.points import memberships
from phenoloom.phenotypes.tensor import offsets_of

_ROUNDS = 3
_STEPS = 15
_COEFFICIENT_PENALTY = 5.0
_POINTS_VARIANCE = 0.22
_EFFECT_VARIANCE = 0.02  # Of one code's log-odds ratio.
_ANCHOR = 1.5  # Log-likelihood, for each case, that a full turn of all phenotypes costs.
_TAIL_VALUE = 0.1  # The part of that cost which counts when a slot is given away.
_DEFINING_WEIGHT = 0.3  # A code with this weight never loses its slot.
_LEAST_AFFINITY = 0.5
_GRAPH = 0.35


@dataclass(frozen=True, eq=False)
class Anchor:
    """The phenotypes before any label is read. Matrices are (codes, R)."""

    weights: np.ndarray  # Length 1 in each mode.
    points: np.ndarray
    rarity: np.ndarray  # (codes,)
    mode: np.ndarray  # (codes,): each code's mode, from 0.
    importance: np.ndarray  # (R,): lambda squared, with mean 1.
    affinity: np.ndarray  # From 0 to 1: how well a code would sit in a phenotype.

    @property
    def modes(self) -> int:
        return int(self.mode.max()) + 1


@dataclass(frozen=True, eq=False)
class ScoreCard:
    points: np.ndarray  # (codes, R)
    coefficients: np.ndarray  # (R,)
    intercept: float


def affinities(held: sparse.csr_array, points: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """A code's correlation with each membership, and its `neighbours` there in the graph.

    Each is measured against the code's best phenotype.
    """
    centred = memberships(held, points)
    centred -= centred.mean(axis=0)
    correlation = np.maximum(held.T @ centred, 0) / (np.linalg.norm(centred, axis=0) + 1e-9)
    correlation, neighbours = (
        part / np.maximum(part.max(axis=1, keepdims=True), 1e-9)
        for part in (correlation, neighbours)
    )
    return correlation + _GRAPH * np.maximum(neighbours - correlation, 0)


def supervise(
    anchor: Anchor, held: sparse.csr_array, outcome: np.ndarray, weights: np.ndarray
) -> ScoreCard:
    """Fit to the samples with a weight above 0. `held` is presence (samples, codes)."""
    rows = np.flatnonzero(weights)
    task = _Task(anchor, held[rows], outcome[rows], weights[rows])
    first = memberships(task.held, anchor.points)
    card = ScoreCard(
        anchor.points, *fit_logistic(first, task.outcome, _COEFFICIENT_PENALTY, task.weights)
    )
    for round_ in range(_ROUNDS):
        card = task.improve(card, seeded=round_ == 0)
    return card


@dataclass(frozen=True, eq=False)
class _Task:
    anchor: Anchor
    held: sparse.csr_array
    outcome: np.ndarray
    weights: np.ndarray

    @cached_property
    def carriers(self) -> np.ndarray:
        return self.held.T @ self.weights + 1

    @cached_property
    def spread(self) -> np.ndarray:
        """(codes,): the relative prior variance of a code's effect, larger for rare ones."""
        return np.sqrt(self.carriers.mean() / self.carriers)

    @cached_property
    def firmness(self) -> np.ndarray:
        """(R,): the anchor's weight in each mode. It grows with the cases, as the loss does."""
        cases = max(min(self.weights @ self.outcome, self.weights @ (1 - self.outcome)), 1)
        importance = self.anchor.importance
        return _ANCHOR * cases * importance / len(importance) / self.anchor.modes

    def improve(self, card: ScoreCard, seeded: bool) -> ScoreCard:
        """Choose the slots, then fit their points.

        A `seeded` choice follows a ridge fit on all codes; a later one follows the residuals.
        """
        member = memberships(self.held, card.points)
        risk = expit(member @ card.coefficients + card.intercept)
        curvature = self.weights * risk * (1 - risk)
        prior = 1 / (_EFFECT_VARIANCE * self.spread)
        information = self.held.T @ curvature
        slopes = self.held.T @ ((1 - member) ** 2 * self.weights[:, None].astype(np.float32))
        # The log-odds that one more point adds for a code's carriers, in each phenotype.
        leverage = slopes / self.carriers[:, None] * card.coefficients
        if seeded:
            effects = fit_logistic(self.held, self.outcome, prior, self.weights)[0]
            lacking = effects - (leverage * card.points).sum(axis=1)
        else:
            lacking = self.held.T @ (self.weights * (self.outcome - risk)) / (information + prior)
        slots = self._slots(card, leverage, lacking, information + prior)
        scales = np.concatenate(
            [
                0.3 * information[slots[0]] * (card.coefficients[slots[1]] ** 2 + 0.05),
                curvature @ member**2 + _COEFFICIENT_PENALTY,
                [curvature.sum() + INTERCEPT_PENALTY],
            ]
        )
        return self._fit(card, slots, scales)

    def _slots(
        self, card: ScoreCard, leverage: np.ndarray, lacking: np.ndarray, information: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The (code, phenotype) pairs worth most in log-likelihood, sorted by code."""
        from phenoloom.phenotypes.points_kernel import fill_slots

        anchor, used = self.anchor, card.points > 0
        keeping = information[:, None] * (leverage * card.points) ** 2 / 2
        keeping += _TAIL_VALUE * self.firmness * anchor.weights**2
        keeping[anchor.weights >= _DEFINING_WEIGHT] = np.inf
        # New codes go where they are at home, count for the risk, and disturb the fit least.
        room = np.minimum(2 * np.abs(card.coefficients), 1) / (anchor.importance + 0.1)
        adding = np.outer(information * lacking**2 / 2, room) * anchor.affinity
        adding *= (np.outer(lacking, card.coefficients) > 0) & (anchor.affinity >= _LEAST_AFFINITY)
        value = np.where(used, keeping, adding)
        code, phenotype = np.nonzero(value)
        order = np.argsort(-value[code, phenotype], kind="stable")
        free = np.full((anchor.modes, value.shape[1]), MOST_CODES)
        taken = np.zeros(len(order), bool)
        is_new = ~used[code, phenotype]
        fill_slots(code[order], phenotype[order], is_new[order], anchor.mode, free, taken)
        kept = np.sort(order[taken])
        return code[kept], phenotype[kept]

    def _fit(
        self, card: ScoreCard, slots: tuple[np.ndarray, np.ndarray], curvature: np.ndarray
    ) -> ScoreCard:
        """L-BFGS-B, in units in which the objective's curvature is about 1 along each axis."""
        from scipy.optimize import Bounds, minimize

        objective = Objective(self.anchor, self.held, self.outcome, self.weights, slots)
        entries = len(slots[0])
        precision = 1 / (_POINTS_VARIANCE * self.spread[slots[0]])
        largest = (self.anchor.points / self.anchor.rarity[:, None]).max(axis=0)
        a_point = (self.anchor.weights.max(axis=0) / largest)[slots[1]] / objective.rarity
        curvature[:entries] += precision + 2 * self.firmness[slots[1]] * a_point**2
        unit = curvature**-0.5

        def scaled(position: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = objective.at(position * unit, precision, self.firmness)
            return value, gradient * unit

        lowest = np.full(len(unit), -np.inf)
        lowest[:entries] = 0.1 * objective.first * (objective.pattern >= _DEFINING_WEIGHT)
        start = np.concatenate([card.points[slots], card.coefficients, [card.intercept]])
        options = {"maxiter": _STEPS, "ftol": 1e-6}
        bounds = Bounds(lowest / unit, np.inf)
        found = minimize(
            scaled, start / unit, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )
        point, points = found.x * unit, np.zeros_like(card.points)
        points[slots] = point[:entries]
        return ScoreCard(points, point[entries:-1], float(point[-1]))


class Objective:
    """The penalised loss over the points of fixed slots, the coefficients and the intercept."""

    def __init__(
        self,
        anchor: Anchor,
        held: sparse.csr_array,
        outcome: np.ndarray,
        weights: np.ndarray,
        slots: tuple[np.ndarray, np.ndarray],
    ) -> None:
        code, phenotype = slots
        entry_offsets = offsets_of(np.bincount(code, minlength=held.shape[1]))
        indices = (
            array.astype(np.uint32)
            for array in (held.indptr, held.indices, entry_offsets, phenotype)
        )
        offsets, codes, *entries = indices
        self._data = offsets, codes, outcome, weights, *entries
        self.first, self.pattern = anchor.points[slots], anchor.weights[slots]
        self.rarity = anchor.rarity[code]
        self._modes = anchor.modes
        self._block = phenotype * anchor.modes + anchor.mode[code]

    def at(
        self, point: np.ndarray, precision: np.ndarray, firmness: np.ndarray
    ) -> tuple[float, np.ndarray]:
        from phenoloom.phenotypes.points_kernel import points_loss

        entries, block = len(self.first), self._block
        move, coefficients = point[:entries] - self.first, point[entries:-1]
        firmness = np.repeat(firmness, self._modes)
        weights = point[:entries] / self.rarity
        length = np.sqrt(np.bincount(block, weights**2, len(firmness))) + 1e-12
        cosine = np.bincount(block, weights * self.pattern, len(firmness)) / length
        turn = (firmness / length)[block] * ((cosine / length)[block] * weights - self.pattern)
        gradient = np.concatenate(
            [
                precision * move + 2 * turn / self.rarity,
                _COEFFICIENT_PENALTY * coefficients,
                INTERCEPT_PENALTY * point[-1:],
            ]
        )
        priors = precision @ move**2 + gradient[entries:] @ point[entries:]
        value = priors / 2 + 2 * firmness @ (1 - cosine)
        return value + points_loss(*self._data, point, gradient), gradient
