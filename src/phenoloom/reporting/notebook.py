"""Tables and plots of results in a notebook.

They are for the analyst: they hold no patient rows, but unlike a report they show exact counts.
"""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from phenoloom.data.counts import Counts
from phenoloom.data.embedding import Embedding
from phenoloom.data.events import Events
from phenoloom.data.features import display_names
from phenoloom.evaluation import distributions
from phenoloom.evaluation.performance import Performance
from phenoloom.phenotypes.model import PhenotypeModel
from phenoloom.reporting.concept_map import lay_out
from phenoloom.reporting.report import templates
from phenoloom.runtime.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ROWS = 8
_PANEL = (4.0, 3.2)  # Inches.
_SUMMARY = [
    "title",
    "patients",
    "prevalence",
    "outcome_rate",
    "odds_ratio",
    "odds_low",
    "odds_high",
]


def as_html(result: Any) -> str:
    heading = "Performance" if isinstance(result, Performance) else repr(result)
    tables = {
        caption: table.to_html(index=False, na_rep="", float_format="{:.3f}".format, border=0)
        for caption, table in _tables(result).items()
    }
    return templates().get_template("notebook.html").render(heading=heading, tables=tables)


def plot(result: Any, kind: str | None = None) -> "Figure":
    """The panels of one kind, or by default the result's usual ones side by side."""
    from matplotlib import pyplot

    from phenoloom.reporting.figures import house_style

    panels, usual = _panels(result)
    if kind is not None and kind not in panels:
        raise InputError(f"kind is {kind!r}. Choose from {', '.join(panels)}.")
    kinds = usual if kind is None else [kind]
    size = _PANEL[0] * len(kinds), _PANEL[1]
    if kinds[0] in ("odds", "prevalence"):
        size = 8, 1 + 0.22 * result.rank
    elif kinds[0] == "map":
        size = 7, 6
    with house_style():
        # Through pyplot, which tells a notebook how to show figures; closed, or it shows twice.
        figure = pyplot.figure(figsize=size, layout="constrained")
        pyplot.close(figure)
        for axes, name in zip(figure.subplots(1, len(kinds), squeeze=False)[0], kinds, strict=True):
            panels[name](axes)
    return figure


def _tables(result: Any) -> dict[str, pd.DataFrame]:
    if isinstance(result, Events):
        census = distributions.take_census(result)
        return {"Modalities": census.modalities, "Commonest codes": _commonest(census.features)}
    if isinstance(result, Counts):
        return {
            "Modalities": _sizes(result.features),
            "Commonest codes": _commonest(result.features),
        }
    if isinstance(result, Embedding):
        return {"Modalities": _sizes(result.features), "Some codes": _commonest(result.features)}
    if isinstance(result, PhenotypeModel):
        summary = result.summary[["phenotype", *_SUMMARY, "stability"]].dropna(axis=1, how="all")
        leading = result.phenotypes.groupby(["phenotype", "modality"]).head(3)
        names = display_names(leading).groupby(leading["phenotype"]).agg("; ".join)
        return {"Phenotypes": summary.assign(leading_codes=summary["phenotype"].map(names))}
    return {"Held-out scores, with 95% intervals": result.table().reset_index(names="metric")}


def _sizes(features: pd.DataFrame) -> pd.DataFrame:
    return features.groupby("modality").size().reset_index(name="codes")


def _commonest(features: pd.DataFrame) -> pd.DataFrame:
    if "patients" in features:
        features = features.sort_values("patients", ascending=False, kind="stable")
    return features.head(_ROWS).filter(["modality", "code", "name", "patients"])


def _panels(result: Any) -> tuple[dict[str, Callable[..., None]], list[str]]:
    """Each kind of plot, and the usual kinds. Nothing is worked out until a panel is drawn."""
    from phenoloom.reporting import figures

    if isinstance(result, Events | Counts):
        return _distribution_panels(result)
    panels: dict[str, Callable[..., None]]
    if isinstance(result, Embedding):
        placed = result.vectors.any(axis=1)
        panels = {
            "map": lambda axes: figures.draw_map(
                axes, lay_out(result.unit_vectors()[placed]), result.features["modality"][placed]
            )
        }
        if len(result.spectrum):
            panels["spectrum"] = partial(figures.draw_spectrum, spectrum=result.spectrum)
        return panels, ["map"]
    if isinstance(result, PhenotypeModel):
        panels = {}
        if result.summary["odds_ratio"].notna().any():
            panels["odds"] = partial(figures.draw_odds, summary=result.summary)
        if result.summary["prevalence"].notna().any():
            panels["prevalence"] = partial(figures.draw_prevalence, summary=result.summary)
        panels["overlap"] = lambda axes: figures.draw_overlap(axes, result.overlap)
        if len(result.history):
            panels["convergence"] = partial(figures.draw_convergence, history=result.history)
        return panels, list(panels)[:1]
    drawings = figures.curve_drawings(result.curves, result.facts["outcome_rate"])
    return dict(drawings), list(drawings)


def _distribution_panels(
    result: Events | Counts,
) -> tuple[dict[str, Callable[..., None]], list[str]]:
    from phenoloom.reporting import figures

    if isinstance(result, Events):
        census = distributions.take_census(result)
        features = census.features
        second = "lengths", figures.draw_lengths, distributions.length_histogram(census.lengths)
    else:
        features = result.features
        pairs = distributions.cooccurrence_histogram(result)
        second = "cooccurrence", figures.draw_cooccurrence, pairs
    first = "frequencies", figures.draw_frequencies, distributions.frequency_histogram(features)
    panels: dict[str, Callable[..., None]] = {
        name: partial(draw, histogram=table) for name, draw, table in (first, second) if len(table)
    }
    if not panels:
        raise InputError("There are no events to plot. Check the reading options.")
    return panels, list(panels)
