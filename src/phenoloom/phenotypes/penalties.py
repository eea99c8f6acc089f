"""The paper's two penalties.

Each is scaled to be about 1 when it explains nothing, like the relative squared error, and ignores
the scale of a factor's columns. So its weight means the same on any data.
"""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from phenoloom.phenotypes.least_squares import Quadratic, row_chunks
from phenoloom.runtime.threads import Pool

_L1_SHARE = 0.1
_ELASTIC_NET = 0.01
_FIRST_NEWTON_STEPS = 10


class FittedPenalty(Protocol):
    """A penalty at one factor, with its own parameters fitted to that factor."""

    @property
    def value(self) -> float: ...

    def added_to(self, loss: Quadratic, scale: float, damping: float) -> Quadratic:
        """`loss` plus `scale` times a quadratic that has the penalty's gradient at the factor.

        The quadratic lies above the penalty, or comes to do so as `damping` grows.
        """


class Penalty(Protocol):
    @property
    def mode(self) -> int: ...

    def at(self, factor: np.ndarray, gram: np.ndarray, earlier: Any, pool: Pool) -> FittedPenalty:
        """Fit to `factor`, whose Gram matrix is `gram`, no worse than `earlier` (or None) does."""


class SimilarityPenalty:
    """weight * ||S - B diag(s) B'||^2 / ||S||^2, with s >= 0 fitted.

    The patient factor can absorb any scale of B's columns, so s changes no minimum. It spares the
    solver the many sweeps that it would take to move that scale from one factor to the other.
    """

    def __init__(self, mode: int, graph: sparse.csr_array, weight: float) -> None:
        self.mode, self.graph, self.weight = mode, graph, weight
        self._squared_norm = float(np.square(graph.data, dtype=float).sum())

    def at(
        self, factor: np.ndarray, gram: np.ndarray, earlier: "_Similarity | None", pool: Pool
    ) -> "_Similarity":
        smoothed = self.graph @ factor
        inner = np.einsum("jr,jr->r", factor, smoothed, dtype=float)
        start = np.zeros(len(gram)) if earlier is None else earlier.scales
        passes = 100 if earlier is None else 10
        scales = Quadratic(gram**2, inner[None]).descend(start[None], passes, pool)[0].astype(float)
        unit = self.weight / self._squared_norm
        value = self.weight + unit * (scales @ gram**2 @ scales - 2 * inner @ scales)
        return _Similarity(float(value), unit, scales, factor, gram, smoothed)


@dataclass(frozen=True, eq=False)
class _Similarity:
    value: float
    unit: float  # weight / ||S||^2
    scales: np.ndarray  # s
    factor: np.ndarray  # B
    gram: np.ndarray  # B'B
    smoothed: np.ndarray  # S B

    def added_to(self, loss: Quadratic, scale: float, damping: float) -> Quadratic:
        # With D = diag(s) and H = D B'B D, the gradient is 4 (B H - S B D), and 8 H bounds the
        # Gauss-Newton part of the Hessian.
        scale *= 4 * self.unit
        shape = scale * self.gram * np.outer(self.scales, self.scales)
        linear = self.factor @ ((2 * damping - 1) * shape).astype(np.float32)
        linear += self.smoothed * (scale * self.scales).astype(np.float32)
        linear += loss.linear
        return replace(loss, gram=loss.gram + 2 * damping * shape, linear=linear)


class SupervisedPenalty:
    """weight * (mean logistic loss / that of the base rate + an elastic net on theta).

    `outcome` is 0, 1 or NaN for each patient. The elastic net acts on theta_r times the root mean
    square of column r, so that a larger patient factor cannot evade it.
    """

    mode = 0

    def __init__(self, outcome: np.ndarray, weight: float) -> None:
        self.weight = weight
        self.labelled = (~np.isnan(outcome)).astype(np.float32)
        self.outcome = np.nan_to_num(outcome).astype(np.float32)
        patients = self.labelled.sum(dtype=float)
        rate = self.outcome.sum(dtype=float) / patients
        self._base_logit = np.log(rate / (1 - rate))
        # What one patient's log loss counts for.
        self.unit = -1 / (patients * (rate * np.log(rate) + (1 - rate) * np.log1p(-rate)))

    def at(
        self, factor: np.ndarray, gram: np.ndarray, earlier: "_Logistic | None", pool: Pool
    ) -> "_Logistic":
        spread = np.sqrt(np.diag(gram) / len(factor))
        theta = np.zeros(len(gram)) if earlier is None else earlier.theta * (spread > 0)
        intercept = self._base_logit if earlier is None else earlier.intercept
        fit = self._evaluate(theta, intercept, factor @ theta.astype(np.float32), spread)
        for _ in range(_FIRST_NEWTON_STEPS if earlier is None else 1):
            fit = self._newton_step(fit, factor, gram, pool)
        return fit

    def _evaluate(
        self, theta: np.ndarray, intercept: float, along: np.ndarray, spread: np.ndarray
    ) -> "_Logistic":
        logit = along + np.float32(intercept)
        odds = np.exp(-np.abs(logit))
        losses = np.log1p(odds) + np.maximum(logit, 0) - self.outcome * logit
        size = np.abs(theta) * spread
        net = _ELASTIC_NET * (_L1_SHARE * size.sum() + (1 - _L1_SHARE) * size @ size / 2)
        value = self.weight * (self.unit * (losses * self.labelled).sum(dtype=float) + net)
        return _Logistic(float(value), self, theta, intercept, along, spread)

    def _newton_step(
        self, fit: "_Logistic", factor: np.ndarray, gram: np.ndarray, pool: Pool
    ) -> "_Logistic":
        """A proximal step on theta that is halved until it helps.

        The Hessian takes every patient at the mean variance, which makes it a multiple of the
        covariance: the solver has the Gram matrix already, and so the step costs R a patient.
        """
        risk = fit.risk()
        residual = (risk - self.outcome) * self.labelled
        total, patients = residual.sum(dtype=float), len(factor)
        variance = max((risk * (1 - risk) * self.labelled).mean(dtype=float), 1e-9)
        slope, mean = np.zeros((2, len(gram)))
        for rows in row_chunks(patients):
            slope += residual[rows] @ factor[rows]
            mean += np.ones_like(residual[rows]) @ factor[rows] / patients
        hessian = self.unit * variance * (gram - patients * np.outer(mean, mean))
        linear = hessian @ fit.theta - self.unit * (slope - total * mean)
        hessian += np.diag(_ELASTIC_NET * (1 - _L1_SHARE) * fit.spread**2)
        # theta is a difference of two non-negative parts, in which the L1 term is linear.
        split = Quadratic(
            np.kron([[1, -1], [-1, 1]], hessian),
            np.ravel([linear, -linear] - _ELASTIC_NET * _L1_SHARE * fit.spread)[None],
        )
        start = np.maximum([fit.theta, -fit.theta], 0).reshape(1, -1)
        step = np.subtract(*split.descend(start, 5, pool).reshape(2, -1)) - fit.theta
        shift = -total / (variance * patients) - mean @ step
        change = factor @ step.astype(np.float32)
        for length in (0.5**halvings for halvings in range(8)):
            theta, intercept = fit.theta + length * step, fit.intercept + length * shift
            trial = self._evaluate(theta, intercept, fit.along + length * change, fit.spread)
            if trial.value <= fit.value:
                return trial
        return fit


@dataclass(frozen=True, eq=False)
class _Logistic:
    value: float
    penalty: SupervisedPenalty
    theta: np.ndarray
    intercept: float
    along: np.ndarray  # A theta
    spread: np.ndarray  # The root mean square of each column of A.

    def risk(self) -> np.ndarray:
        return (1 + np.tanh((self.along + np.float32(self.intercept)) / 2)) / 2

    def added_to(self, loss: Quadratic, scale: float, damping: float) -> Quadratic:
        # Both quadratics lie above their terms, so damping is never needed: Jaakkola and Jordan's
        # for the log loss, and ||a|| <= (||a||^2 / c + c) / 2 for the L1 part of the elastic net.
        penalty = self.penalty
        scale *= penalty.weight
        logit = np.maximum(np.abs(self.along + np.float32(self.intercept)), 1e-3)
        weights = np.float32(scale * penalty.unit) * penalty.labelled
        bend = weights * np.tanh(logit / 2) / (2 * logit)
        push = weights * (penalty.outcome - 0.5) - bend * np.float32(self.intercept)
        ridge = (1 - _L1_SHARE) * self.theta**2
        ridge += _L1_SHARE * np.abs(self.theta) / np.where(self.spread > 0, self.spread, 1)
        gram = loss.gram + np.diag(scale * _ELASTIC_NET * ridge / len(bend))
        return Quadratic(gram, loss.linear, self.theta, bend, push)
