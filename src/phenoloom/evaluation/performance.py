"""Performance: how a model predicts for patients it has not seen, beside the baselines."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from phenoloom.data.atomic import StrPath
from phenoloom.data.display import Displayed
from phenoloom.data.storage import open_result, save_result


@dataclass(frozen=True, eq=False, repr=False)
class Performance(Displayed):
    metrics: pd.DataFrame  # model, metric, value, low, high; the model asked for comes first.
    curves: pd.DataFrame  # model, curve, x, y
    facts: dict[str, Any]
    settings: dict[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        return self.table().to_string()

    def value(self, metric: str = "auroc", model: str = "phenotypes") -> float:
        return float(self.metrics.set_index(["model", "metric"])["value"][model, metric])

    def table(self) -> pd.DataFrame:
        """Text to read: a row a metric and a column a model, with 95% intervals in brackets."""
        cells: dict[str, dict[str, str]] = {}
        for row in self.metrics.dropna(subset="value").itertuples():
            interval = "" if pd.isna(row.low) else f" ({row.low:.3f} to {row.high:.3f})"
            cells.setdefault(row.model, {})[row.metric] = f"{row.value:.3f}{interval}"
        return pd.DataFrame(cells).fillna("")

    def save(self, path: StrPath) -> None:
        tables = {"metrics": self.metrics, "curves": self.curves}
        save_result(path, "evaluation", tables, self.settings, facts=self.facts)

    @classmethod
    def load(cls, path: StrPath) -> "Performance":
        saved = open_result(path, "evaluation")
        if not isinstance(facts := saved.manifest.get("facts"), dict):
            raise saved.damaged("manifest.json lacks its facts")
        metrics = saved.frame("metrics", ["model", "metric", "value", "low", "high"])
        curves = saved.frame("curves", ["model", "curve", "x", "y"])
        return cls(metrics, curves, facts, saved.settings)
