from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import phenoloom as ph
from phenoloom.evaluation.subspace import subspace_error

FEATURES = pd.DataFrame(
    {"modality": ["diagnosis"] * 8 + ["drug"] * 6, "code": list("abcdefghijklmn"), "name": None}
)


def embedding_of(seed):
    return ph.Embedding(FEATURES, np.random.default_rng(seed).normal(size=(14, 3)).astype("f4"))


def table_of(pairs, **columns):
    rows = [[*FEATURES.iloc[a, :2], *FEATURES.iloc[b, :2]] for a, b in pairs]
    names = ["modality_a", "code_a", "modality_b", "code_b"]
    return pd.DataFrame(rows, columns=names).assign(**columns)


@given(seed=st.integers(0, 999), across=st.booleans())
def test_auc_ranks_known_pairs_among_those_of_the_same_two_modalities(seed, across):
    embedding = embedding_of(seed)
    matched = [(a, b) for a, b in combinations(range(14), 2) if a < 8 and (b >= 8) == across]
    known = matched[seed % 3 :: 4]
    listed = table_of([*known, known[0][::-1], (0, 0)], relation="r")
    listed = pd.concat([listed, listed[:1].assign(code_a="unknown")])
    cosines = embedding.unit_vectors() @ embedding.unit_vectors().T
    expected = roc_auc_score([pair in known for pair in matched], [cosines[p] for p in matched])
    row = ph.evaluate_embedding(embedding, known_pairs=listed)["known_pairs"].iloc[0]
    assert row["auc"] == pytest.approx(expected, abs=0.004)  # Cosines are rounded.
    assert row["low"] <= row["auc"] <= row["high"]
    assert (row["pairs"], row["covered"]) == (len(known) + 1, len(known))


def test_tau_is_one_for_ratings_in_the_order_of_the_cosines():
    units = embedding_of(0).unit_vectors()
    tables = [
        table_of([(a, b) for b in range(8, 14)], relevance=sign * units[8:] @ units[a])
        for a, sign in ((0, 1), (1, -1))
    ]
    scores = ph.evaluate_embedding(
        embedding_of(0), relevance=pd.concat(tables).assign(modality_b="Drug")
    )["relevance"]
    assert scores["tau"].tolist() == pytest.approx([1, -1])


@given(st.integers(1, 999))
def test_err_is_the_largest_distance_between_projections(seed):
    ours, truth = embedding_of(seed), embedding_of(0)
    distances = [
        np.linalg.norm(a @ np.linalg.pinv(a) - b @ np.linalg.pinv(b))
        for rows in (slice(8), slice(8, 14))
        for a, b in [(ours.vectors[rows], truth.vectors[rows])]
    ]
    assert subspace_error(ours, truth) == pytest.approx(max(distances), abs=1e-4)
