"""Figure 2 of the CLAIME paper, from the errors of its simulation study."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_AXES = {"patients": "Patients, n", "features": "Features, d", "c": "c", "rho": r"$\rho$"}
_CASES = {"case1": "Case 1", "case2": "Case 2"}
# Okabe and Ito's colours, which readers with colour blindness can tell apart.
_COLOURS = "#0072B2", "#56B4E9", "#D55E00", "#E69F00", "#009E73", "#CC79A7", "#000000"
_GROUP_WIDTH = 0.6


def claime_figure(errors: pd.DataFrame) -> Figure:
    """A row for each case and a column for each varied quantity: boxes, joined at their means."""
    figure = Figure(figsize=(12, 7.5), layout="constrained")
    grid = figure.subplots(2, 3, sharey=True)
    for row, (setting, of_case) in zip(grid, errors.groupby("setting"), strict=True):
        panels = of_case.groupby("varied", sort=False)
        for axes, letter, (varied, panel) in zip(row, "abc", panels, strict=True):
            _draw_panel(axes, panel)
            axes.set(title=f"({letter}) {_CASES[setting]}", xlabel=_AXES[varied], ylim=(0, 3))
        row[0].set_ylabel("Err (subspace distance)")
    handles, labels = grid[0, 0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=6, frameon=False)
    repetitions = errors["repetition"].nunique()
    figure.suptitle(f"Error of the embeddings on synthetic records (repetitions: {repetitions})")
    return figure


def _draw_panel(axes: Axes, panel: pd.DataFrame) -> None:
    values = np.sort(panel["value"].unique())
    methods = panel.groupby("method", sort=False)
    width = _GROUP_WIDTH / len(methods)
    for index, ((method, rows), colour) in enumerate(zip(methods, cycle(_COLOURS))):
        samples = [group.to_numpy() for _, group in rows.groupby("value")["error"]]
        positions = np.arange(len(values)) + (index + 0.5) * width - _GROUP_WIDTH / 2
        line = {"color": colour}
        axes.boxplot(
            samples,
            positions=positions,
            widths=0.8 * width,
            manage_ticks=False,
            flierprops={"markeredgecolor": colour, "markersize": 3},
            boxprops=line,
            whiskerprops=line,
            capprops=line,
            medianprops=line,
        )
        style = "--" if method.endswith("-gd") else "-"
        means = [sample.mean() for sample in samples]
        axes.plot(positions, means, style, marker=".", color=colour, label=method)
    axes.set_xticks(range(len(values)), [f"{value:,.10g}" for value in values])
    axes.grid(axis="y", color="0.9")
    axes.spines[["top", "right"]].set_visible(False)
