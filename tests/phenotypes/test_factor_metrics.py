import numpy as np
import pytest

from phenoloom.phenotypes.metrics import explained_variance, gini, overlap, rmse, sparsity
from tests.phenotypes.tensors import dense_of, planted, random_groups


def test_rmse_divides_the_error_of_all_cells_by_the_filled_ones():
    tensor, dense = random_groups(0, (9, 5, 6))
    factors = [np.random.default_rng(n).random((n, 3), np.float32) for n in dense.shape]
    error = np.linalg.norm(dense - dense_of(factors))
    found = rmse(tensor, factors[1:], factors[0])
    assert found == pytest.approx(error / np.count_nonzero(dense) ** 0.5, rel=1e-5)


def test_the_true_code_factors_explain_all_of_new_patients():
    tensor, truth = planted(1, (30, 12, 10), 3)
    assert explained_variance(tensor, truth[1:]) == pytest.approx(1, abs=1e-5)
    assert 0 < explained_variance(tensor, [factor[:, :1] for factor in truth[1:]]) < 0.99
    assert np.isnan(explained_variance(tensor.take(np.arange(0)), truth[1:]))


def test_overlap_sparsity_and_gini_by_hand():
    first = np.array([[1.0, 0, 2], [0, 3, 0]])  # Cosines 0, 1 and 0.
    second = np.ones((4, 3))  # Cosines 1, 1 and 1.
    assert overlap([first, second]) == pytest.approx((1 + 3) / (3 * 2))
    assert overlap([first[:, :1]]) == 0
    assert sparsity([first, second]) == 15 / 18
    assert (gini([first]), gini([second]), gini([np.eye(10)])) == pytest.approx((0.5, 0, 0.9))
