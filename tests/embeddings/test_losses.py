"""Propositions 2.1 and 2.2, the gradients, and the high-temperature limit."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phenoloom.cooccurrence.counting import count_events
from phenoloom.data.assembly import events_from_table
from phenoloom.embeddings.cells import Cells
from phenoloom.embeddings.contrastive import cl_association, claime_association
from phenoloom.embeddings.losses import Loss
from phenoloom.embeddings.records import token_matrix
from phenoloom.runtime.threads import worker_pool
from tests.builders import random_frame

seeds = st.integers(0, 10_000)


def problem(seed, sides, temperature=None, rows=150):
    """With one side, the two modalities are concatenated."""
    frame = random_frame(
        seed, patients=9, codes=4, rows=rows, modalities=list("abc")[: max(sides, 2)]
    )
    events = events_from_table(frame[["patient_id", "modality", "code"]])
    side = pd.factorize(events.features["modality"])[0] * (sides > 1)
    loss = Loss(token_matrix(events, events.features), side)
    loss.temperature = temperature
    rng = np.random.default_rng(seed)
    return events, loss, rng.standard_normal((len(side), 2)) / 3, rng


def exact(loss, vectors):
    return loss.at(vectors, np.arange(loss.patients)[None])[0]


@given(seeds, st.sampled_from([1, 2, 3]))
def test_a_linear_loss_is_the_distance_to_its_pmi_matrix(seed, sides):
    events, loss, vectors, _ = problem(seed, sides)
    with worker_pool(1) as pool:
        cells = Cells(count_events(events), pool)
        operator = cl_association(cells) if sides == 1 else claime_association(cells, loss.side)
        pmi = operator.times(np.eye(cells.size), pool)
    counted = (loss.side[:, None] < loss.side) | (sides == 1)
    distance = np.square(vectors @ vectors.T - pmi)[counted].sum() / 2
    constant = -np.square(pmi)[counted].sum() / 2
    assert exact(loss, vectors) == pytest.approx(distance + constant, abs=1e-5)


def test_the_softmax_loss_is_equation_2_4():
    eta = 0.7
    events, loss, vectors, _ = problem(0, 2, eta)
    x = token_matrix(events, events.features).toarray()
    lengths, sums = [], []
    for side in (0, 1):
        own = x[:, loss.side == side]
        gamma = own.T @ (own.sum(axis=1) - 1)
        lengths.append(own.sum(axis=1))
        sums.append(own / (gamma / gamma.sum()) @ vectors[loss.side == side])
    (t1, t2), s = lengths, sums[0] @ sums[1].T
    positives = t1 @ t2
    negatives = t1.sum() * t2.sum() - positives
    total = 0
    for i in range(len(x)):
        alpha = positives * (t2.sum() - t2[i]) / (negatives * t2[i])
        terms = t1[i] * t2 * np.exp(alpha * s[i] / (t1[i] * t2 * eta))
        own = np.exp(s[i, i] / (t1[i] * t2[i] * eta))
        total -= t1[i] * t2[i] / positives * np.log(own / np.delete(terms, i).sum())
    penalty = np.square(vectors[loss.side == 0] @ vectors[loss.side == 1].T).sum() / 2
    assert exact(loss, vectors) == pytest.approx(eta * total + penalty)


@given(seeds, st.sampled_from([(1, None), (2, None), (3, None), (2, 2.0), (3, 5.0)]))
def test_gradients_match_finite_differences(seed, kind):
    # So few rows leave some records without a modality, and the last batch is not full.
    _, loss, vectors, rng = problem(seed, *kind, rows=35)
    batches = loss.deal(3, rng)
    step = 1e-6 * rng.standard_normal(vectors.shape)
    change = loss.at(vectors + step, batches)[0] - loss.at(vectors - step, batches)[0]
    gradient = loss.at(vectors, batches)[1]()
    assert np.vdot(gradient, step) == pytest.approx(change / 2, rel=1e-4, abs=1e-11)


def test_the_softmax_loss_tends_to_the_linear_one():
    _, loss, vectors, _ = problem(1, 2)
    linear = exact(loss, vectors)
    gaps = []
    for loss.temperature in (10, 100, 1000):
        gaps.append(abs(exact(loss, vectors) - exact(loss, 0 * vectors) - linear))
    assert gaps[1] == pytest.approx(gaps[0] / 10, rel=0.1)
    assert gaps[2] == pytest.approx(gaps[1] / 10, rel=0.1)


@pytest.mark.parametrize("sides", [1, 2])
def test_sampled_negatives_are_unbiased(sides):
    _, loss, vectors, rng = problem(2, sides)
    sampled = np.array([loss.at(vectors, loss.deal(3, rng))[0] for _ in range(2000)])
    assert abs(sampled.mean() - exact(loss, vectors)) < 4 * sampled.std() / np.sqrt(len(sampled))
