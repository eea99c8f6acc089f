"""The phenotyping paper's comparison of its four models, under two protocols.

Under Table S3's protocol the test patients stay in the tensor without their labels, and a model
reads their rows of the patient factor. Under the held-out one they have no part in the vocabulary,
the similarity graphs or the factors, and are projected afterwards.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

from phenoloom.data.cohort import Cohort
from phenoloom.evaluation.baselines import Predictions, from_covariates
from phenoloom.evaluation.validation import SIDE_BY_SIDE, score_folds
from phenoloom.phenotypes import metrics
from phenoloom.phenotypes.factors import Factorization
from phenoloom.phenotypes.fitting import Embedder, prepare
from phenoloom.phenotypes.least_squares import project
from phenoloom.phenotypes.paper import PAPER_METHODS, USES_LABELS, fit_paper_method
from phenoloom.phenotypes.risk import best_threshold, linear_scores
from phenoloom.phenotypes.sampling import case_control_weights
from phenoloom.phenotypes.settings import FitSettings
from phenoloom.phenotypes.tensor import GroupedTensor
from phenoloom.phenotypes.training import Training
from phenoloom.runtime.errors import InputError
from phenoloom.runtime.progress import stage
from phenoloom.runtime.threads import worker_pool

TABLE_S3, HELD_OUT, CLINICAL = "Table S3", "held out", "clinical score"


def compare_models(cohort: Cohort, settings: FitSettings, embed: Embedder) -> pd.DataFrame:
    """One row for each protocol and model, and one for each of the cohort's covariates.

    AUC compares patients within a fold, and sensitivity and specificity pool the folds. The other
    columns are means of folds.
    """
    if not cohort.folds:
        raise InputError("The study needs an outcome. Give --labels or --outcome.")
    side_by_side = len(cohort.events) <= SIDE_BY_SIDE
    within = replace(settings, threads=1) if side_by_side else settings
    with (
        stage(f"Testing four models on {len(cohort.folds)} folds", len(cohort.folds)) as advance,
        worker_pool(settings.threads if side_by_side else 1) as pool,
    ):
        whole = _Prepared.of(cohort, within, embed)
        # Two of the models read no label, so under Table S3 one fit serves every fold.
        blind = [method for method in PAPER_METHODS if method not in USES_LABELS]
        shared = dict(zip(blind, pool.map(partial(_WholeFit.of, whole), blind), strict=True))
        folds = []
        for fold in pool.stream(partial(_test_fold, cohort, whole, shared, embed), cohort.folds):
            folds.append(fold)
            advance(1)
        tested = pd.concat([cohort.samples[cohort.split_masks(fold)[1]] for fold in cohort.folds])
        rows = pool.map(
            lambda key: _summary(key, [fold[key] for fold in folds], tested, settings.seed),
            folds[0],
        )
    return pd.DataFrame(rows)


@dataclass(frozen=True, eq=False)
class _Prepared:
    """A tensor and its similarity graphs, for all four models."""

    settings: FitSettings
    training: Training
    tensor: GroupedTensor

    @classmethod
    def of(cls, cohort: Cohort, settings: FitSettings, embed: Embedder) -> "_Prepared":
        training = prepare(cohort, replace(settings, rank=1), embed)
        return cls(settings, training, training.design.tensor(cohort.events))

    def fit(self, method: str, outcome: np.ndarray | None = None) -> Factorization:
        names = "rank", "supervision", "similarity", "max_sweeps", "tolerance", "seed", "threads"
        options = self.settings.given(*names)
        graphs = self.training.graphs
        return fit_paper_method(
            self.tensor, method=method, outcome=outcome, graphs=graphs, **options
        )


@dataclass(frozen=True, eq=False)
class _WholeFit:
    """A model of all the patients, as Table S3 has it."""

    memberships: np.ndarray
    projections: np.ndarray
    structure: dict[str, float]

    @classmethod
    def of(cls, whole: _Prepared, method: str, outcome: np.ndarray | None = None) -> "_WholeFit":
        fit, settings = whole.fit(method, outcome), whole.settings
        projections = project(whole.tensor, fit.code_factors, threads=settings.threads)
        structure = _structure(whole.tensor, fit, fit.memberships, settings)
        return cls(fit.memberships, projections, structure)


def _test_fold(
    cohort: Cohort, whole: _Prepared, shared: dict[str, _WholeFit], embed: Embedder, fold: int
) -> dict[tuple[str, str], Predictions]:
    settings, (trained, tested) = whole.settings, cohort.split_masks(fold)
    known = np.where(trained, cohort.outcome, np.nan)
    found = {}
    for method in PAPER_METHODS:
        model = shared.get(method) or _WholeFit.of(whole, method, known)
        # The fitted rows of training patients hold their labels, which no tested row can. So
        # under both protocols the risk model learns from their projections.
        found[TABLE_S3, method] = _predict(
            model.projections, known, model.memberships[tested], model.structure, settings
        )
    train, test = cohort.split(fold)
    own = _Prepared.of(train, settings, embed)
    unseen = own.training.design.tensor(test.events)
    for method in PAPER_METHODS:
        fit = own.fit(method, train.outcome)
        old, new = (
            project(tensor, fit.code_factors, threads=settings.threads)
            for tensor in (own.tensor, unseen)
        )
        structure = _structure(unseen, fit, new, settings)
        found[HELD_OUT, method] = _predict(old, train.outcome, new, structure, settings)
    for name in cohort.covariates:
        alone = (replace(part, covariates=(name,)) for part in (train, test))
        found[CLINICAL, name] = from_covariates(*alone)
    return found


def _predict(
    member: np.ndarray,
    outcome: np.ndarray,
    tested: np.ndarray,
    structure: dict[str, float],
    settings: FitSettings,
) -> Predictions:
    """Risks for the `tested` memberships. The model and its threshold see `outcome` only."""
    weights = case_control_weights(outcome, settings.seed)
    rows = np.flatnonzero(weights)
    coefficients, intercept = linear_scores(member[rows], outcome[rows], weights[rows])
    threshold = best_threshold(expit(member[rows] @ coefficients + intercept), outcome[rows])
    risk = expit(tested @ coefficients + intercept)
    return Predictions(risk, risk >= threshold, structure)


def _structure(
    tensor: GroupedTensor, fit: Factorization, member: np.ndarray, settings: FitSettings
) -> dict[str, float]:
    codes = fit.code_factors
    return {
        "rmse": metrics.rmse(tensor, codes, member, settings.threads),
        "explained_variance": metrics.explained_variance(tensor, codes, member, settings.threads),
        "sparsity": metrics.sparsity(codes),
        "gini": metrics.gini(codes),
        "overlap": metrics.overlap(codes),
    }


def _summary(
    key: tuple[str, str], folds: list[Predictions], tested: pd.DataFrame, seed: int
) -> dict[str, str | float]:
    outcome, person = tested["outcome"].to_numpy(float), tested["person_id"].to_numpy()
    scored = score_folds(folds, outcome, person, seed).set_index("metric")
    return {
        "protocol": key[0],
        "model": key[1],
        **dict(zip(("auc", "auc_low", "auc_high"), scored.loc["auroc"], strict=True)),
        **scored["value"][["sensitivity", "specificity", *folds[0].structure]],
    }
