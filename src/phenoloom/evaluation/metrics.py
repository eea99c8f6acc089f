"""Metrics of risks, with bootstrap intervals by person, and curves that show no single patient."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit, logit

from phenoloom.phenotypes.logistic import fit_logistic

METRICS = (
    "auroc",
    "auprc",
    "brier",
    "calibration_slope",
    "calibration_in_the_large",
    "sensitivity",
    "specificity",
)
# With fewer people in a class, a bootstrap interval is far too narrow, so none is given.
_LEAST_TO_RESAMPLE = 10
_CELLS_A_BATCH = 2_000_000
_GRID = np.linspace(0, 1, 101)
_CALIBRATION_BINS = 10
_LEAST_IN_A_BIN = 11  # People with the outcome, and people without it.


def resamples_for(people: int) -> int:
    """Fewer in a large cohort, where intervals are narrow and each resample is slow."""
    return 1000 if people <= 20_000 else 200


def score(
    outcome: np.ndarray,
    risk: np.ndarray,
    person: np.ndarray,
    flagged: np.ndarray,
    seed: int = 0,
    fold: np.ndarray | None = None,
) -> pd.DataFrame:
    """metric, value, low, high. `flagged` marks risks above a threshold from training data.

    The 95% percentile intervals resample people with all their samples. With one seed, models are
    compared on the same resamples. With `fold`, AUROC compares only samples that one model scored:
    a fold with many cases leaves few to its model, so pairs across folds bias it downwards.
    """
    person = pd.factorize(person)[0]
    people = int(person.max()) + 1
    statistics = _Statistics(outcome, risk, person, flagged, fold)
    rng = np.random.default_rng(seed)
    total, batch = resamples_for(people), max(_CELLS_A_BATCH // people, 1)
    resampled = []
    for first in range(0, total, batch):
        size = min(batch, total - first)
        drawn = rng.integers(people, size=(size, people)) * size + np.arange(size)[:, None]
        copies = np.bincount(drawn.ravel(), minlength=people * size).reshape(people, size)
        resampled.append(statistics.under(copies.astype(float)))
    # A resample that lacks one class has no AUROC, and is skipped.
    low, high = pd.DataFrame(np.hstack(resampled).T).quantile([0.025, 0.975]).to_numpy()
    if min(len(np.unique(person[outcome == value])) for value in (0, 1)) < _LEAST_TO_RESAMPLE:
        low = high = np.full(len(METRICS), np.nan)
    value = statistics.under(np.ones((people, 1)))[:, 0]
    return pd.DataFrame({"metric": METRICS, "value": value, "low": low, "high": high})


class _Ranking:
    """Who stands above whom, in a form in which a resample of people is a matrix product."""

    def __init__(
        self, outcome: np.ndarray, risk: np.ndarray, person: np.ndarray, people: int
    ) -> None:
        # Ranks matter only against the cases' risks: level k is row 2k + 1, and gaps are even rows.
        is_case = outcome == 1
        levels = np.unique(risk[is_case])
        row = np.searchsorted(levels, risk, "left") + np.searchsorted(levels, risk, "right")
        shape = 2 * len(levels) + 1, people
        self._controls = sparse.csc_array((1.0 - is_case, (row, person)), shape=shape)
        cells = row[is_case] // 2, person[is_case]
        self._cases = sparse.csr_array((outcome[is_case], cells), shape=(len(levels), people))

    def under(self, copies: np.ndarray) -> np.ndarray:
        """(4, resamples): cases, controls, well-ordered pairs, and precision summed over cases."""
        cases, controls = self._cases @ copies, self._controls @ copies
        negatives, below = controls.sum(axis=0), np.cumsum(controls, axis=0)[:-1:2]
        cases_from = np.cumsum(cases[::-1], axis=0)[::-1]
        precision = cases_from / np.maximum(cases_from + negatives - below, 1)
        ordered = (cases * (below + controls[1::2] / 2)).sum(axis=0)
        return np.array([cases.sum(axis=0), negatives, ordered, (cases * precision).sum(axis=0)])


class _Statistics:
    """Every metric, as a function of sums over people."""

    def __init__(
        self,
        outcome: np.ndarray,
        risk: np.ndarray,
        person: np.ndarray,
        flagged: np.ndarray,
        fold: np.ndarray | None,
    ) -> None:
        people, is_case = int(person.max()) + 1, outcome == 1
        self._pooled = _Ranking(outcome, risk, person, people)
        folds = [] if fold is None else [fold == number for number in np.unique(fold)]
        self._folds = [
            _Ranking(outcome[rows], risk[rows], person[rows], people)
            for rows in folds
            if np.ptp(outcome[rows])
        ]
        log_odds = logit(np.clip(risk, 1e-9, 1 - 1e-9))
        log_odds -= log_odds.mean()
        (slope,), intercept = fit_logistic(log_odds[:, None], outcome, 1e-6)
        self._slope = slope if np.ptp(log_odds) > 1e-9 else np.nan
        fitted = expit(intercept + slope * log_odds)
        residual, curvature = outcome - fitted, fitted * (1 - fitted)
        terms = [(risk - outcome) ** 2, risk - outcome, flagged & is_case, ~flagged & ~is_case]
        terms += [residual, residual * log_odds, *(curvature * log_odds**k for k in range(3))]
        self._terms = np.array([np.bincount(person, term) for term in terms])

    def under(self, copies: np.ndarray) -> np.ndarray:
        """(metrics, resamples), from how often each person is drawn: (people, resamples)."""
        positives, negatives, _, precisions = pooled = self._pooled.under(copies)
        folds = [ranking.under(copies) for ranking in self._folds] or [pooled]
        ordered, pairs = np.sum([(fold[2], fold[0] * fold[1]) for fold in folds], axis=0)
        squares, errors, found, cleared, g0, g1, h0, h1, h2 = self._terms @ copies
        with np.errstate(divide="ignore", invalid="ignore"):
            values = [
                ordered / pairs,
                precisions / positives,
                squares / (positives + negatives),
                self._slope + (h0 * g1 - h1 * g0) / (h0 * h2 - h1**2),  # One Newton step.
                errors / (positives + negatives),
                found / positives,
                cleared / negatives,
            ]
        return np.where(np.isfinite(values), values, np.nan)


def curves(outcome: np.ndarray, risk: np.ndarray, person: np.ndarray) -> pd.DataFrame:
    """curve, x, y: ROC and precision-recall on a fixed grid, and calibration in bins."""
    level = np.unique(-risk, return_inverse=True)[1]
    found, alarms = (np.cumsum(np.bincount(level, outcome == value)) for value in (1, 0))
    recall = found / found[-1]
    precision = (found / (found + alarms))[np.searchsorted(recall, _GRID[1:] - 1e-12)]
    sensitivity = np.interp(_GRID, np.append(0, alarms / alarms[-1]), np.append(0, recall))
    parts = {
        "roc": (np.append(0, _GRID), np.append(0, sensitivity)),
        "precision_recall": (_GRID[1:], precision),
        "calibration": _calibration(outcome, risk, pd.factorize(person)[0]),
    }
    frames = [pd.DataFrame({"curve": name, "x": x, "y": y}) for name, (x, y) in parts.items()]
    return pd.concat(frames, ignore_index=True)


def _calibration(
    outcome: np.ndarray, risk: np.ndarray, person: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Mean risk and observed rate by tenths of risk, merged until no count of people is small."""
    edges = np.quantile(risk, np.linspace(0, 1, _CALIBRATION_BINS + 1)[1:-1])
    tenth = np.searchsorted(edges, risk)
    bins: list[np.ndarray] = []
    pending = np.zeros(len(risk), bool)
    for number in range(_CALIBRATION_BINS):
        pending = pending | (tenth == number)
        sizes = (len(pd.unique(person[pending & (outcome == value)])) for value in (0, 1))
        if min(sizes) >= _LEAST_IN_A_BIN:
            bins.append(pending)
            pending = np.zeros(len(risk), bool)
    if bins:
        bins[-1] = bins[-1] | pending
    x, y = (np.array([values[rows].mean() for rows in bins]) for values in (risk, outcome))
    return x, y
