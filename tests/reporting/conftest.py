import shutil
from dataclasses import replace

import pytest

import phenoloom as ph
from phenoloom.reporting.report import render_report
from phenoloom.simulation.icu import simulate_icu

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


@pytest.fixture(scope="session")
def icu():
    """A small synthetic cohort in which three common codes have names that are not plain text."""
    cohort = simulate_icu(1200)
    awkward = {
        "protamine": "</script><script>window.ran = 1</script>",
        "cefazolin": '<img src=x onerror="window.ran = 1"> $\\frac$ Sjögren',
        "aspirin": "=SUM(1,2)",
    }
    features = cohort.events.features
    names = features["code"].map(awkward).fillna(features["name"])
    return cohort._replace(events=replace(cohort.events, features=features.assign(name=names)))


@pytest.fixture(scope="session")
def icu_run(icu, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report") / "run"
    truth = {"known_pairs": icu.known_pairs, "planted": icu.planted}
    return ph.run(icu.events, icu.labels, out=folder, rank=10, folds=2, threads=1, **truth)


@pytest.fixture
def render(icu_run, monkeypatch):
    """The report of `icu_run` with some of its parts changed, and quickly: with no figures."""
    monkeypatch.setattr("phenoloom.reporting.figures.as_image", lambda draw: "data:,")
    parts = {name: getattr(icu_run, name) for name in ("profile", "model", "performance")}
    return lambda **changes: render_report(**(parts | changes))


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("needs chromium on PATH")
    with playwright.sync_playwright() as driver:
        launched = driver.chromium.launch(executable_path=chromium, args=QUIET)
        yield launched
        launched.close()


@pytest.fixture
def open_page(browser):
    """Open a local file. The test fails on a console error, a dialog or any other request."""
    context = browser.new_context(offline=True)
    problems = []

    def opened(path):
        page = context.new_page()
        page.on("console", lambda note: note.type == "error" and problems.append(note.text))
        page.on("pageerror", problems.append)
        page.on("dialog", problems.append)
        own = (path.as_uri(), "data:", "blob:")
        page.on("request", lambda asked: asked.url.startswith(own) or problems.append(asked.url))
        page.goto(path.as_uri())
        return page

    yield opened
    context.close()
    assert problems == []
