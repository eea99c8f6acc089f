"""What every method promises, and what each achieves in simulation."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from phenoloom.cooccurrence.counting import count_events
from phenoloom.data.assembly import events_from_table
from phenoloom.embeddings.fit import default_min_patients, embed_counts
from phenoloom.embeddings.methods import METHODS
from phenoloom.embeddings.patients import patient_vectors
from phenoloom.evaluation.subspace import subspace_error
from phenoloom.runtime import memory
from phenoloom.runtime.errors import InputError, TooLargeError
from phenoloom.simulation.claime import simulate_claime
from tests.builders import events_of, random_frame

every_method = pytest.mark.parametrize("method", METHODS)


def fit(events, method="auto", **options):
    if METHODS[method].on_patients:
        options = {"epochs": 5, "events": events} | options
    return embed_counts(count_events(events, window="patient"), method=method, **options)


def random_events(seed=0, **shape):
    return events_from_table(random_frame(seed, **shape))


def clustered(modalities, clusters=4):
    """Each patient draws from one cluster's codes, which are named by its letter."""
    rng = np.random.default_rng(0)
    return events_of(
        (str(patient), modality, f"{'ABCDEFGHIJKLMNOPQRST'[patient % clusters]}{code}")
        for patient in range(100 * clusters)
        for modality in modalities
        for code in rng.choice(6, 3, replace=False)
    )


def assert_clusters_found(embedding):
    cluster = embedding.features["code"].str[0].to_numpy(str)
    units = embedding.unit_vectors()
    cosines, same = units @ units.T, cluster[:, None] == cluster
    assert cosines[same].min() > cosines[~same].max() + 0.3


@every_method
@pytest.mark.parametrize("modalities", ["xy", "xyz"])
def test_codes_that_occur_together_are_near(method, modalities):
    options = {"epochs": 40} if METHODS[method].on_patients else {}
    dim = 4 if method in ("sppmi", "concate", "concate-debiased") else 3
    assert_clusters_found(fit(clustered(modalities), method, dim=dim, **options))


def test_auto_works_on_one_modality_and_chooses_the_dimension():
    embedding = fit(clustered("x", clusters=20))
    assert embedding.dim == 19 == len(embedding.spectrum) - 1
    assert_clusters_found(embedding)


def test_sides_are_the_same_as_merged_modalities():
    events = clustered("xyz")
    frame = events.to_pandas()
    frame["code"] = frame["modality"] + frame["code"]
    frame["modality"] = frame["modality"].replace("y", "x")
    merged = fit(events_from_table(frame), "claime", dim=3)
    for sides in ("x,y", [["x", "y"], ["z"]], ["x, y", "z"]):
        grouped = fit(events, "claime", dim=3, sides=sides)
        assert grouped.settings["sides"] == [["x", "y"], ["z"]]
        np.testing.assert_allclose(grouped.vectors, merged.vectors, atol=1e-5)


@every_method
def test_threads_change_nothing(method):
    events = random_events(patients=400, codes=350, rows=6000)
    one, three = (fit(events, method, dim=6, min_patients=1, threads=n) for n in (1, 3))
    assert np.array_equal(one.vectors, three.vectors)


@every_method
def test_awkward_codes_and_a_huge_record_leave_vectors_finite(method):
    rows = list(random_frame(0)[["patient_id", "modality", "code"]].itertuples(index=False))
    rows += [("alone", "diagnosis", "hermit")]
    rows += [("solo", "diagnosis", "solo"), ("solo", "drug", "c1")]
    rows += [("huge", ("diagnosis", "drug")[i % 2], f"c{i % 7}") for i in range(100_000)]
    embedding = fit(events_of(rows), method, dim=4, min_patients=1)
    assert np.isfinite(embedding.vectors).all()
    assert embedding.vector("solo").any()
    assert not embedding.vector("hermit").any()


@every_method
@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::phenoloom.ConvergenceWarning")
@settings(max_examples=15)
@given(st.lists(st.tuples(*map(st.sampled_from, ("pqrs", "xyz", "abc"))), min_size=1, max_size=14))
@example([("p", "y", "a"), ("p", "z", "a"), ("q", "x", "a")])
def test_any_tiny_table_gives_finite_vectors_or_a_message(method, rows):
    try:
        embedding = fit(events_of(rows), method)
    except InputError as error:
        assert "--" in str(error)
    else:
        assert np.isfinite(embedding.vectors).all()


def test_a_modality_of_one_code_still_gets_a_direction():
    frame = clustered("x").to_pandas()
    died = frame[frame["code"] == "A0"].assign(modality="outcome", code="died")
    embedding = fit(events_of([*frame.values[:, :3], *died.values[:, :3]]), dim=3)
    assert embedding.most_similar("died", top=6)["code"].str.startswith("A").all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "glove"}, "Give one of auto, claime"),
        ({"dim": 17}, "only 16 features"),
        ({"dim": 9, "method": "claime"}, "only 8 features outside the largest side"),
        ({"dim": 0}, "--dim is 0"),
        ({"dim": 2.5}, "--dim is 2.5"),
        ({"seed": -1}, "--seed is -1"),
        ({"min_patients": 31}, "Lower --min-patients"),
        ({"method": "claime-gd"}, "counts hold none"),
        ({"sides": "drug"}, "no use for --sides"),
        ({"method": "claime", "temperature": 1}, "no use for --temperature"),
        ({"method": "claime", "sides": "note"}, "names 'note'"),
        ({"method": "claime", "sides": "drug,diagnosis"}, "every modality on one side"),
        ({"method": "claime", "sides": ["drug", "drug"]}, "twice"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(InputError, match=message):
        embed_counts(count_events(random_events()), **options)


def test_cross_modal_methods_need_two_modalities():
    with pytest.raises(InputError, match="needs two modalities"):
        fit(clustered("x"), "claime")


def test_a_dense_method_is_refused_where_the_default_fits(monkeypatch):
    counts = count_events(random_events(patients=3000, codes=2500, rows=20_000))
    monkeypatch.setattr(memory, "_available", lambda: 100 * 2**20)
    with pytest.raises(TooLargeError, match="kpca"):
        embed_counts(counts, method="kpca", dim=2, min_patients=1)
    assert embed_counts(counts, dim=2, min_patients=1).dim == 2


def test_the_default_filter_follows_the_size_of_the_data():
    counts = count_events(random_events())
    sizes = (5, 100, 1000, 10**6)
    assert [default_min_patients(replace(counts, n_patients=n)) for n in sizes] == [1, 2, 6, 10]
    assert default_min_patients(counts.frequent(3)) == 3


@cache
def simulated(setting):
    features = 300 if setting == "skewed" else 60
    drawn = simulate_claime(setting, patients=8000, features=features)
    return drawn, count_events(drawn.events)


@cache
def error(setting, method):
    drawn, counts = simulated(setting)
    embedding = embed_counts(counts, method=method, dim=4, events=drawn.events)
    return subspace_error(embedding, drawn.truth, centre=setting == "skewed")


@pytest.mark.parametrize("setting", ["case1", "case2", "corollary"])
def test_claime_escapes_the_noise_that_concatenation_learns(setting):
    others = ("cl", "cl-debiased", "concate", "concate-debiased", "kpca")
    assert error(setting, "claime") < 0.6 * min(error(setting, method) for method in others)


@pytest.mark.parametrize("method", ["claime-gd", "cl-gd", "claime-softmax"])
def test_descent_reaches_the_closed_form(method):
    assert error("case2", method) == pytest.approx(error("case2", method.split("-")[0]), rel=0.1)


def test_weighting_helps_with_skew_and_costs_nothing_without():
    assert error("skewed", "claime-weighted") < 0.7 * error("skewed", "claime")
    assert error("case2", "claime-weighted") < 1.05 * error("case2", "claime")


def test_new_patients_vectors_recover_their_latent_states():
    drawn, _ = simulated("skewed")
    training = np.arange(drawn.events.n_patients) < 6000
    embedding = fit(drawn.events.take_patients(training), "claime-weighted", dim=4)
    new, states = drawn.events.take_patients(~training), drawn.states.to_numpy()[~training]

    def explained(embedding):
        """Embeddings are identified up to a linear map."""
        residual = np.linalg.lstsq(patient_vectors(embedding, new), states)[1]
        return 1 - residual.sum() / np.square(states).sum()

    assert explained(embedding) > max(0.6, 0.97 * explained(drawn.truth))
