"""Held-out performance: cross-validation by person, or a frozen model on other patients."""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from phenoloom.data.cohort import Cohort
from phenoloom.data.features import locate
from phenoloom.evaluation.baselines import Predictions, from_all_codes, from_covariates, from_model
from phenoloom.evaluation.metrics import curves, resamples_for, score
from phenoloom.evaluation.performance import Performance
from phenoloom.phenotypes.design import default_min_patients, people_with, presence
from phenoloom.phenotypes.fitting import Embedder, fit_model
from phenoloom.phenotypes.model import PhenotypeModel
from phenoloom.phenotypes.sampling import person_numbers
from phenoloom.phenotypes.settings import FitSettings
from phenoloom.runtime.errors import InputError
from phenoloom.runtime.progress import stage
from phenoloom.runtime.threads import worker_pool

# Up to this many events, folds run side by side. Past it they take turns, which bounds memory.
SIDE_BY_SIDE = 3_000_000
# The predictions of each model for one fold, from its training and test samples and the threads.
FoldJob = Callable[[Cohort, Cohort, int | None], dict[str, Predictions]]


def cross_validate(cohort: Cohort, settings: FitSettings, embed: Embedder) -> Performance:
    """Each fold's vocabulary, rank, similarity, phenotypes and calibration are its own."""

    def predict(train: Cohort, test: Cohort, threads: int | None) -> dict[str, Predictions]:
        try:
            model = fit_model(train, replace(settings, threads=threads), embed, describe=False)
        except InputError as error:
            raise InputError(f"In the training part of a fold: {error}") from None
        own = from_model(model, test, threads)
        rivals = _baselines(model, train, test, settings.min_patients, settings.seed, threads)
        return {"phenotypes": own} | ({"plain CP": own} if settings.method == "cp" else {}) | rivals

    facts = {"protocol": "cross-validation", "method": settings.method}
    saved = {name: value for name, value in asdict(settings).items() if name != "threads"}
    return _evaluate(cohort, predict, facts, saved, settings.threads)


def evaluate_frozen(
    cohort: Cohort, model: PhenotypeModel, seed: int = 0, threads: int | None = None
) -> Performance:
    """The model as it is, beside baselines that are cross-validated on these patients."""

    def predict(train: Cohort, test: Cohort, threads: int | None) -> dict[str, Predictions]:
        own = from_model(model, test, threads)
        return {"phenotypes": own} | _baselines(model, train, test, None, seed, threads, True)

    facts = {
        "protocol": "frozen model",
        "method": model.method,
        "coverage": coverage(model, cohort),
        "same_as_training": _was_fitted_on(model, cohort),
        "people_in_training_and_test": None,  # A model keeps no ids, so this cannot be counted.
    }
    return _evaluate(cohort, predict, facts, model.settings | {"seed": seed}, threads)


def coverage(model: PhenotypeModel, cohort: Cohort) -> dict[str, float]:
    """Shares: of the events in the model's modes that it knows, of its phenotypes' codes that
    occur, and of the samples that have any of those codes.
    """
    events = cohort.events
    counts = np.bincount(events.feature, minlength=len(events.features))
    in_modes = counts[events.features["modality"].isin(model.modes)].sum()
    known = counts[locate(events.features, model.features) >= 0].sum()
    held = presence(events, model.phenotypes.drop_duplicates(["modality", "code"]))
    return {
        "events": float(known / max(in_modes, 1)),
        "model_codes": float((held.count_nonzero(axis=0) > 0).mean()),
        "patients": float((np.diff(held.indptr) > 0).mean()),
    }


def _was_fitted_on(model: PhenotypeModel, cohort: Cohort) -> bool:
    """Whether every code has just as many patients here as it had in training."""
    counts = people_with(presence(cohort.events, model.features), person_numbers(cohort))
    return np.array_equal(counts, model.features["patients"])


def _baselines(
    model: PhenotypeModel,
    train: Cohort,
    test: Cohort,
    min_patients: int | None,
    seed: int,
    threads: int | None,
    frozen: bool = False,
) -> dict[str, Predictions]:
    least = min_patients or default_min_patients(train.samples["person_id"].nunique())
    found = {}
    if frozen or model.method != "cp":
        same = {name: model.settings[name] for name in ("rank", "modes", "window", "cap")}
        plain = FitSettings(method="cp", min_patients=least, seed=seed, threads=threads, **same)
        try:
            fitted = fit_model(train, plain, lambda *_: None, describe=False)
            found["plain CP"] = from_model(fitted, test, threads)
        except InputError:
            pass  # These patients have too few pairs of codes for it; the facts say so.
    found["logistic regression"] = from_all_codes(train, test, least, seed)
    if train.covariates:
        found["covariates alone"] = from_covariates(train, test)
    return found


def _evaluate(
    cohort: Cohort,
    predict: FoldJob,
    facts: dict[str, Any],
    settings: dict[str, Any],
    threads: int | None,
) -> Performance:
    _check(cohort)
    side_by_side = len(cohort.events) <= SIDE_BY_SIDE and len(cohort.folds) > 1

    def run(fold: int) -> tuple[pd.DataFrame, dict[str, Predictions], int]:
        train, test = cohort.split(fold)
        shared = test.samples["person_id"].isin(train.samples["person_id"]).sum()
        return test.samples, predict(train, test, 1 if side_by_side else threads), int(shared)

    results = []
    with (
        stage(f"Testing on {len(cohort.folds)} held-out folds", len(cohort.folds)) as advance,
        worker_pool(threads if side_by_side else 1) as pool,
    ):
        for result in pool.stream(run, cohort.folds):
            results.append(result)
            advance(1)
        tables, folds, shared = zip(*results, strict=True)
        samples = pd.concat(tables)
        outcome, person = samples["outcome"].to_numpy(float), pd.factorize(samples["person_id"])[0]
        names = [name for name in folds[0] if all(name in fold for fold in folds)]
        scored = pool.map(
            lambda name: _scored(name, [f[name] for f in folds], outcome, person, settings["seed"]),
            names,
        )
    people = int(person.max()) + 1
    counted = {
        "folds": len(folds),
        "samples": len(samples),
        "people": people,
        "cases": int(outcome.sum()),
        "outcome_rate": float(outcome.mean()),
        "people_in_training_and_test": sum(shared),
        "bootstrap_resamples": resamples_for(people),
        "covariates": list(cohort.covariates),
        "left_out": [] if "plain CP" in names else ["plain CP"],
    }
    metrics, drawn = (pd.concat(part, ignore_index=True) for part in zip(*scored, strict=True))
    return Performance(metrics, drawn, counted | facts, settings)


def _check(cohort: Cohort) -> None:
    if not cohort.folds:
        raise InputError("An evaluation needs outcomes. Give --labels or --outcome.")
    tested = cohort.outcome[cohort.samples["fold"].isin(cohort.folds) & cohort.labelled]
    if tested.min() == tested.max():
        raise InputError(
            f"Every tested outcome is {tested[0]:g}, so risks cannot be judged. "
            "Put patients with and without the outcome in the test folds."
        )


def score_folds(
    folds: list[Predictions], outcome: np.ndarray, person: np.ndarray, seed: int
) -> pd.DataFrame:
    """`score` over one model's folds, followed by the means of their structure metrics."""
    risk = np.concatenate([fold.risk for fold in folds])
    flagged = np.concatenate([fold.flagged for fold in folds])
    number = np.repeat(np.arange(len(folds)), [len(fold.risk) for fold in folds])
    metrics = score(outcome, risk, person, flagged, seed, number)
    for metric, value in pd.DataFrame([fold.structure for fold in folds]).mean().items():
        metrics.loc[len(metrics)] = metric, value, np.nan, np.nan
    return metrics


def _scored(
    name: str, folds: list[Predictions], outcome: np.ndarray, person: np.ndarray, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One model's metrics and curves, over the pooled predictions of all folds."""
    metrics = score_folds(folds, outcome, person, seed)
    drawn = curves(outcome, np.concatenate([fold.risk for fold in folds]), person)
    for table in (metrics, drawn):
        table.insert(0, "model", name)
    return metrics, drawn
