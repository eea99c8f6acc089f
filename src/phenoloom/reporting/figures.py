"""The figures of reports and notebooks. Each function draws on the axes that it is given."""

import io
import warnings
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import cycle
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from phenoloom.reporting.palette import BLUE, GREEN, GREY, INK, ORANGE, modality_colours
from phenoloom.reporting.scores import MODELS

Drawing = Callable[[Axes], None]
_STYLE: Any = {
    "font.size": 9,
    "font.family": "sans-serif",
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "text.parse_math": False,  # A name may hold dollar signs.
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "svg.fonttype": "none",
    "svg.hashsalt": "phenoloom",  # Without it, ids differ from one rendering to the next.
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], INK),
}
_LINES = [(BLUE, "-", 2.0), (GREY, "--", 1.2), (ORANGE, "-.", 1.2), (GREEN, ":", 1.4)]
# The labels of the axes, and the corner that a curve leaves free for the legend.
_CURVES: dict[str, tuple[str, str, Any]] = {
    "roc": ("False-positive rate", "Sensitivity", "lower right"),
    "precision_recall": ("Recall (sensitivity)", "Precision", "upper right"),
    "calibration": ("Predicted risk", "Observed rate", "upper left"),
}
_MOST_SERIES = 6
_MOST_BARS = 3  # More series than this are drawn as lines.


@contextmanager
def house_style() -> Iterator[None]:
    with mpl.rc_context(_STYLE):
        yield


def as_image(draw: Drawing, width: float = 3.3, height: float = 2.9) -> str:
    """A data URL of an SVG image. In an <img>, nothing in it can run or touch the page."""
    stream = io.BytesIO()
    with house_style(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser draws the text.
        figure = Figure((width, height))
        # Fixed margins in inches: a layout engine would draw every figure twice.
        draw(figure.add_axes((0.62 / width, 0.46 / height, 1 - 0.74 / width, 1 - 0.62 / height)))
        metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(stream, format="svg", metadata=metadata)
    return "data:image/svg+xml;base64," + b64encode(stream.getvalue()).decode()


def draw_frequencies(axes: Axes, histogram: pd.DataFrame) -> None:
    _draw_series(axes, histogram, modality_colours(histogram["series"].unique()))
    axes.set(xlabel="Patients with the code, up to", ylabel="Codes")


def draw_cooccurrence(axes: Axes, histogram: pd.DataFrame) -> None:
    _draw_series(axes, histogram, modality_colours(histogram["series"].unique()))
    axes.set(xlabel="Times recorded together, up to", ylabel="Pairs of codes")


def draw_lengths(axes: Axes, histogram: pd.DataFrame) -> None:
    positions = np.arange(len(histogram))
    labels = [_brief(high) for high in histogram["high"][:-1]]
    axes.bar(positions, histogram["count"], color=BLUE, width=0.8)
    axes.set_xticks(positions, [*labels, "more" if labels else _brief(histogram["high"].max())])
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: _brief(value)))
    axes.set(xlabel="Events in the record, up to", ylabel="Patients")


def _draw_series(axes: Axes, histogram: pd.DataFrame, colours: Mapping[str, str]) -> None:
    """The largest series, on a logarithmic axis."""
    table = histogram.pivot(index="high", columns="series", values="count")
    table = table[sorted(table.sum().nlargest(_MOST_SERIES).index)]
    positions, width = np.arange(len(table)), 0.8 / table.shape[1]
    marks: list[Any] = []
    for place, name in enumerate(table):
        counts, colour = table[name].where(table[name] > 0).to_numpy(), colours[name]
        if table.shape[1] <= _MOST_BARS:
            marks += [
                axes.bar(positions - 0.4 + width * (place + 0.5), counts, width, color=colour)
            ]
        else:
            marks += axes.plot(positions, counts, "o-", color=colour, markersize=3, linewidth=1.2)
    # The headroom is for the legend.
    top = (3 * table.to_numpy().max()) ** (1 + 0.08 * table.shape[1])
    axes.set(yscale="log", ylim=(0.7, top))
    axes.set_xticks(positions, [_brief(high) for high in table.index])
    axes.yaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: _brief(value)))
    axes.legend(marks, [_clipped(name, 34) for name in table], loc="upper right", borderaxespad=0)


def curve_drawings(curves: pd.DataFrame, rate: float) -> dict[str, Drawing]:
    kinds = curves["curve"].unique()
    return {kind: partial(_draw_curve, curves=curves, curve=kind, rate=rate) for kind in kinds}


def _draw_curve(axes: Axes, curves: pd.DataFrame, curve: str, rate: float) -> None:
    """One kind of curve for every model, with a dotted line for chance or for ideal calibration."""
    points = curves[curves["curve"] == curve]
    styles = dict(zip(curves["model"].unique(), cycle(_LINES), strict=False))
    top = 1.0
    if curve == "calibration":
        top = min(1.15 * points[["x", "y"]].to_numpy().max(), 1)
    reference = (rate, rate) if curve == "precision_recall" else (0, top)
    axes.plot((0, top), reference, color=GREY, linestyle=(0, (1, 3)), linewidth=0.8)
    for model, line in points.groupby("model", sort=False):
        colour, dashes, width = styles[model]
        axes.plot(
            line["x"].to_numpy(),
            line["y"].to_numpy(),
            color=colour,
            linestyle=dashes,
            linewidth=width,
            marker="o" if curve == "calibration" or len(line) < 8 else "",
            markersize=3,
            label=MODELS.get(model, model),
            zorder=2 + width,
            clip_on=False,
        )
    xlabel, ylabel, corner = _CURVES[curve]
    axes.set(xlim=(0, top), ylim=(0, top), xlabel=xlabel, ylabel=ylabel)
    axes.locator_params(nbins=5)
    axes.legend(loc=corner, borderaxespad=0.2)


def draw_overlap(axes: Axes, overlap: pd.DataFrame) -> None:
    cosines = overlap.to_numpy(float, copy=True)
    np.fill_diagonal(cosines, np.nan)
    colours = mpl.colormaps["Blues"].with_extremes(bad="#d5dade")
    image = axes.imshow(cosines, cmap=colours, vmin=0, vmax=1, interpolation="none")
    step = 1 if len(overlap) <= 12 else 5 * -(-len(overlap) // 50)
    ticks = np.arange(step - 1, len(overlap), step)
    axes.set_xticks(ticks, overlap.index[ticks])
    axes.set_yticks(ticks, overlap.index[ticks])
    axes.set(xlabel="Phenotype", ylabel="Phenotype")
    axes.figure.colorbar(
        image, ax=axes, label="Cosine", ticks=[0, 0.5, 1], fraction=0.2, pad=0.04, shrink=0.8
    )


def draw_convergence(axes: Axes, history: pd.DataFrame) -> None:
    objective = history["objective"].to_numpy(float)
    relative = 100 * (objective - objective[-1]) / (abs(objective[-1]) or 1)
    axes.plot(history["sweep"].to_numpy(), relative, color=BLUE, marker=".", markersize=4)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.yaxis.set_major_locator(MaxNLocator(5))
    axes.ticklabel_format(axis="y", useOffset=False, scilimits=(-2, 4))
    axes.set(xlabel="Sweep", ylabel="Objective above its final value, %")


def draw_map(axes: Axes, points: np.ndarray, modality: pd.Series) -> None:
    size = float(np.clip(6000 / max(len(points), 1), 1.5, 20))
    for name, colour in modality_colours(modality.unique()).items():
        x, y = points[(modality == name).to_numpy()].T
        axes.scatter(x, y, size, colour, alpha=0.7, linewidths=0, label=_clipped(name, 34))
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), markerscale=(20 / size) ** 0.5)
    axes.set_axis_off()


def draw_spectrum(axes: Axes, spectrum: np.ndarray) -> None:
    axes.plot(np.arange(1, len(spectrum) + 1), spectrum, color=BLUE, marker=".", markersize=4)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.set(xlabel="Dimension", ylabel="Eigenvalue or singular value")


def draw_odds(axes: Axes, summary: pd.DataFrame) -> None:
    """A forest plot of the phenotypes' odds ratios, the highest on top."""
    rows = summary.dropna(subset="odds_ratio").sort_values("odds_ratio")
    positions = np.arange(len(rows))
    axes.axvline(1, color=GREY, linewidth=0.8)
    axes.hlines(positions, rows["odds_low"], rows["odds_high"], color=BLUE)
    axes.plot(rows["odds_ratio"].to_numpy(), positions, "o", color=BLUE, markersize=4)
    axes.set_yticks(positions, _numbered(rows))
    axes.set(xscale="log", xlabel="Odds ratio and 95% interval")
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_formatter("")


def draw_prevalence(axes: Axes, summary: pd.DataFrame) -> None:
    rows = summary.sort_values("prevalence")
    positions = np.arange(len(rows))
    axes.barh(positions, 100 * rows["prevalence"].astype(float), color=BLUE)
    axes.set_yticks(positions, _numbered(rows))
    axes.set(xlabel="Patients, %")


def _numbered(summary: pd.DataFrame) -> list[str]:
    return [f"{_clipped(row.title, 55)} ({row.phenotype})" for row in summary.itertuples()]


def _clipped(text: str, length: int) -> str:
    text = "".join(filter(str.isprintable, text))  # XML has no way to hold a control character.
    return text if len(text) <= length else text[: length - 1] + "…"


def _brief(number: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if number >= size:
            return f"{number / size:g}{suffix}"
    return f"{number:g}"
