import html
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import phenoloom as ph
from phenoloom.data.provenance import RollupCoverage, RowAccount
from phenoloom.evaluation.metrics import curves
from phenoloom.evaluation.profile import build_profile
from phenoloom.phenotypes.summary import member_table, titles
from phenoloom.reporting.cards import phenotype_cards
from phenoloom.reporting.disclosure import Disclosure
from phenoloom.reporting.report import render_report
from phenoloom.reporting.scores import shown_scores
from phenoloom.simulation.icu import simulate_icu
from tests.builders import events_of


def text_of(page):
    bare = re.sub(r"<(script|style).*?</\1>|<[^>]*>", " ", page, flags=re.DOTALL)
    return " ".join(html.unescape(bare).split())


def with_auroc(performance, model, *numbers):
    metrics = performance.metrics.copy()
    row = (metrics["model"] == model) & (metrics["metric"] == "auroc")
    metrics.loc[row, ["value", "low", "high"]] = numbers
    return replace(performance, metrics=metrics)


def test_the_report_has_every_part_and_no_patient(icu_run):
    page = icu_run.report.read_text("utf-8")
    text = text_of(page)
    for phrase in (
        "Synthetic data.",
        "The records of 1,200 patients were read.",
        "10 phenotypes were found.",
        f"AUROC {icu_run.performance.value('auroc'):.2f}",
        "no person was in both training and test",
        "2-fold cross-validation",
        f"phenoloom {ph.__version__} (Python",
        "random seed 0",
        "not a medical device",
    ):
        assert phrase in text
    assert "default-src 'none'" in page
    assert not re.search(r'[\s">][PV]\d{4}[\s"<]', page)
    assert not re.search(r"\b(nan|None)\b|https?://", text)


def test_saved_results_give_the_same_page(icu_run, tmp_path):
    again = ph.report(icu_run.report.parent, out=tmp_path / "again.html")
    assert again.read_bytes() == icu_run.report.read_bytes()


def test_a_model_at_chance_claims_nothing(render, icu_run):
    text = text_of(
        render(performance=with_auroc(icu_run.performance, "phenotypes", 0.55, 0.48, 0.6))
    )
    assert "not shown to predict the outcome better than chance" in text
    assert "No phenotype is clearly linked to the outcome" in text
    assert "more frequent in" not in text


@pytest.mark.parametrize(
    ("baseline", "verdict"),
    [
        ((0.9, 0.85, 0.95), "did better"),
        ((0.74, 0.7, 0.8), "scored higher (0.74), though the intervals overlap"),
        ((0.7, 0.65, 0.75), "did about as well"),
        ((0.55, 0.5, 0.6), "did worse"),
    ],
)
def test_a_baseline_gets_its_due(render, icu_run, baseline, verdict):
    performance = with_auroc(icu_run.performance, "phenotypes", 0.7, 0.66, 0.74)
    performance = with_auroc(performance, "logistic regression", *baseline)
    assert f"no phenotypes to read, {verdict}" in text_of(render(performance=performance))


def test_without_labels_nothing_is_called_a_risk(render, icu):
    model = ph.Phenotyper(rank=4, resamples=0, threads=1).fit(icu.events)
    profile = build_profile(icu.events)
    text = text_of(render(profile=profile, model=model, performance=None))
    assert "No outcome was given." in text
    assert not re.search("Odds ratio|AUROC|Higher risk|came back|known to be related", text)


def test_a_handful_of_patients_leave_no_count_and_no_code():
    events = events_of([(f"p{i}", "$drug$", f"rare{j}") for i in range(7) for j in range(i + 2)])
    page = render_report(build_profile(events), embedding=ph.embed(events, min_patients=1))
    assert "The records of fewer than 11 patients" in text_of(page)
    assert "No phenotypes were fitted" in page
    assert "nothing to explore" in page
    assert not re.search(r"rare\d", page)


def test_a_tiny_extract_names_no_rare_code_anywhere():
    tiny = simulate_icu(60)
    model = ph.Phenotyper(rank=8, min_patients=2, resamples=0, threads=1).fit(tiny.events)
    embedding = ph.embed(tiny.events, min_patients=1)
    page = render_report(build_profile(tiny.events), embedding=embedding, model=model)
    features, common = tiny.events.features, tiny.events.patients_per_feature() >= 11
    others = " ".join(features["name"][common])
    rare = [name for name in features["name"][~common] if name not in others]
    assert any(name in " ".join(model.summary["title"]) for name in rare)
    assert [name for name in rare if name[:40] in html.unescape(page)] == []
    assert not re.search(r"\b([1-9]|10) patients", text_of(page))


def test_a_title_with_a_rare_code_goes_even_if_another_was_renamed(icu_run):
    model = icu_run.model
    leading = model.phenotypes[model.phenotypes["phenotype"] == 1].iloc[0]
    assert leading["name"][:20] in titles(model.phenotypes)[1]
    features = icu_run.profile.features
    profile = replace(icu_run.profile, features=features[features["code"] != leading["code"]])
    cards = phenotype_cards(model.rename({2: "Mine"}), profile, Disclosure())
    assert leading["name"][:20] not in cards[0].title
    assert cards[1].title == "Mine"


def test_a_few_dropped_or_unmapped_rows_cannot_be_worked_out(render, icu_run):
    def page(few):
        events = icu_run.profile.facts["events"]
        provenance = replace(
            icu_run.profile.provenance,
            accounts=(RowAccount("events.csv", events, {"no code": few, "no id": 40}),),
            coverage=(RollupCoverage("diagnosis", "ccs", 300, 300 - few, 50, 49),),
        )
        return render(profile=replace(icu_run.profile, provenance=provenance))

    assert page(1) == page(10)
    assert "no code: fewer than 11 no id: 40" in text_of(page(3))


@given(st.tuples(*[st.sampled_from([0, 1, 10, 11, 40, 300])] * 4))
def test_a_card_gives_figures_only_when_no_cell_of_its_table_is_small(icu_run, cells):
    cells = (*cells[:3], cells[3] + 1)
    is_member = np.repeat([True, True, False, False], cells)
    outcome = np.repeat([1.0, 0, 1, 0], cells)
    table = member_table(np.tile(is_member, (10, 1)).T, np.arange(len(outcome)), outcome)
    size = dict.fromkeys(["people", "samples", "labelled"], len(outcome))
    model = replace(
        icu_run.model,
        summary=icu_run.model.summary.assign(**table),
        facts=icu_run.model.facts | size | {"cases": int(outcome.sum())},
    )
    card = phenotype_cards(model, replace(icu_run.profile, facts={}), Disclosure())[0]
    if any(0 < cell < 11 for cell in cells):
        assert card.outcome.odds is None
        assert card.outcome.order in (0.99, 1, 1.01)
        assert re.fullmatch(r"withheld|under \d+%", card.outcome.rate)
    elif min(cells) >= 11:
        assert card.outcome.odds[0] == pytest.approx(cells[0] * cells[3] / (cells[1] * cells[2]))
    if any(0 < margin < 11 for margin in (is_member.sum(), (~is_member).sum())):
        assert card.prevalence == "withheld"
        assert card.prevalence_order in (0, 1)


@given(st.integers(0, 10_000), st.sampled_from([5, 11, 60, 200]))
def test_curves_step_by_whole_groups_of_patients(icu_run, seed, cases):
    outcome = np.repeat([1.0, 0], [cases, 400])
    risk = 1 / (1 + np.exp(-np.random.default_rng(seed).normal(1.5 * outcome - 2)))
    size = {"samples": len(risk), "people": len(risk), "cases": cases}
    performance = replace(
        icu_run.performance,
        curves=curves(outcome, risk, np.arange(len(risk))).assign(model="phenotypes"),
        facts=icu_run.performance.facts | size,
    )
    scores = shown_scores(performance, replace(icu_run.profile, facts={}), Disclosure())
    if cases < 11:
        assert scores is None
        return
    roc = scores.curves[scores.curves["curve"] == "roc"]
    if roc.empty:  # Too few steps to draw.
        assert cases < 33
        return
    steps = np.diff(roc[["x", "y"]].to_numpy() * [400, cases], axis=0).round()
    assert ((steps == 0) | (steps >= 11)).all()
    assert steps.sum(axis=0).tolist() == [400, cases]
    if cases == 200:
        auroc = (pd.Series(risk).rank()[:cases].mean() - (cases + 1) / 2) / 400
        assert np.trapezoid(roc["y"], roc["x"]) == pytest.approx(auroc, abs=0.02)
