import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import phenoloom as ph
from phenoloom.reporting.report import render_report

SCRIPT = "</script><script>window.ran = 1</script>"


@pytest.fixture
def page(open_page, icu_run):
    return open_page(icu_run.report)


def card_order(page):
    return [int(n) for n in page.locator("#cards .card:visible h3 .number").all_inner_texts()]


def rename(page, number, title, key="Enter"):
    page.get_by_label(f"Rename phenotype {number}", exact=True).click()
    page.get_by_label(f"Title of phenotype {number}", exact=True).fill(title)
    page.keyboard.press(key)


def title(page, number):
    return page.locator(f"#phenotype-{number} [data-title-of]").inner_text()


def download(page, button, path):
    with page.expect_download() as started:
        page.get_by_role("button", name=button).click()
    started.value.save_as(path)
    return path


def test_every_figure_loads_and_names_stay_text(page):
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 8
    assert SCRIPT in page.locator("#cards").inner_text()
    page.fill("#search", "<script>")
    assert SCRIPT in page.locator("#chosen").inner_text()
    assert "<img src=x" in page.locator("#neighbours").inner_text()
    assert page.evaluate("window.ran") is None


def test_search_finds_names_and_codes_however_they_are_typed(page):
    for query in ("septic shock", "SHOCK sept", "785.52", "78552", "icd9cm/785.52"):
        page.fill("#search", query)
        assert page.locator("#chosen .name").inner_text() == "Septic shock"
    page.fill("#search", "sjogren")
    assert "Sjögren" in page.locator("#chosen").inner_text()
    page.fill("#search", "no such thing")
    assert "No concept matches" in page.locator("#search-status").inner_text()


def test_matches_are_chosen_by_keyboard_and_mouse(page):
    page.fill("#search", "heart failure")
    matches = page.locator("#matches .name").all_inner_texts()
    page.keyboard.press("ArrowDown")
    assert page.locator("#chosen .name").inner_text() == matches[1]
    page.locator("#matches li").nth(2).click()
    assert page.locator("#chosen .name").inner_text() == matches[2]
    assert page.locator("#matches").is_hidden()
    neighbour = page.locator("#neighbours .name").first.inner_text()
    page.locator("#neighbours button").first.click()
    assert page.locator("#chosen .name").inner_text() == neighbour


def test_neighbours_agree_with_the_library(page, icu_run):
    page.fill("#search", "septic shock")
    drugs = page.locator("#neighbours ol").nth(1)
    shown = [float(text) for text in drugs.locator(".remark").all_inner_texts()]
    expected = icu_run.embedding.most_similar("Septic shock", modality="drug", top=5)
    assert shown[:5] == pytest.approx(expected["similarity"].tolist(), abs=0.011)
    assert set(expected["name"]) <= set(drugs.locator(".name").all_inner_texts())


def test_cards_sort_and_filter(page, icu_run):
    summary = icu_run.model.summary.set_index("phenotype")
    page.select_option("#sort", "prevalence")
    assert summary["prevalence"][card_order(page)].is_monotonic_decreasing
    page.select_option("#sort", "risk")
    with_odds = [n for n in card_order(page) if summary["cases"][n] >= 11]
    assert len(with_odds) > 5
    assert summary["odds_ratio"][with_odds].round(2).is_monotonic_decreasing
    page.select_option("#sort", "number")
    assert card_order(page) == list(range(1, 11))
    page.fill("#filter", "thiamine")
    weights = icu_run.model.phenotypes
    assert card_order(page) == weights["phenotype"][weights["code"] == "thiamine"].tolist()


def test_a_typed_title_survives_a_reload_and_can_be_undone(page):
    made = title(page, 1)
    rename(page, 1, "Abandoned", key="Escape")
    assert title(page, 1) == made
    rename(page, 1, "<b>Sepsis</b>")
    page.reload()
    assert set(page.locator("[data-title-of='1']").all_inner_texts()) == {"<b>Sepsis</b>"}
    rename(page, 1, "")
    assert title(page, 1) == made


def test_downloaded_titles_go_back_into_the_run(page, open_page, icu_run, tmp_path):
    rename(page, 2, '=1+1, "é"')
    titles = download(page, "Download titles", tmp_path / "titles.csv")
    assert pd.read_csv(titles)["title"][1] == '\'=1+1, "é"'
    folder = shutil.copytree(icu_run.report.parent, tmp_path / "run")
    renamed = open_page(ph.report(folder, titles=titles))
    assert title(renamed, 2) == '=1+1, "é"'
    assert renamed.locator("#rename-hint").is_hidden()


def test_downloaded_codes_start_no_formula(page, icu_run, tmp_path):
    table = pd.read_csv(download(page, "Download codes", tmp_path / "codes.csv"))
    assert set(table["name"][table["code"] == "aspirin"]) == {"'=SUM(1,2)"}
    both = table.merge(icu_run.model.phenotypes, on=["phenotype", "modality", "code"])
    assert len(both) == len(table) > 100
    assert both["weight_x"].to_numpy() == pytest.approx(both["weight_y"], abs=0.001)


def test_nothing_overflows_a_phone_or_a_printed_page(page):
    for media, width in (("screen", 375), ("print", 690)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator(".toolbar").is_hidden()


def test_the_explorer_holds_25000_features(open_page, icu_run, tmp_path):
    codes = [f"c{number:05}" for number in range(25_000)]
    modality = np.repeat(["diagnosis", "drug"], [15_000, 10_000])
    features = pd.DataFrame({"modality": modality, "code": codes, "name": codes, "patients": 20})
    vectors = np.random.default_rng(0).standard_normal((25_000, 200), np.float32)
    vectors[24_999] = vectors[7]
    profile = replace(icu_run.profile, features=features)
    path = tmp_path / "large.html"
    path.write_text(render_report(profile, embedding=ph.Embedding(features, vectors)), "utf-8")
    assert path.stat().st_size < 7e6
    page = open_page(path)
    page.fill("#search", "c00007")
    assert page.locator("#neighbours ol").nth(1).locator(".name").first.inner_text() == "c24999"
    assert "approximate" in page.locator("#concepts").inner_text()
