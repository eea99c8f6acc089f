import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import phenoloom as ph
from phenoloom.data.assembly import events_from_table
from phenoloom.federation.noise import SENSITIVITY, Budget
from phenoloom.federation.private_embedding import private_vectors
from phenoloom.federation.sketch import tokenize
from phenoloom.runtime.threads import worker_pool
from tests.builders import random_frame
from tests.federation.sites import cluster_contrast, clustered_frame, vocabulary_of

pytest.importorskip("opendp")
WINDOWS = st.sampled_from([0, 7, "visit", "patient"])


def tokens_of(frame, vocabulary, window="patient"):
    return tokenize([events_from_table(frame)], vocabulary, window)


def slow_sketch(frame, vocabulary, window, contexts, weights):
    frame = frame.merge(vocabulary.reset_index(names="row"), on=["modality", "code"])
    days = frame["time"].to_numpy().astype("datetime64[D]").astype(int)
    places = {"visit": pd.factorize(frame["visit_id"])[0], "patient": 0}
    frame = frame.assign(place=places.get(window, days))
    reach = window if isinstance(window, int) else 0
    total = np.zeros(contexts.shape)
    for _, record in frame.groupby("patient_id"):
        tokens = record[["place", "row"]].drop_duplicates().to_numpy()
        rows = np.zeros(contexts.shape)
        for place, row in tokens:
            near = tokens[abs(tokens[:, 0] - place) <= reach, 1]
            if len(near) > 1:
                rows[row] += contexts[near].sum(axis=0) - contexts[row] / 2
        rows *= (weights / np.maximum(np.linalg.norm(rows, axis=1), 1e-12))[:, None]
        total += rows / max(np.linalg.norm(rows), 1e-12)
    return total


@given(st.integers(0, 999), WINDOWS)
def test_the_sketch_agrees_with_a_slow_one(seed, window):
    frame, rng = random_frame(seed, patients=8, rows=80), np.random.default_rng(seed)
    vocabulary = vocabulary_of(frame)[2:].reset_index(drop=True)
    contexts = rng.normal(size=(len(vocabulary), 3)).astype(np.float32)
    weights = rng.random(len(vocabulary)) * (rng.random(len(vocabulary)) < 0.8)
    with worker_pool(2) as pool:
        found = tokens_of(frame, vocabulary, window).sketch(contexts, weights, pool)
    expected = slow_sketch(frame, vocabulary, window, contexts, weights)
    np.testing.assert_allclose(found / SENSITIVITY, expected, atol=1e-4)


@given(
    st.integers(0, 999), WINDOWS, st.sampled_from([2, 30, 3000]), st.sampled_from([1e-6, 1, 1e9])
)
def test_no_patient_moves_a_sketch_by_more_than_the_sensitivity(seed, window, rows, scale):
    others, rng = random_frame(seed), np.random.default_rng(seed)
    added = random_frame(seed + 1, codes=12, rows=rows).assign(patient_id="p10-added")
    vocabulary = vocabulary_of(random_frame(0, codes=10))
    contexts = rng.normal(size=(len(vocabulary), 5)) * scale
    weights = rng.lognormal(0, 4, len(vocabulary))
    with worker_pool(2) as pool:
        before, after = (
            tokens_of(frame, vocabulary, window).sketch(contexts, weights, pool)
            for frame in (others, pd.concat([others, added]))
        )
    squares = int(((after - before) ** 2).sum())
    assert squares <= SENSITIVITY**2
    assert rows < 3000 or squares > 0.99 * SENSITIVITY**2


class Replay:
    """Answers with one data set's noisy releases, and keeps the exact sums it was handed."""

    def __init__(self, answers=None):
        self.budget, self.sums, self.answers = Budget(8, 1e-6), [], answers or []

    def release(self, what, sums, fraction, pool):
        self.sums.append(sums)
        if len(self.answers) < len(self.sums):
            self.answers.append(self.budget.release(what, sums, fraction, pool))
        return self.answers[len(self.sums) - 1]


def test_the_records_reach_the_result_only_through_bounded_releases():
    frame = clustered_frame(0, patients=300)
    vocabulary = vocabulary_of(frame)
    extreme = pd.concat([vocabulary[["modality", "code"]]] * 50).assign(patient_id="extreme")
    results, first = [], Replay()
    second = Replay(first.answers)
    with worker_pool(1) as pool:
        for budget, rows in ((first, frame), (second, pd.concat([frame, extreme]))):
            second.answers = first.answers
            tokens = tokens_of(rows, vocabulary)
            results.append(private_vectors(tokens, len(vocabulary), None, budget, 0, pool))
    for before, after in zip(first.sums, second.sums, strict=True):
        assert 0 < ((after - before) ** 2).sum() <= SENSITIVITY**2
    np.testing.assert_array_equal(results[0].vectors, results[1].vectors)
    assert results[0].precision == results[1].precision


@pytest.mark.parametrize(("epsilon", "delta"), [(0.01, 1e-20), (1, 1e-6), (8, 1e-6), (1000, 0.01)])
def test_the_budget_satisfies_the_exact_gaussian_bound(epsilon, delta):
    from scipy.special import log_ndtr

    mu = np.sqrt(2 * Budget(epsilon, delta).rho)
    # Balle and Wang (2018), Theorem 8.
    plus, minus = log_ndtr(mu / 2 - epsilon / mu), log_ndtr(-mu / 2 - epsilon / mu)
    assert delta / 1000 < np.exp(plus) - np.exp(epsilon + minus) <= delta


def test_the_noise_has_its_stated_size_and_cannot_be_overspent():
    budget = Budget(8, 1e-6)
    with worker_pool(2) as pool:
        noisy, deviation = budget.release("ones", np.full((200, 100), SENSITIVITY), 0.6, pool)
        with pytest.raises(RuntimeError, match="overspend"):
            budget.release("more", np.zeros(1, np.int64), 0.5, pool)
    assert deviation == pytest.approx((2 * 0.6 * 1.052) ** -0.5, rel=0.01)
    assert noisy.std() == pytest.approx(deviation, rel=0.05)
    assert noisy.mean() == pytest.approx(1, abs=0.05)
    assert len(np.unique(noisy)) > 19_000  # No piece repeats another's noise.


def test_a_private_share_is_useful_public_in_its_codes_and_fully_accounted(cli, tmp_path):
    frame = clustered_frame(0, patients=2000)
    absent = pd.DataFrame({"modality": ["drug"], "code": ["absent"]})
    vocabulary = pd.concat([vocabulary_of(frame), absent])
    secret = pd.DataFrame([["p0", "drug", "unlisted"]] * 3, columns=frame.columns)
    pd.concat([frame, secret]).assign(name="local name").to_csv(tmp_path / "e.csv", index=False)
    vocabulary.to_csv(tmp_path / "public.csv", index=False)
    for out in ("one", "two"):
        options = "--epsilon", 8, "--vocabulary", tmp_path / "public.csv", "--dim", 6, "--seed", 3
        assert cli("share", tmp_path / "e.csv", *options, "--out", tmp_path / out).code == 0
    one, two = (ph.load(tmp_path / out) for out in ("one", "two"))

    assert sorted(one.content.features["code"]) == sorted(vocabulary["code"])
    assert list(one.content.features) == ["modality", "code", "name"]
    assert one.content.features["name"].isna().all()
    assert not np.allclose(one.content.vectors, two.content.vectors)
    assert one.site.fingerprint != two.site.fingerprint
    site = json.loads((tmp_path / "one" / "manifest.json").read_text())["site"]
    assert site["patients"] is None and site["withheld_features"] is None
    account = site["privacy"]
    assert sum(release["rho"] for release in account["releases"]) == pytest.approx(account["rho"])
    assert 7.999 < account["epsilon_spent"] <= account["epsilon"] == 8
    assert cluster_contrast(ph.merge(one)) > 0.5


def test_private_shares_merge_with_each_other_only():
    frames = [clustered_frame(seed, patients=1500) for seed in range(3)]
    options = {"epsilon": 8, "vocabulary": vocabulary_of(frames[0]), "dim": 6}
    private = [ph.share(frame, **options) for frame in frames[:2]]
    assert cluster_contrast(ph.merge(private)) > 0.5
    with pytest.raises(ph.InputError, match=r"kinds differ.*--epsilon"):
        ph.merge(private[0], ph.share(frames[2]))


def test_a_budget_too_small_for_the_data_is_said_to_be():
    frame = clustered_frame(0, patients=100)
    with pytest.warns(UserWarning, match="mostly noise"):
        ph.share(frame, epsilon=0.01, vocabulary=vocabulary_of(frame), dim=30)
