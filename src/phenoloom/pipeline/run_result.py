"""Run: the results of a whole job, and the folder that holds them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from phenoloom.data.atomic import StrPath
from phenoloom.data.embedding import Embedding
from phenoloom.data.storage import open_result, result_folder, write_json
from phenoloom.evaluation.performance import Performance
from phenoloom.evaluation.profile import Profile
from phenoloom.evaluation.recovery import RECOGNISABLE
from phenoloom.phenotypes.model import PhenotypeModel
from phenoloom.runtime.progress import stage

REPORT = "report.html"
# Each part's attribute, and its folder and type.
_PARTS: dict[str, tuple[str, Any]] = {
    "profile": ("profile", Profile),
    "embedding": ("embedding", Embedding),
    "model": ("phenotypes", PhenotypeModel),
    "performance": ("evaluation", Performance),
}


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    profile: Profile
    embedding: Embedding | None = None
    model: PhenotypeModel | None = None
    performance: Performance | None = None  # With an outcome only.
    report: Path | None = None  # Once it is saved.

    def __repr__(self) -> str:
        return f"Run({', '.join(self._parts())}; report={self.report})"

    @property
    def metrics(self) -> dict[str, Any]:
        """What `metrics.json` holds."""
        facts, metrics = self.profile.facts, {}
        metrics["data"] = {name: facts[name] for name in ("patients", "events")}
        if (embedding := self.embedding) is not None:
            metrics["embedding"] = {
                "method": embedding.settings["method"],
                "dim": embedding.dim,
                "features": len(embedding.features),
                "known_pairs": _by("relation", self.profile.known_pairs),
            }
        if (model := self.model) is not None:
            metrics["phenotypes"] = {
                "method": model.settings["method"],
                "rank": model.rank,
                "modes": list(model.modes),
                **{name: model.facts[name] for name in ("overlap", "sparsity", "gini")},
            }
        if (performance := self.performance) is not None:
            models = performance.metrics.groupby("model", sort=False)
            metrics["prediction"] = {
                "auroc": performance.value("auroc"),
                "auprc": performance.value("auprc"),
                "folds": performance.facts["folds"],
                "people_in_training_and_test": performance.facts["people_in_training_and_test"],
                "models": {
                    name: _by("metric", rows.drop(columns="model")) for name, rows in models
                },
            }
        if len(recovery := self.profile.recovery):
            metrics["planted_phenotypes"] = {
                "planted": len(recovery),
                "recognisable": int((recovery["cosine"] >= RECOGNISABLE).sum()),
                "matches": _by("planted", recovery),
            }
        return metrics

    def save(self, path: StrPath) -> "Run":
        """Write the report, the metrics and every part; the result knows its report's path."""
        from phenoloom.reporting.report import render_report

        with stage("Writing the report"):
            page = render_report(**self._parts())
            with result_folder(path, "run", self.profile.settings) as folder:
                for name, part in self._parts().items():
                    part.save(folder / _PARTS[name][0])
                write_json(folder / "metrics.json", self.metrics)
                (folder / REPORT).write_text(page, encoding="utf-8")
        return replace(self, report=Path(path).resolve() / REPORT)

    @classmethod
    def load(cls, path: StrPath) -> "Run":
        saved = open_result(path, "run")
        parts = {
            name: kind.load(saved.folder / folder)
            for name, (folder, kind) in _PARTS.items()
            if name == "profile" or folder in saved.manifest["files"]
        }
        return cls(**parts, report=saved.folder.resolve() / REPORT)

    def _parts(self) -> dict[str, Any]:
        return {name: part for name in _PARTS if (part := getattr(self, name)) is not None}


def _by(key: str, table: pd.DataFrame) -> dict[str, dict[str, Any]]:
    return table.set_index(key).to_dict("index")
