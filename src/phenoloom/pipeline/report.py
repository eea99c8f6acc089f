"""Draw a run's report again from its saved results, with the user's own titles."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from phenoloom.data.atomic import StrPath, atomic_file, check_file_destination
from phenoloom.evaluation.profile import MIN_CELL
from phenoloom.phenotypes.model import PhenotypeModel
from phenoloom.pipeline.run_result import REPORT, Run
from phenoloom.reporting.report import render_report
from phenoloom.runtime.errors import InputError
from phenoloom.runtime.progress import stage

# The apostrophe that a download puts before a title which a spreadsheet would run.
_DEFUSED = re.compile(r"^'(?=\s*[=+\-@])")


def report(
    run: StrPath,
    *,
    titles: StrPath | pd.DataFrame | Mapping[int, str] | None = None,
    out: StrPath | None = None,
    min_cell: int = MIN_CELL,
) -> Path:
    """Write the report of a saved run, by default over its own, and return the path.

    `titles` is a table with `phenotype` and `title`, or a mapping. They are stored in the run's
    model, so every later report and table has them too.
    """
    saved = Run.load(run)
    target = Path(run) / REPORT if out is None else Path(out)
    if target.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out is {out}. Give a file name that ends in .html.")
    check_file_destination(target)
    model = saved.model
    if titles is not None:
        if model is None:
            raise InputError(f"{run} has no phenotypes to give titles to. Leave out --titles.")
        model = model.rename(titles if isinstance(titles, Mapping) else _read_titles(titles, model))
    with stage("Drawing the report"):
        page = render_report(
            saved.profile,
            embedding=saved.embedding,
            model=model,
            performance=saved.performance,
            min_cell=min_cell,
        )
    with atomic_file(target) as draft:
        draft.write_text(page, encoding="utf-8")
        if model is not None and titles is not None:
            model.save(Path(run) / "phenotypes")
    return target


def _read_titles(source: Any, model: PhenotypeModel) -> dict[int, str]:
    """A blank title leaves a phenotype's as it is."""
    from phenoloom.tables.columns import Text
    from phenoloom.tables.table import open_table

    table = open_table(source, expect=("phenotype", "title"))
    number = Text(table.require("phenotype", "number"))
    rows = table.frame({"number": number, "title": Text(table.require("title", "name"))})
    titles: dict[int, str] = {}
    for row, text, title in rows.dropna(subset="title").fillna("").itertuples():
        match = re.fullmatch(r"(?:phenotype[ _]?)?(\d{1,9})(?:\.0)?", text.lower())
        if not match or not 1 <= int(match[1]) <= model.rank:
            problem = f"but the phenotypes are numbered 1 to {model.rank}"
            raise table.fault(row, "phenotype", text, problem)
        title = _DEFUSED.sub("", title)
        if titles.setdefault(int(match[1]), title) != title:
            raise table.fault(row, "phenotype", text, "which has another title above. Keep one")
    if not titles:
        raise InputError(
            f"{table.name} holds no titles. Give one row for each phenotype to rename."
        )
    return titles
