"""A phenotype model as it may leave its site: an ordinary saved model, with small cells gone."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from phenoloom.data.atomic import StrPath, atomic_folder
from phenoloom.data.sealing import seal
from phenoloom.federation.site import rounded_down, rounded_total
from phenoloom.federation.statement import model_statement
from phenoloom.phenotypes.model import PhenotypeModel
from phenoloom.phenotypes.summary import OUTCOME_COLUMNS
from phenoloom.runtime.errors import InputError

# Other entries stay behind: a sentence about the cohort can hold a date or a file's name.
_SETTINGS = ("method", "rank", "modes", "min_patients", "window", "cap", "rollups", "seed", "timed")
_FACTS = ("intercept", "overlap", "gini", "sparsity", "rank_chosen")
_TOTALS = ("people", "samples", "labelled", "cases")
_Z_95 = 1.96
_CENTRE_STEP = 0.25  # In units of the covariate's scale.


@dataclass(frozen=True, eq=False)
class SharedModel:
    model: PhenotypeModel
    statement: str

    def save(self, path: StrPath) -> None:
        with atomic_folder(path, "phenotypes") as folder:
            self.model.save(folder)
            seal(folder, self.statement)


def share_model(model: PhenotypeModel, min_cell: int, site: str | None) -> SharedModel:
    rare = model.features[model.features["patients"] < min_cell]
    small = model.summary["phenotype"][~(model.summary["patients"] >= min_cell)]
    if min_cell == 1:
        small = small[:0]
    shared = _without(model, rare, small)
    _check_enough(shared, min_cell)
    tables = {
        name: table.assign(patients=rounded_down(table["patients"], min_cell))
        for name in ("phenotypes", "background", "features")
        for table in [getattr(shared, name)]
    }
    facts = _facts(model.facts, min_cell)
    covariates, shift = _recentred(model.covariates)
    if model.supervised:
        facts["intercept"] += shift
    settings = dict.fromkeys(model.settings) | {name: model.settings[name] for name in _SETTINGS}
    settings["min_patients"] = max(model.settings["min_patients"], min_cell)
    shared = replace(
        shared,
        summary=_summary(shared.summary, facts["people"], min_cell),
        covariates=covariates,
        history=model.history[:0],
        settings=settings | {"min_cell": min_cell, "site": site},
        facts=facts,
        **tables,
    )
    weight = model.phenotypes["weight"] ** 2
    lost = 1 - (shared.phenotypes["weight"] ** 2).sum() / weight.sum()
    statement = model_statement(site, min_cell, shared, len(rare), len(small), lost)
    return SharedModel(shared, statement)


def _without(model: PhenotypeModel, rare: pd.DataFrame, small: pd.Series) -> PhenotypeModel:
    """Without the rare codes, and with the phenotypes of few members emptied.

    The codes of such a phenotype come close to being its members' records.
    """
    trimmed = model.without(rare)
    sizes = [each.phenotypes.groupby("phenotype").size() for each in (model, trimmed)]
    whole = model.summary["phenotype"].map(sizes[0].sub(sizes[1], fill_value=0)) == 0
    summary = trimmed.summary.assign(
        title=model.summary["title"].where(whole, trimmed.summary["title"])
    )
    gone = summary["phenotype"].isin(small)
    summary.loc[gone, ["patients", "prevalence", "stability", *OUTCOME_COLUMNS]] = np.nan
    summary.loc[gone, ["title", "selected", "lambda", "threshold"]] = "Withheld", False, 0.0, 1.0
    summary.loc[gone, "coefficient"] *= 0
    phenotypes = trimmed.phenotypes[~trimmed.phenotypes["phenotype"].isin(small)]
    return replace(trimmed, summary=summary, phenotypes=phenotypes.reset_index(drop=True))


def _check_enough(model: PhenotypeModel, min_cell: int) -> None:
    if model.phenotypes.empty or not set(model.modes) <= set(model.features["modality"]):
        raise InputError(
            f"Too little of this model rests on {min_cell} patients or more to be shared at this "
            "--min-cell. Fit it on more patients, or with a lower --rank."
        )
    cases, labelled = model.facts["cases"], model.facts["labelled"]
    if model.supervised and min(cases, labelled - cases) < min_cell:
        raise InputError(
            f"This model's risks rest on fewer than {min_cell} patients with, or without, the "
            "outcome. Fit it without --labels to share its phenotypes alone."
        )


def _facts(facts: dict[str, Any], min_cell: int) -> dict[str, Any]:
    shared = dict.fromkeys(facts) | {name: facts[name] for name in _FACTS}
    for name in _TOTALS:
        shared[name] = facts[name] and rounded_total(facts[name], min_cell)
    if (threshold := facts["risk_threshold"]) is not None:
        shared["risk_threshold"] = _two_digits(threshold)  # Unrounded, it is one patient's risk.
    return shared


def _summary(summary: pd.DataFrame, people: int, min_cell: int) -> pd.DataFrame:
    if min_cell == 1:
        return summary
    # The interval's width gives the sum of 1 / patients over the four cells of members by
    # outcome. If that is at most 1 / min_cell, no cell is small.
    reciprocals = (np.log(summary["odds_high"] / summary["odds_ratio"]) / _Z_95) ** 2
    outcome = summary[OUTCOME_COLUMNS].map(_two_digits)
    outcome["cases"] = rounded_down(summary["cases"], min_cell)
    outcome[~(reciprocals <= 1 / min_cell)] = np.nan
    patients = rounded_down(summary["patients"], min_cell)
    prevalence = (patients / people).clip(upper=1).map(_two_digits)
    return summary.assign(patients=patients, prevalence=prevalence, **outcome)


def _recentred(covariates: pd.DataFrame) -> tuple[pd.DataFrame, float]:
    """Coarse centres, and the change of intercept that keeps the risks as they were.

    The mean of a yes/no covariate is a count of patients over their total.
    """
    step = _CENTRE_STEP * covariates["scale"]
    centre = (covariates["centre"] / step).round() * step
    shift = covariates["coefficient"] * (centre - covariates["centre"]) / covariates["scale"]
    missing = covariates["missing_coefficient"] - shift
    return covariates.assign(centre=centre, missing_coefficient=missing), float(shift.sum())


def _two_digits(value: float) -> float:
    return float(f"{value:.2g}")
