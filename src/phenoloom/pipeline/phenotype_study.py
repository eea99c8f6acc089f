"""Repeating the comparison of four models in Kim et al. (2017)."""

import re
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import pandas as pd

from phenoloom.data.atomic import StrPath, check_folder_destination
from phenoloom.data.cohort import Labels
from phenoloom.data.spreadsheet import write_csv
from phenoloom.data.storage import result_folder
from phenoloom.evaluation.phenotype_study import compare_models
from phenoloom.pipeline.arguments import take_options
from phenoloom.pipeline.phenotyping import Phenotyper, read_cohort
from phenoloom.pipeline.reading import read_labels
from phenoloom.runtime.errors import InputError
from phenoloom.runtime.progress import tell
from phenoloom.sources.annotations import OUTCOME
from phenoloom.tables.table import open_table

_KIND = "phenotyping-study"
_PAPER_RANK, _PAPER_FOLDS = 50, 10
_CLINICAL_SCORE = re.compile(r"(apache|saps|q?sofa|oasis|lods|charlson|elixhauser)(\d|_|i|$)")


def reproduce_phenotyping(
    source: Any,
    labels: Any = None,
    *,
    out: StrPath | None = None,
    score: str | Sequence[str] | None = None,
    folds: int | None = None,
    **options: Any,
) -> pd.DataFrame:
    """The paper's four models under Table S3's protocol and the held-out one, a row for each.

    `score` names columns of the labels to compare with; by default those of the usual clinical
    scores. There are ten folds unless the labels have their own, which may be all that keeps a
    person's stays together; `folds` deals them anew. `options` are for `Phenotyper` (the rank is
    50 by default), `cohort` and `read`.
    """
    if out is not None:
        check_folder_destination(out, _KIND)
    if unused := {"method", "restarts", "resamples", "covariates"} & options.keys():
        raise InputError(f"The study has no use for --{min(unused)}. Leave it out.")
    fitting = take_options(options, asdict(Phenotyper()))
    fitting.setdefault("rank", _PAPER_RANK)
    phenotyper = Phenotyper(method="kim", **fitting)
    if labels is not None:
        labels = _labels(labels, score, folds is None, options.get("date_order"))
    elif score:
        raise InputError("--score names a column of the labels. Give --labels too.")
    options["folds"] = folds or _PAPER_FOLDS
    cohort = read_cohort(source, labels, options, phenotyper.seed, phenotyper.threads)
    tell(cohort.statement.splits)
    table = compare_models(cohort, phenotyper, phenotyper.embed_training)
    if out is not None:
        settings = {"folds": len(cohort.folds), "seed": phenotyper.seed, **fitting}
        with result_folder(out, _KIND, settings) as folder:
            write_csv(table, folder / "comparison.csv")
    return table


def _labels(source: Any, score: Any, own_folds: bool, date_order: str | None) -> Labels:
    if score is None and not isinstance(source, Labels):
        score = list(filter(_CLINICAL_SCORE.match, open_table(source, expect=OUTCOME).columns))
    labels = read_labels(source, score or (), date_order=date_order)
    if own_folds:
        return labels
    return replace(labels, table=labels.table.drop(columns="fold", errors="ignore"))
