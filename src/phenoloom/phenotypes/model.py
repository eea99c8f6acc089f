"""PhenotypeModel: frozen phenotypes of any method, which score new patients."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import expit

from phenoloom.data.atomic import StrPath
from phenoloom.data.cohort import Labels
from phenoloom.data.display import Displayed
from phenoloom.data.events import Events
from phenoloom.data.features import locate
from phenoloom.data.storage import SavedResult, open_result, save_result
from phenoloom.phenotypes.covariates import TRANSFORMS
from phenoloom.phenotypes.design import Design, presence
from phenoloom.phenotypes.factors import column_lengths, cp_tensor, unit_columns
from phenoloom.phenotypes.least_squares import project
from phenoloom.phenotypes.metrics import explained_variance, overlap_matrix
from phenoloom.phenotypes.points import memberships
from phenoloom.phenotypes.records import Records, covariate_values, events_for, patient_index
from phenoloom.phenotypes.risk import covariate_terms
from phenoloom.phenotypes.summary import OUTCOME_COLUMNS, titles
from phenoloom.runtime.errors import InputError

_CODE = {"modality": "str", "code": "str", "name": "str"}
_NUMBERS = ["lambda", "patients", "prevalence", *OUTCOME_COLUMNS, "stability"]
# The saved tables, and the columns that each must have.
COLUMNS: dict[str, dict[str, Any]] = {
    "phenotypes": {"phenotype": int, **_CODE, "weight": float, "points": float, "patients": int},
    "background": {**_CODE, "weight": float, "patients": int},
    "features": {**_CODE, "patients": int},
    "summary": {"phenotype": int, "title": "str"}
    | dict.fromkeys(_NUMBERS, float)
    | {"selected": bool, "coefficient": float, "threshold": float},
    "covariates": {"covariate": "str", "transform": "str"}
    | dict.fromkeys(["centre", "scale", "coefficient", "missing_coefficient"], float),
    "history": {},
}
Covariates: TypeAlias = pd.DataFrame | Labels | None


@dataclass(frozen=True, eq=False, repr=False)
class PhenotypeModel(Displayed):
    """Plain tables with no patient's row. Phenotypes are numbered from 1.

    log-odds = facts["intercept"] + memberships @ summary["coefficient"] + the covariates' terms.
    The paper's methods have unbounded memberships m, which enter as log(1 + m).
    """

    phenotypes: pd.DataFrame
    background: pd.DataFrame
    features: pd.DataFrame
    summary: pd.DataFrame
    covariates: pd.DataFrame
    history: pd.DataFrame
    settings: dict[str, Any]
    facts: dict[str, Any]

    def __repr__(self) -> str:
        modes = " x ".join(self.modes)
        return f"PhenotypeModel({self.rank} phenotypes of {modes}, method {self.method})"

    @property
    def rank(self) -> int:
        return len(self.summary)

    @property
    def method(self) -> str:
        return self.settings["method"]

    @property
    def modes(self) -> tuple[str, ...]:
        return tuple(self.settings["modes"])

    @property
    def supervised(self) -> bool:
        """Whether it was fitted with an outcome, and so gives risks."""
        return self.facts["intercept"] is not None

    @property
    def design(self) -> Design:
        window, least, cap = (self.settings[name] for name in ("window", "min_patients", "cap"))
        return Design(self.features, self.modes, window, least, cap)

    @property
    def overlap(self) -> pd.DataFrame:
        """The cosine between each two phenotypes, averaged over the modes."""
        numbers = self.summary["phenotype"].to_numpy()
        return pd.DataFrame(overlap_matrix(self.code_factors()), index=numbers, columns=numbers)

    def code_factors(self, background: bool = False) -> list[np.ndarray]:
        """(codes, R) for each mode, with the background as a last column if asked for and there."""
        weights = self._matrix("weight")
        if background and len(self.background):
            weights = np.pad(weights, ((0, 0), (0, 1)))
            weights[locate(self.background, self.features), -1] = self.background["weight"]
        return self.design.split(weights)

    def transform(self, records: Records, *, threads: int | None = None) -> pd.DataFrame:
        """One row a patient, or a sample of a cohort, and one membership column a phenotype."""
        events = self._events(records)
        if self.method == "auto":
            member = memberships(presence(events, self.features), self._matrix("points"))
        else:
            member = project(self.design.tensor(events), self.code_factors(), threads=threads)
        columns = [f"phenotype_{number}" for number in self.summary["phenotype"]]
        return pd.DataFrame(member, index=patient_index(records), columns=columns, copy=False)

    def explain(
        self, records: Records, covariates: Covariates = None, *, threads: int | None = None
    ) -> pd.DataFrame:
        """What the baseline, each phenotype and each covariate add to a patient's log-odds.

        `covariates` is a table with patient_id, for records that are not a cohort with its own.
        """
        values = self._covariate_values(records, covariates)
        member = self._evidence(self.transform(records, threads=threads))
        parts = member * self.summary["coefficient"].to_numpy()
        terms = covariate_terms(self.covariates, values)
        parts.insert(0, "baseline", self.facts["intercept"])
        for name, term in zip(values.columns, terms.T, strict=True):
            parts[f"covariate_{name}"] = term
        return parts

    def predict_proba(
        self, records: Records, covariates: Covariates = None, *, threads: int | None = None
    ) -> pd.Series:
        """Each patient's calibrated risk of the outcome."""
        values = self._covariate_values(records, covariates)
        return self._risk(self.transform(records, threads=threads), values)

    def score(
        self, records: Records, covariates: Covariates = None, *, threads: int | None = None
    ) -> pd.DataFrame:
        """`risk`, which is blank if the model has no outcome, beside the memberships."""
        values = self._covariate_values(records, covariates) if self.supervised else None
        table = self.transform(records, threads=threads)
        table.insert(0, "risk", np.nan if values is None else self._risk(table, values).to_numpy())
        return table

    def explained_variance(
        self, records: Records, *, background: bool = True, threads: int | None = None
    ) -> float:
        """The share of these patients' tensor that its best non-negative projection explains."""
        tensor = self.design.tensor(self._events(records))
        return explained_variance(tensor, self.code_factors(background), threads=threads)

    def to_tensorly(self, records: Records, *, threads: int | None = None) -> Any:
        """These patients' tensor in tensorly's CP form; a background is the last component."""
        factors = self.code_factors(background=True)
        member = project(self.design.tensor(self._events(records)), factors, threads=threads)
        return cp_tensor(column_lengths(member), [unit_columns(member), *factors])

    def rename(self, new_titles: Mapping[int, str]) -> "PhenotypeModel":
        """A copy with other titles for the given phenotype numbers."""
        numbers = self.summary["phenotype"]
        if unknown := set(new_titles) - set(numbers):
            raise InputError(f"There is no phenotype {unknown.pop()!r}. Give 1 to {self.rank}.")
        title = numbers.map(dict(new_titles)).astype("str").fillna(self.summary["title"])
        return replace(self, summary=self.summary.assign(title=title))

    def without(self, features: pd.DataFrame) -> "PhenotypeModel":
        """A copy with no trace of the given (modality, code) rows, and so with new titles."""
        kept = {
            name: table[locate(table, features) < 0].reset_index(drop=True)
            for name in ("phenotypes", "background", "features")
            for table in [getattr(self, name)]
        }
        title = titles(kept["phenotypes"]).reindex(self.summary["phenotype"], fill_value="Unused")
        return replace(self, summary=self.summary.assign(title=title.array), **kept)

    def save(self, path: StrPath) -> None:
        tables = {name: getattr(self, name) for name in COLUMNS}
        save_result(path, "phenotypes", tables, self.settings, facts=self.facts)

    @classmethod
    def load(cls, path: StrPath) -> "PhenotypeModel":
        saved = open_result(path, "phenotypes")
        tables = {name: saved.frame(name, list(columns)) for name, columns in COLUMNS.items()}
        model = cls(**tables, settings=saved.settings, facts=saved.manifest.get("facts", {}))
        _check_saved(model, saved)
        return model

    def _matrix(self, column: str) -> np.ndarray:
        """(features, R): a column of `phenotypes`, and zeros."""
        matrix = np.zeros((len(self.features), self.rank), np.float32)
        cells = locate(self.phenotypes, self.features), self.phenotypes["phenotype"].to_numpy() - 1
        matrix[cells] = self.phenotypes[column]
        return matrix

    def _events(self, records: Records) -> Events:
        return events_for(records, self.features, self.settings["rollups"])

    def _covariate_values(self, records: Records, covariates: Covariates) -> pd.DataFrame:
        if not self.supervised:
            raise InputError(
                "This model was fitted without an outcome, so it has memberships and no risks. "
                "Fit it with --labels or --outcome."
            )
        return covariate_values(records, covariates, self.covariates["covariate"].tolist())

    def _evidence(self, member: pd.DataFrame) -> pd.DataFrame:
        return member if self.method == "auto" else np.log1p(member)

    def _risk(self, member: pd.DataFrame, values: pd.DataFrame) -> pd.Series:
        evidence = self._evidence(member).to_numpy()
        log_odds = np.einsum("ir,r->i", evidence, self.summary["coefficient"].to_numpy())
        log_odds += self.facts["intercept"] + covariate_terms(self.covariates, values).sum(axis=1)
        return pd.Series(expit(log_odds), index=member.index, name="risk")


def _check_saved(model: PhenotypeModel, saved: SavedResult) -> None:
    """Refuse tables that were edited or mixed up, where they would give wrong scores."""
    needed = {"method", "modes", "window", "min_patients", "cap", "rollups"}
    if not isinstance(model.facts, dict) or "intercept" not in model.facts:
        raise saved.damaged("manifest.json lacks the model's intercept")
    if missing := sorted(needed - set(model.settings)):
        raise saved.damaged(f"manifest.json lacks the setting {missing[0]}")
    numbers, features = np.arange(1, model.rank + 1), model.features
    in_order = pd.MultiIndex.from_frame(features[["modality", "code"]])
    if not (
        np.array_equal(model.summary["phenotype"], numbers)
        and model.phenotypes["phenotype"].isin(numbers).all()
        and in_order.is_unique
        and in_order.is_monotonic_increasing
        and all((locate(t, features) >= 0).all() for t in (model.phenotypes, model.background))
        and model.covariates["transform"].isin(list(TRANSFORMS)).all()
    ):
        raise saved.damaged("its tables do not belong together")
    used = [model.phenotypes["points" if model.method == "auto" else "weight"]]
    used += [model.summary["coefficient"]] * model.supervised
    if not all(np.isfinite(pd.to_numeric(column, errors="coerce")).all() for column in used):
        raise saved.damaged("some of its weights are not numbers")
