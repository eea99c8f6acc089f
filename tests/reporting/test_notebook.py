import io

import pytest

import phenoloom as ph


@pytest.fixture(scope="module")
def results(icu, icu_run):
    return {
        "events": icu.events,
        "counts": ph.count(icu.events),
        **{name: getattr(icu_run, name) for name in ("embedding", "model", "performance")},
    }


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("events", "Sodium chloride"),
        ("counts", "Sodium chloride"),
        ("embedding", "Sodium chloride"),
        ("model", "&lt;script&gt;"),
        ("performance", "auroc"),
    ],
)
def test_results_show_themselves_as_tables(results, name, expected):
    shown = results[name]._repr_html_()
    assert "<table" in shown
    assert expected in shown
    assert "<script" not in shown
    assert "P0001" not in shown


@pytest.mark.parametrize(
    ("name", "kind", "label"),
    [
        ("events", None, "Events in the record, up to"),
        ("counts", "cooccurrence", "Times recorded together, up to"),
        ("embedding", "spectrum", "Dimension"),
        ("model", None, "Odds ratio and 95% interval"),
        ("model", "prevalence", "Patients, %"),
        ("performance", None, "Predicted risk"),
    ],
)
def test_results_plot_themselves(results, name, kind, label):
    figure = results[name].plot(kind)
    figure.savefig(io.BytesIO(), format="svg")
    assert figure.axes[-1].get_xlabel() == label


def test_the_map_has_a_dot_for_every_feature(results):
    dots = results["embedding"].plot().axes[0].collections
    assert sum(len(group.get_offsets()) for group in dots) == len(results["embedding"].features)


def test_an_unknown_kind_lists_the_kinds(results):
    with pytest.raises(ph.InputError, match="odds, prevalence, overlap, convergence"):
        results["model"].plot("pie")
