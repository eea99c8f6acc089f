import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from phenoloom.phenotypes.least_squares import Quadratic, gram_of, loss_in
from phenoloom.phenotypes.penalties import SimilarityPenalty, SupervisedPenalty
from phenoloom.runtime.threads import worker_pool
from tests.phenotypes.tensors import dense_of, random_groups

seeds = st.integers(0, 2**32 - 1)


@pytest.fixture(scope="module")
def pool():
    with worker_pool(1) as opened:
        yield opened


def finite_differences(function, at, step=1e-5):
    at = at.astype(float)
    units = np.eye(at.size).reshape(-1, *at.shape) * step
    return np.reshape([function(at + u) - function(at - u) for u in units], at.shape) / (2 * step)


def model_of(term, factor):
    rank = factor.shape[1]
    return term.added_to(Quadratic(np.zeros((rank, rank)), np.zeros_like(factor)), 1.0, 1.0)


def gradient_of(model, factor):
    slope = factor @ model.gram - model.linear
    if len(model.bend):
        slope += np.outer(model.bend * (factor @ model.direction) - model.push, model.direction)
    return slope


def labelled_factor(seed, patients=25):
    rng = np.random.default_rng(seed)
    factor = rng.random((patients, 3), np.float32) * np.float32([1, 30, 0.1])
    outcome = (factor[:, 0] + rng.normal(0, 0.3, patients) > 0.6).astype(float)
    outcome[:4] = 0, 1, np.nan, np.nan
    return factor, outcome


def supervised_value(factor, outcome, theta, intercept):
    known = ~np.isnan(outcome)
    rate = outcome[known].mean()
    loss = np.log1p(np.exp(-(2 * outcome - 1) * (factor @ theta + intercept)))[known].mean()
    size = np.abs(theta) * np.sqrt((factor**2).mean(axis=0))
    entropy = -rate * np.log(rate) - (1 - rate) * np.log(1 - rate)
    return loss / entropy + 0.01 * (0.1 * size.sum() + 0.45 * size @ size)


@pytest.mark.parametrize("mode", range(4))
def test_the_gradient_of_the_loss(pool, mode):
    tensor, dense = random_groups(0, (5, 4, 3, 2))
    factors = [np.random.default_rng(n).random((n, 2), np.float32) for n in dense.shape]
    loss = loss_in(tensor, factors, [gram_of(factor, pool) for factor in factors], mode, pool)

    def value(factor):
        return ((dense - dense_of([*factors[:mode], factor, *factors[mode + 1 :]])) ** 2).sum() / 2

    expected = finite_differences(value, factors[mode])
    np.testing.assert_allclose(gradient_of(loss, factors[mode]), expected, atol=1e-4)


@given(seeds)
def test_the_value_and_gradient_of_the_similarity_penalty(pool, seed):
    rng = np.random.default_rng(seed)
    graph, factor = rng.random((7, 7), np.float32), rng.random((7, 3), np.float32)
    graph += graph.T
    penalty = SimilarityPenalty(1, sparse.csr_array(graph), 0.3)
    term = penalty.at(factor, gram_of(factor, pool), None, pool)

    def value(factor):
        return 0.3 * ((graph - factor * term.scales @ factor.T) ** 2).sum() / (graph**2).sum()

    assert term.value == pytest.approx(value(factor), abs=1e-6)
    expected = finite_differences(value, factor)
    np.testing.assert_allclose(gradient_of(model_of(term, factor), factor), expected, atol=1e-6)
    rescaled = factor * np.float32([100, 1, 0.01])
    again = penalty.at(rescaled, gram_of(rescaled, pool), None, pool)
    assert again.value == pytest.approx(term.value, abs=1e-5)


@given(seeds)
def test_the_supervised_model_touches_the_penalty_and_lies_above_it(pool, seed):
    factor, outcome = labelled_factor(seed)
    term = SupervisedPenalty(outcome, 0.3).at(factor, gram_of(factor, pool), None, pool)
    model = model_of(term, factor)

    def value(factor):
        return 0.3 * supervised_value(factor, outcome, term.theta, term.intercept)

    assert term.value == pytest.approx(value(factor), rel=1e-5)
    expected = finite_differences(value, factor)
    np.testing.assert_allclose(gradient_of(model, factor), expected, atol=1e-5)
    other = labelled_factor(seed + 1)[0]
    rise = (gradient_of(model, (factor + other) / 2) * (other - factor)).sum()
    assert value(other) <= term.value + rise + 1e-6


def test_theta_converges_to_the_elastic_net_fit(pool):
    factor, outcome = labelled_factor(0, patients=400)
    penalty, term = SupervisedPenalty(outcome, 1.0), None
    for _ in range(30):
        term = penalty.at(factor, gram_of(factor, pool), term, pool)
    known = ~np.isnan(outcome)
    reference = LogisticRegression(
        C=penalty.unit / 0.01, l1_ratio=0.1, solver="saga", tol=1e-9, max_iter=10_000
    ).fit((factor / term.spread)[known], outcome[known])
    np.testing.assert_allclose(term.theta * term.spread, reference.coef_[0], atol=5e-3)


@given(seeds, st.integers(1, 7), st.integers(1, 150), st.booleans())
def test_the_row_update_reaches_the_constrained_minimum(pool, seed, rank, rows, bent):
    rng = np.random.default_rng(seed)
    basis = rng.normal(size=(3 * rank + 5, rank))
    extra = (rng.normal(size=rank), rng.random(rows), rng.normal(size=rows)) if bent else ()
    model = Quadratic(basis.T @ basis, rng.normal(size=(rows, rank)), *extra)
    solution = model.descend(rng.random((rows, rank)), 300, pool)
    assert solution.min() >= 0
    np.testing.assert_allclose(np.minimum(solution, gradient_of(model, solution)), 0, atol=1e-4)
