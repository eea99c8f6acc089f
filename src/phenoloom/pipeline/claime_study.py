"""Reproducing Figure 2 of the CLAIME paper."""

from collections.abc import Sequence

import pandas as pd

from phenoloom.data.atomic import StrPath, check_folder_destination
from phenoloom.data.spreadsheet import write_csv
from phenoloom.data.storage import result_folder
from phenoloom.embeddings.methods import find_method
from phenoloom.evaluation.claime_study import (
    PAPER_METHODS,
    Scenario,
    figure_scenarios,
    simulation_errors,
)
from phenoloom.runtime.errors import InputError

_KIND = "claime-study"


def reproduce_claime(
    out: StrPath | None = None,
    *,
    repetitions: int = 3,
    methods: Sequence[str] | str | None = None,
    scale: float = 1.0,
    seed: int = 0,
    threads: int | None = None,
) -> pd.DataFrame:
    """Err in each panel, repetition and method; with `out`, also errors.csv and figure2.png.

    The paper has 100 `repetitions` of its six `methods`. `scale` multiplies the patients.
    """
    names = methods.split(",") if isinstance(methods, str) else methods or PAPER_METHODS
    methods = list(dict.fromkeys(name.strip() for name in names))
    for method in methods:
        find_method(method)
    if repetitions < 1:
        raise InputError(f"--repetitions is {repetitions}. Give 1 or more.")
    if not 0.001 <= scale <= 100:
        raise InputError(f"--scale is {scale}. Give a number from 0.001 to 100; the paper has 1.")
    if out is not None:
        check_folder_destination(out, _KIND)
    points = figure_scenarios(scale)
    distinct = points[list(Scenario._fields)].drop_duplicates()
    scenarios = [Scenario(*row) for row in distinct.itertuples(index=False)]
    errors = points.merge(simulation_errors(scenarios, methods, repetitions, seed, threads))
    if out is not None:
        from phenoloom.reporting.claime_figure import claime_figure

        settings = {"repetitions": repetitions, "methods": methods, "scale": scale, "seed": seed}
        with result_folder(out, _KIND, settings) as folder:
            write_csv(errors, folder / "errors.csv")
            claime_figure(errors).savefig(folder / "figure2.png", dpi=150)
    return errors
