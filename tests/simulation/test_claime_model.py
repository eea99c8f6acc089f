import numpy as np
import pytest

import phenoloom as ph
from phenoloom.embeddings.records import token_matrix
from phenoloom.evaluation.subspace import subspace_error


@pytest.mark.parametrize("setting", ["case1", "case2", "corollary", "skewed"])
def test_the_truth_is_centred_and_the_seed_decides_the_records(setting):
    first, again, other = (ph.simulate(setting, patients=200, seed=seed) for seed in (0, 0, 1))
    for rows in first.truth.features.groupby("modality").indices.values():
        assert np.abs(first.truth.vectors[rows].mean(axis=0)).max() < 1e-6
    assert first.events.to_pandas().equals(again.events.to_pandas())
    assert not first.events.to_pandas().equals(other.events.to_pandas())
    assert first.events.provenance.synthetic


def test_without_noise_the_counts_follow_the_softmax():
    drawn = ph.simulate("case1", patients=20_000, features=20, c=1e9)
    counts = token_matrix(drawn.events, drawn.truth.features).toarray()[:, :10]
    odds = np.exp(drawn.states.to_numpy() @ drawn.truth.vectors[:10].T)
    expected = odds / odds.sum(axis=1, keepdims=True) * counts.sum(axis=1, keepdims=True)
    assert ((counts - expected) ** 2 / expected).sum(axis=1).mean() == pytest.approx(9, rel=0.02)
    assert counts.sum(axis=1).mean() == pytest.approx(50, rel=0.01)


def test_under_the_corollary_concatenation_learns_the_noise():
    drawn = ph.simulate("corollary", features=40)
    claime, concate = (
        subspace_error(ph.embed(drawn.events, method=method, dim=4), drawn.truth)
        for method in ("claime", "concate")
    )
    assert claime < 0.7 and concate > 2


def test_skewed_frequencies_span_orders_of_magnitude():
    events = ph.count(ph.simulate("skewed", patients=3000).events).features["events"]
    assert events.max() > 500 * events.min()
