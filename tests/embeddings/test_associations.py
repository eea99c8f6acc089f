"""Each association matrix against the formula, computed slowly from the patients' counts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phenoloom.cooccurrence.counting import count_events
from phenoloom.data.assembly import events_from_table
from phenoloom.embeddings import cells as cells_module
from phenoloom.embeddings.auto import auto_association
from phenoloom.embeddings.cells import Cells
from phenoloom.embeddings.contrastive import cl_association, claime_association
from phenoloom.embeddings.kpca import kernel_association
from phenoloom.embeddings.pmi import pmi_association
from phenoloom.embeddings.records import token_matrix
from phenoloom.runtime.threads import worker_pool
from tests.builders import events_of, random_frame

seeds = st.integers(0, 10_000)


def untimed(seed, **shape):
    return events_from_table(random_frame(seed, **shape)[["patient_id", "modality", "code"]])


def full(build, counts, keep=None):
    with worker_pool(2) as pool:
        cells = Cells(counts, pool, keep)
        return build(cells).times(np.eye(cells.size), pool)


def claime(cells):
    return claime_association(cells, cells.modality)


def tokens_and_pairs(events):
    x = token_matrix(events, events.features).toarray()
    return x, x.T @ x - np.diag(x.sum(axis=0))


def cross_patient(left, right):
    n = len(left)
    return sum(np.outer(left[i], right[j]) for i in range(n) for j in range(n) if i != j)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=2e-5 * max(np.abs(expected).max(), 1))


@given(seeds)
def test_claime_is_the_matrix_of_proposition_2_1(seed):
    events = untimed(seed, patients=12)
    x, pairs = tokens_and_pairs(events)
    one = (events.features["modality"] == "diagnosis").to_numpy()
    q1, q2 = (pairs[s][:, s].sum(axis=1) / pairs[s][:, s].sum() for s in (one, ~one))
    same, different = pairs[one][:, ~one], cross_patient(x[:, one], x[:, ~one])
    expected = (same / same.sum() - different / different.sum()) / np.outer(q1, q2)
    matrix = full(claime, count_events(events))
    assert_close(matrix[one][:, ~one], expected)
    assert_close(matrix[~one][:, one], expected.T)
    assert not matrix[one][:, one].any()


@given(seeds)
def test_cl_is_the_matrix_of_proposition_2_2(seed):
    events = untimed(seed, patients=12)
    x, pairs = tokens_and_pairs(events)
    q, different = pairs.sum(axis=1) / pairs.sum(), cross_patient(x, x)
    expected = (pairs / pairs.sum() - different / different.sum()) / np.outer(q, q)
    assert_close(full(cl_association, count_events(events)), expected)


def test_with_a_window_the_negative_term_is_the_product_of_margins():
    counts = count_events(events_from_table(random_frame(1)), window=7)
    pairs = counts.matrix().toarray()
    within, cross = (pairs[:8, :8], pairs[8:, 8:]), pairs[:8, 8:] / pairs[:8, 8:].sum()
    q1, q2 = (block.sum(axis=1) / block.sum() for block in within)
    expected = (cross - np.outer(cross.sum(axis=1), cross.sum(axis=0))) / np.outer(q1, q2)
    assert_close(full(claime, counts)[:8, 8:], expected)
    q = pairs.sum(axis=1) / pairs.sum()
    assert_close(full(cl_association, counts), pairs / pairs.sum() / np.outer(q, q) - 1)


def test_a_code_that_is_always_alone_takes_its_share_of_tokens():
    records = {"1": "a b X", "2": "a b Y", "3": "c X", "4": "c X", "5": "a Y"}
    rows = [
        (patient, "drug" if code.isupper() else "diagnosis", code)
        for patient, codes in records.items()
        for code in codes.split()
    ]
    # c is in both its records with X: D / N = 2 / 7, and (m m' - D) / K = (2 * 3 - 2) / 28.
    expected = (2 / 7 - 4 / 28) / (2 / 7 * 3 / 5)
    assert full(claime, count_events(events_of(rows)))[2, 3] == pytest.approx(expected, rel=1e-5)


@given(seeds, st.booleans())
def test_pmi_is_zero_in_empty_cells(seed, positive):
    events = untimed(seed, rows=70)
    pairs = tokens_and_pairs(events)[1]
    totals = pairs.sum(axis=1)
    with np.errstate(all="ignore"):
        pmi = np.where(pairs > 0, np.log(pairs * pairs.sum() / np.outer(totals, totals)), 0)
    matrix = full(lambda cells: pmi_association(cells, positive=positive), count_events(events))
    assert_close(matrix, pmi.clip(0) if positive else pmi)


@pytest.mark.parametrize("association", [pmi_association, cl_association])
def test_debiasing_removes_what_record_lengths_add(association):
    """Codes are drawn independently, so the true PMI is zero. Records are long on one side."""
    rng = np.random.default_rng(0)
    rows = [
        (str(patient), modality, str(code))
        for patient in range(3000)
        for modality, length in zip(("a", "b"), rng.permutation([2, 12]), strict=True)
        for code in rng.integers(0, 3, length)
    ]
    counts = count_events(events_of(rows))
    assert np.abs(full(association, counts)).min() > 0.3
    assert np.abs(full(lambda cells: association(cells, cells.modality), counts)).max() < 0.06


def test_the_kernel_is_scikit_learns_centred_gaussian():
    from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
    from sklearn.preprocessing import KernelCenterer, normalize

    counts = count_events(untimed(0, codes=150, rows=2000))
    rows = normalize(counts.matrix().toarray())
    gamma = 1 / (2 * euclidean_distances(rows, squared=True).mean())
    expected = KernelCenterer().fit_transform(rbf_kernel(rows, gamma=gamma))
    assert_close(full(kernel_association, counts), expected)


@given(seeds)
def test_auto_is_the_balanced_root_less_independence(seed):
    counts = count_events(untimed(seed))
    weighted = counts.matrix("weighted").toarray()
    k = 8 * np.triu(weighted).sum() / counts.values["count"].sum()
    matrix = np.sqrt(weighted + k) - np.sqrt(k)
    for _ in range(4):
        scale = np.linalg.norm(matrix, axis=1) ** -0.5
        matrix *= np.outer(scale, scale)
    for rows in (slice(8), slice(8, None)):
        for columns in (slice(8), slice(8, None)):
            block = matrix[rows, columns]
            block -= np.outer(block.sum(axis=1), block.sum(axis=0)) / block.sum()
    assert_close(full(auto_association, counts), matrix)


@pytest.mark.parametrize("build", [auto_association, claime, cl_association, kernel_association])
def test_sparse_strips_and_a_mask_give_the_matrix_of_filtered_counts(build, monkeypatch):
    counts = count_events(untimed(3, patients=300, codes=200, rows=1500))
    expected = full(build, counts.frequent(4))
    monkeypatch.setattr(cells_module, "_ALWAYS_DENSE", 0)
    monkeypatch.setattr(cells_module, "_STRIP_CELLS", 100)
    keep = (counts.features["patients"] >= 4).to_numpy()
    assert_close(full(build, counts, keep), expected)


@given(seeds, st.booleans())
def test_tokens_are_those_that_counting_sees(seed, with_counts):
    frame = random_frame(seed, days=4)
    frame.loc[::3, "time"] = None
    if with_counts:
        frame["count"] = frame.index % 4 + 1
    events = events_from_table(frame, patient_ids=["no events", "zz"])
    features = count_events(events, window="patient").features
    assert token_matrix(events, features).sum(axis=0).tolist() == features["events"].tolist()
