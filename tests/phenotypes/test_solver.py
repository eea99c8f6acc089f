import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import nnls

from phenoloom.phenotypes import least_squares
from phenoloom.phenotypes import tensor as tensor_module
from phenoloom.phenotypes.factors import unit_columns
from phenoloom.phenotypes.least_squares import project
from phenoloom.phenotypes.metrics import overlap
from phenoloom.phenotypes.paper import PAPER_METHODS, fit_paper_method
from phenoloom.phenotypes.solver import factorize
from phenoloom.runtime.errors import ConvergenceWarning, InputError
from tests.phenotypes.tensors import dense_of, planted, random_groups

pytestmark = pytest.mark.filterwarnings("error")


def side_information(shape):
    """Alternating outcomes, and graphs that link each code to the next."""
    graphs = [sparse.csr_array(np.eye(n) + np.eye(n, k=1) + np.eye(n, k=-1)) for n in shape[1:]]
    return {"outcome": np.arange(shape[0]) % 2.0, "graphs": [(g / 3).astype("f") for g in graphs]}


@pytest.mark.parametrize("shape", [(60, 40), (60, 25, 20), (1500, 25, 20), (40, 20, 15, 15)])
def test_planted_factors_are_recovered(shape):
    tensor, truth = planted(1, shape, 5)
    result = factorize(tensor, 5, threads=1)
    assert result.converged
    assert result.relative_error < 0.005
    for found, true in zip(result.factors, truth, strict=True):
        assert (unit_columns(true).T @ found).max(axis=1).min() > 0.99


@given(
    st.integers(0, 10**6),
    st.sampled_from(PAPER_METHODS),
    st.sampled_from([(20, 6), (20, 6, 1), (20, 6, 9), (20, 4, 5, 3)]),
    st.sampled_from([1, 3, 12]),
    st.sampled_from([None, 0, 30]),
)
def test_the_objective_never_rises_and_the_history_is_true(seed, method, shape, rank, weight):
    tensor, dense = random_groups(seed, shape, most_groups=6)
    options = side_information(shape) | {"supervision": weight, "similarity": weight}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        result = fit_paper_method(tensor, rank, method, **options, max_sweeps=60, threads=1)
    assert (np.diff(result.history["objective"]) <= 0).all()
    error = ((dense - dense_of([result.memberships, *result.code_factors])) ** 2).sum()
    assert result.relative_error**2 == pytest.approx(error / (dense**2).sum(), abs=1e-5)
    assert (np.diff(result.weights) <= 0).all()
    for factor in result.factors:
        assert factor.min() >= 0
        np.testing.assert_allclose(np.linalg.norm(factor, axis=0), result.weights > 0, atol=1e-5)


@pytest.mark.parametrize("method", PAPER_METHODS)
def test_threads_and_the_scale_of_the_counts_change_nothing(monkeypatch, method):
    monkeypatch.setattr(tensor_module, "_ENTRIES_A_CHUNK", 100)
    monkeypatch.setattr(least_squares, "_ROWS_A_CHUNK", 70)
    tensor, _ = random_groups(0, (400, 8, 9))
    options = side_information(tensor.shape)
    one = fit_paper_method(tensor, 4, method, **options, threads=1)
    three = fit_paper_method(tensor, 4, method, **options, threads=3)
    larger = fit_paper_method(tensor.scaled(np.full(400, 1024.0)), 4, method, **options, threads=1)
    for m in range(3):
        np.testing.assert_array_equal(one.factors[m], three.factors[m])
        np.testing.assert_allclose(one.factors[m], larger.factors[m], atol=1e-4)
    np.testing.assert_allclose(larger.weights, 1024 * one.weights, rtol=1e-4)


def test_dead_and_duplicate_components_are_replaced():
    tensor, truth = planted(2, (80, 25, 20), 5)
    start = [factor[:, [0, 0, 1, 2, 3]] * [1, 1, 1, 1, 0] for factor in truth[1:]]
    assert factorize(tensor, 5, start=start, revivals=0, threads=1).relative_error > 0.1
    assert factorize(tensor, 5, start=start, threads=1).relative_error < 0.005


def test_each_penalty_does_its_job():
    tensor, _ = random_groups(0, (300, 12, 12))
    options = side_information(tensor.shape) | {"supervision": 0.5, "similarity": 2, "threads": 1}
    fits = {name: fit_paper_method(tensor, 4, name, **options) for name in PAPER_METHODS}

    def unexplained_labels(name):
        design = np.column_stack([fits[name].memberships, np.ones(300)])
        return np.linalg.lstsq(design, options["outcome"])[1][0]

    for name in ("similarity", "kim"):
        assert overlap(fits[name].code_factors) < overlap(fits["cp"].code_factors) / 2
    for name in ("supervised", "kim"):
        assert unexplained_labels(name) < 0.8 * unexplained_labels("cp")


def test_stopping_early_warns():
    with pytest.warns(ConvergenceWarning, match="--max-sweeps"):
        result = factorize(random_groups(0, (50, 8, 9))[0], 4, max_sweeps=2, threads=1)
    assert (result.converged, len(result.history)) == (False, 2)


def test_projection_equals_nnls_whoever_else_is_projected():
    tensor, dense = random_groups(3, (90, 6, 7))
    codes = [np.random.default_rng(n).random((n, 4), np.float32) ** 3 for n in (6, 7)]
    basis = np.einsum("jr,kr->jkr", *codes).reshape(-1, 4)
    memberships = project(tensor, codes, threads=1)
    np.testing.assert_allclose(memberships, [nnls(basis, o.ravel())[0] for o in dense], atol=1e-3)
    alone = project(tensor.take(np.array([77])), codes, threads=1)
    np.testing.assert_array_equal(alone[0], memberships[77])


def test_tensorly_rebuilds_the_tensor():
    tensorly = pytest.importorskip("tensorly")
    tensor, truth = planted(1, (30, 12, 10), 3)
    rebuilt = tensorly.cp_to_tensor(factorize(tensor, 3, threads=1).to_tensorly())
    np.testing.assert_allclose(rebuilt, dense_of(truth), atol=0.05)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"rank": 0}, "--rank"),
        ({"rank": 501}, "--rank"),
        ({"method": "als"}, "--method"),
        ({"max_sweeps": 0}, "--max-sweeps"),
        ({"tolerance": np.nan}, "--tolerance"),
        ({"supervision": -1}, "--supervision"),
        ({"similarity": np.inf}, "--similarity"),
        ({"outcome": None}, "--labels"),
        ({"outcome": np.ones(20)}, "--labels"),
        ({"graphs": None}, "embedding"),
        ({"tensor": random_groups(0, (20, 3, 3), most_groups=0)[0]}, "empty"),
    ],
)
def test_a_bad_setting_is_named(options, named):
    usual = {"tensor": random_groups(0, (20, 3, 3))[0], "rank": 2, "method": "kim"}
    with pytest.raises(InputError, match=named):
        fit_paper_method(**usual | side_information((20, 3, 3)) | options)
