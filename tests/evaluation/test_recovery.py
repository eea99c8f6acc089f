from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phenoloom.evaluation.recovery import match_phenotypes

MODES = ("diagnosis", "drug")


def table(weights):
    rows = [(r + 1, MODES[m], f"c{j}", w) for (r, m, j), w in np.ndenumerate(weights) if w]
    return pd.DataFrame(rows, columns=["phenotype", "modality", "code", "weight"])


@given(st.integers(0, 10_000))
def test_the_match_is_the_best_of_all_assignments(seed):
    rng = np.random.default_rng(seed)
    planted, found = rng.random((3, 2, 5)) ** 4, rng.random((4, 2, 5)) ** 4
    unit = [w / np.linalg.norm(w, axis=2, keepdims=True) for w in (planted, found)]
    lower = np.einsum("pmj,fmj->pfm", *unit).min(axis=2)
    best = max(permutations(range(4), 3), key=lambda order: lower[range(3), order].sum())
    match = match_phenotypes(table(found), table(planted))
    assert match["phenotype"].tolist() == [column + 1 for column in best]
    assert match["cosine"].to_numpy() == pytest.approx(lower[range(3), best])


def test_one_found_phenotype_serves_only_one_planted():
    planted = np.array([[[1, 1], [1, 0]], [[1, 0.9], [1, 0]]])
    match = match_phenotypes(table(7 * planted[:1]), table(planted))
    assert match["cosine"].tolist() == pytest.approx([1, 0])
    assert match["phenotype"].isna().tolist() == [False, True]


def test_a_missing_mode_scores_zero():
    match = match_phenotypes(table(np.array([[[1.0], [0.0]]])), table(np.ones((1, 2, 1))))
    assert match.loc[0, ["cosine", "cosine_diagnosis", "cosine_drug"]].tolist() == [0, 1, 0]
