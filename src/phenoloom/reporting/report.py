"""One HTML file from finished results. It needs no network and holds no patient's row."""

from base64 import b64encode
from functools import cache, partial
from hashlib import sha256
from importlib.resources import files
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from phenoloom.data.embedding import Embedding
from phenoloom.evaluation.performance import Performance
from phenoloom.evaluation.profile import MIN_CELL, Profile
from phenoloom.evaluation.recovery import RECOGNISABLE
from phenoloom.phenotypes.model import PhenotypeModel
from phenoloom.reporting.cards import STABLE, Card, code_lists, phenotype_cards, ratio_text
from phenoloom.reporting.disclosure import Disclosure
from phenoloom.reporting.explorer import explorer_data
from phenoloom.reporting.findings import counted, findings
from phenoloom.reporting.methods import methods_paragraph, settings_tables, split_check
from phenoloom.reporting.palette import modality_colours
from phenoloom.reporting.records import describe_records
from phenoloom.reporting.scores import Scores, shown_scores

_SCRIPTS = ("phenotypes.js", "concepts.js", "explorer.js")
_CLOSEST_PAIRS = 3


def render_report(
    profile: Profile,
    *,
    embedding: Embedding | None = None,
    model: PhenotypeModel | None = None,
    performance: Performance | None = None,
    min_cell: int = MIN_CELL,
) -> str:
    """The whole page. The same results give the same text."""
    disclosure = Disclosure(min_cell)
    records = describe_records(profile, disclosure)
    cards = [] if model is None else phenotype_cards(model, profile, disclosure)
    scores = None if performance is None else shown_scores(performance, profile, disclosure)
    script = "\n".join(map(_asset, _SCRIPTS))
    page = templates().get_template("report.html")
    return page.render(
        profile=profile,
        disclosure=disclosure,
        records=records,
        cards=cards,
        scores=scores,
        findings=findings(profile, records, cards, scores, performance is not None),
        split_check=None if performance is None else split_check(performance),
        methods=methods_paragraph(profile, records, embedding, model, performance, disclosure),
        settings=settings_tables({"Run": profile, "Embedding": embedding, "Phenotype": model}),
        colours=modality_colours(profile.modalities["modality"]),
        images=_images(profile, model, scores, disclosure),
        **_model_context(model, cards, profile, disclosure),
        **_explorer_context(embedding, model, profile, disclosure),
        style=_asset("report.css"),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("phenoloom.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["ratio"] = ratio_text
    environment.globals.update(STABLE=STABLE, RECOGNISABLE=RECOGNISABLE, counted=counted)
    return environment


def _asset(name: str) -> str:
    return (files("phenoloom.reporting") / "assets" / name).read_text("utf-8")


def _images(
    profile: Profile, model: PhenotypeModel | None, scores: Scores | None, disclosure: Disclosure
) -> dict[str, str]:
    from phenoloom.reporting import figures

    histograms = {
        "frequencies": (figures.draw_frequencies, profile.frequencies),
        "lengths": (figures.draw_lengths, disclosure.merged_bins(profile.lengths)),
        "cooccurrence": (figures.draw_cooccurrence, profile.cooccurrence),
    }
    drawings: dict[str, figures.Drawing] = {
        name: partial(draw, histogram=table)
        for name, (draw, table) in histograms.items()
        if len(table)
    }
    if scores is not None:
        drawings |= figures.curve_drawings(scores.curves, scores.rate)
    if model is not None and model.rank > 1:
        drawings["overlap"] = partial(figures.draw_overlap, overlap=model.overlap)
    if model is not None and len(model.history) > 1:
        drawings["convergence"] = partial(figures.draw_convergence, history=model.history)
    return {name: figures.as_image(draw) for name, draw in drawings.items()}


def _model_context(
    model: PhenotypeModel | None, cards: list[Card], profile: Profile, disclosure: Disclosure
) -> dict[str, Any]:
    if model is None:
        return {}
    background = model.background.assign(
        phenotype=0, named=disclosure.may_name(model.background, profile.features)
    )
    overlap = model.overlap.to_numpy()
    first, second = np.triu_indices(model.rank, 1)
    closest = np.argsort(-overlap[first, second], kind="stable")[:_CLOSEST_PAIRS]
    # Titles typed into the page are kept under this key, so they never land on other phenotypes.
    identity = repr([(card.title, card.lists) for card in cards])
    return {
        "background": code_lists(background, model.modes).get(0, []),
        "closest": [
            (cards[a], cards[b], overlap[a, b])
            for a, b in zip(first[closest], second[closest], strict=True)
            if overlap[a, b] >= 0.005
        ],
        "fingerprint": sha256(identity.encode()).hexdigest()[:16],
    }


def _explorer_context(
    embedding: Embedding | None,
    model: PhenotypeModel | None,
    profile: Profile,
    disclosure: Disclosure,
) -> dict[str, Any]:
    if embedding is None:
        return {"embedded": False, "explorer": None}
    named = disclosure.may_name(embedding.features, profile.features)
    opening = profile.features.iloc[:0] if model is None else model.phenotypes
    return {"embedded": True, "explorer": explorer_data(embedding, named, opening)}
