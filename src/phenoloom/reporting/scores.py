"""Held-out performance as a report may show it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from phenoloom.evaluation.performance import Performance
from phenoloom.evaluation.profile import MIN_CELL, Profile
from phenoloom.reporting.disclosure import WITHHELD, Disclosure

_FEWEST_POINTS = 4  # With fewer, a curve hugs the diagonal however good the model is.
MODELS = {
    "phenotypes": "These phenotypes",
    "plain CP": "Plain factorization",
    "logistic regression": "Regression on all codes",
    "covariates alone": "Covariates alone",
}
# The title of each metric, and how to read it.
METRICS = {
    "auroc": ("AUROC", "0.5 is chance, 1 is perfect"),
    "auprc": ("Area under precision-recall", "chance is the outcome rate"),
    "sensitivity": ("Sensitivity", "at a threshold set on training data"),
    "specificity": ("Specificity", "at the same threshold"),
    "brier": ("Brier score", "lower is better"),
    "calibration_slope": ("Calibration slope", "1 is ideal"),
    "calibration_in_the_large": ("Mean risk minus outcome rate", "0 is ideal"),
    "overlap": ("Overlap of phenotypes", "lower is more distinct"),
    "explained_variance": ("Variance explained", "in held-out records"),
}


@dataclass(frozen=True)
class Scores:
    models: list[str]
    rows: list[tuple[str, str, list[tuple[str, str]]]]  # Title, hint; value and interval by model.
    curves: pd.DataFrame  # model, curve, x, y
    metrics: pd.DataFrame  # value, low, high by (metric, model).
    rate: float


def shown_scores(
    performance: Performance, profile: Profile, disclosure: Disclosure
) -> Scores | None:
    """None where so few had the outcome, or lacked it, that any score would count them."""
    facts = performance.facts
    cases, others = facts["cases"], facts["samples"] - facts["cases"]
    # A person with several samples is still one patient.
    each = max(
        facts["samples"] / facts["people"], cases / profile.facts.get("case_patients", cases)
    )
    least = disclosure.min_cell * each
    if min(cases, others) < least:
        return None
    metrics = performance.metrics.dropna(subset="value").set_index(["metric", "model"])
    models = performance.metrics["model"].unique().tolist()
    classes = {"sensitivity": cases, "specificity": others}

    def cell(metric: str, model: str) -> tuple[str, str]:
        if (metric, model) not in metrics.index:
            return "", ""
        value, low, high = metrics.loc[(metric, model), ["value", "low", "high"]]
        if 0 < round(min(value, 1 - value) * classes.get(metric, 0)) < least:
            return WITHHELD, ""
        digits = 2 if metric in (*classes, "calibration_slope") else 3
        interval = "" if pd.isna(low) else f"{low:z.{digits}f} to {high:z.{digits}f}"
        return f"{value:z.{digits}f}", interval

    rows = [
        (*wording, [cell(metric, model) for model in models])
        for metric, wording in METRICS.items()
        if metric in metrics.index
    ]
    saved = performance.curves
    if disclosure.min_cell > MIN_CELL:
        # A calibration bin holds MIN_CELL of each class, and at least a tenth of all samples.
        fewest = np.minimum(saved["y"], 1 - saved["y"]) * facts["samples"] / 10
        saved = saved[(saved["curve"] != "calibration") | (fewest >= least)]
    curves = [
        _coarse_curves(drawn, cases, others, least).assign(model=model)
        for model, drawn in saved.groupby("model", sort=False)
    ]
    shown = pd.concat(curves)
    if (shown["model"][shown["curve"] == "roc"].value_counts() < _FEWEST_POINTS).any():
        shown = shown[shown["curve"] == "calibration"]
    names = [MODELS.get(model, model) for model in models]
    return Scores(names, rows, shown, metrics, facts["outcome_rate"])


def _coarse_curves(drawn: pd.DataFrame, cases: int, others: int, least: float) -> pd.DataFrame:
    """A model's curves, in steps that each add none or `least` patients of either class.

    ROC and precision-recall use the same thresholds, or their points could be subtracted.
    """
    roc, recall = (drawn[drawn["curve"] == name] for name in ("roc", "precision_recall"))
    found = np.concatenate([roc["y"], recall["x"]]) * cases
    alarms = np.concatenate([roc["x"] * others, recall["x"] * cases * (1 / recall["y"] - 1)])
    steps = [(0, 0)]
    for point in sorted(zip(found.round().tolist(), alarms.round().tolist(), strict=True), key=sum):
        gaps = (*np.subtract(point, steps[-1]), cases - point[0], others - point[1])
        if point != steps[-1] and all(gap == 0 or gap >= least for gap in gaps):
            steps.append(point)
    found, alarms = np.array(list(dict.fromkeys([*steps, (cases, others)])), float).T
    hit = found > 0
    bins = drawn[drawn["curve"] == "calibration"]
    parts = {
        "roc": (alarms / others, found / cases),
        "precision_recall": (found[hit] / cases, found[hit] / (found + alarms)[hit]),
        "calibration": (bins["x"], bins["y"]),
    }
    return pd.concat(pd.DataFrame({"curve": n, "x": x, "y": y}) for n, (x, y) in parts.items())
