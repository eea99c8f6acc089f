"""The default method: find short, distinct patterns without labels, then tune their points."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from phenoloom.phenotypes.distinct import CONSTANT, Patterns, find_patterns, tempered
from phenoloom.phenotypes.factors import unit_columns
from phenoloom.phenotypes.points import first_points, memberships, rarity
from phenoloom.phenotypes.sampling import case_control_weights, inner_folds
from phenoloom.phenotypes.spectrum import rotated_start
from phenoloom.phenotypes.supervision import Anchor, ScoreCard, affinities, supervise
from phenoloom.phenotypes.tensor import GroupedTensor
from phenoloom.phenotypes.training import Found, Scores, Training
from phenoloom.runtime.errors import ConvergenceWarning
from phenoloom.runtime.threads import Pool, worker_pool

_TRIAL_SWEEPS = 5


def fit_auto(training: Training) -> Found:
    settings, design = training.settings, training.design
    events = training.events.take_patients(training.surveyed)
    fit = _AutoFit(training, tempered(design.tensor(events, CONSTANT)))
    everyone = np.ones(len(training.person), bool)
    with worker_pool(settings.threads) as pool:
        tries = (
            fit.patterns(everyone, settings.seed + restart, restart > 0, pool)
            for restart in range(settings.restarts)
        )
        patterns = min(tries, key=lambda found: found.history["relative_error"].iloc[-1])
        anchor = fit.anchor(patterns, everyone)
        if training.supervised:
            points, member, scores = fit.supervised(anchor, pool)
        else:
            points, member, scores = anchor.points, memberships(training.held, anchor.points), None
    if not patterns.converged:
        message = "The phenotypes were still changing at the last sweep. Raise --max-sweeps."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return Found(
        fit.weights(anchor, points),
        patterns.strengths,
        patterns.history,
        member,
        scores,
        fit.refit,
        points,
        design.join(patterns.background),
    )


@dataclass(frozen=True, eq=False)
class _AutoFit:
    training: Training
    tensor: GroupedTensor  # Of the surveyed samples.

    def patterns(self, samples: np.ndarray, seed: int, shaken: bool, pool: Pool) -> Patterns:
        training, design = self.training, self.training.design
        held = training.held[samples & training.surveyed]
        find: Callable[..., Patterns] = partial(
            find_patterns,
            self.tensor if samples.all() else self.tensor.take(samples[training.surveyed]),
            design.split(held.mean(axis=0, dtype=float)),
            training.graphs,
            pool=pool,
            **training.settings.given("similarity", "max_sweeps", "tolerance"),
        )
        start = design.split(rotated_start(held, training.rank, seed, shaken))
        if start[0].shape[1] > training.rank:  # A few sweeps show which are the strongest.
            start = [f[:, : training.rank] for f in find(start, max_sweeps=_TRIAL_SWEEPS).factors]
        return find(start)

    def anchor(self, patterns: Patterns, samples: np.ndarray) -> Anchor:
        training, design = self.training, self.training.design
        held = training.held[samples & training.surveyed]
        weights = design.join(patterns.factors).astype(float)
        scale = rarity(training.held if samples.all() else training.held[samples])
        points = first_points(held, weights, scale)
        modes = zip(training.graphs, patterns.factors, strict=True)
        neighbours = design.join([graph @ factor for graph, factor in modes])
        importance = patterns.strengths**2 + 1e-12
        return Anchor(
            weights,
            points,
            scale,
            design.join([np.full(len(rows), mode) for mode, rows in enumerate(design.rows)]),
            importance / importance.mean(),
            affinities(held, points, neighbours),
        )

    def card(self, anchor: Anchor, samples: np.ndarray) -> ScoreCard:
        training = self.training
        outcome = np.where(samples, training.outcome, np.nan)
        weights = case_control_weights(outcome, training.settings.seed)
        return supervise(anchor, training.held, outcome, weights)

    def supervised(self, anchor: Anchor, pool: Pool) -> tuple[np.ndarray, np.ndarray, Scores]:
        """The points from all labels, and memberships and scores from the other inner folds'."""
        training = self.training
        folds = inner_folds(training.person, training.outcome, training.settings.seed)
        subsets = [np.ones_like(folds[0]), *(~fold for fold in folds)]
        card, *inner = pool.map(lambda samples: self.card(anchor, samples), subsets)
        member = np.empty((len(training.person), training.rank), np.float32)
        held_out = np.empty(len(member))
        for fold, other in zip(folds, inner, strict=True):
            member[fold] = memberships(training.held[fold], other.points)
            held_out[fold] = member[fold] @ other.coefficients + other.intercept
        return card.points, member, Scores(card.coefficients, card.intercept, held_out)

    def weights(self, anchor: Anchor, points: np.ndarray) -> np.ndarray:
        design = self.training.design
        modes = design.split(points / anchor.rarity[:, None])
        return design.join([unit_columns(factor) for factor in modes])

    def refit(self, samples: np.ndarray, seed: int) -> np.ndarray:
        with worker_pool(1) as pool:
            anchor = self.anchor(self.patterns(samples, seed, True, pool), samples)
        points = self.card(anchor, samples).points if self.training.supervised else anchor.points
        return self.weights(anchor, points)
