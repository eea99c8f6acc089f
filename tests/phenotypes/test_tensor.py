import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from phenoloom.phenotypes import tensor as tensor_module
from phenoloom.phenotypes.fibres import capped, from_cells
from phenoloom.phenotypes.tensor import GroupedTensor, number_rows
from phenoloom.runtime.threads import worker_pool
from tests.phenotypes.tensors import random_groups

seeds = st.integers(0, 2**32 - 1)
shapes = st.lists(st.integers(1, 6), min_size=2, max_size=5).map(tuple)


@given(seeds, shapes, st.sampled_from([1, 5, 32, 33, 70]))
def test_mttkrp_equals_einsum(seed, shape, rank):
    tensor, dense = random_groups(seed, shape)
    rng = np.random.default_rng(seed)
    factors = [rng.random((size, rank), np.float32) for size in shape]
    letters = "ijklm"[: len(shape)]
    with worker_pool(1) as pool:
        for mode, letter in enumerate(letters):
            others = "".join(f",{other}r" for other in letters if other != letter)
            given_factors = factors[:mode] + factors[mode + 1 :]
            expected = np.einsum(f"{letters}{others}->{letter}r", dense, *given_factors)
            np.testing.assert_allclose(tensor.mttkrp(factors, mode, pool), expected, rtol=1e-5)


@given(seeds, shapes, st.sampled_from([2, 400]))
def test_norms_and_cells_equal_those_of_the_dense_tensor(seed, shape, groups):
    tensor, dense = random_groups(seed, shape, groups)
    np.testing.assert_allclose(tensor.squared_norms, (dense**2).reshape(shape[0], -1).sum(axis=1))
    np.testing.assert_array_equal(tensor.to_coo().toarray(), dense)
    assert tensor.nnz == np.count_nonzero(dense)


def test_expansion_in_many_batches_gives_the_same_cells(monkeypatch):
    monkeypatch.setattr(tensor_module, "_CELLS_A_BATCH", 20)
    tensor, dense = random_groups(0, (30, 5, 6))
    np.testing.assert_array_equal(capped(tensor, 2).to_coo().toarray(), np.minimum(dense, 2))


def test_the_norm_of_a_record_with_a_million_groups_is_not_quadratic():
    groups = 1_000_000
    mode = sparse.csr_array((np.ones(groups), np.arange(groups) % 10, np.arange(groups + 1)))
    tensor = GroupedTensor.from_modes(np.array([0, groups]), [mode, mode])
    assert tensor.squared_norm == 10 * (groups / 10) ** 2


@given(seeds, shapes, st.sampled_from([0.5, 1, 3]))
def test_a_cap_limits_every_cell(seed, shape, cap):
    tensor, dense = random_groups(seed, shape)
    limited = capped(tensor, cap)
    np.testing.assert_array_equal(limited.to_coo().toarray(), np.minimum(dense, cap))
    assert limited.squared_norm == pytest.approx((np.minimum(dense, cap) ** 2).sum())


@given(seeds, shapes)
def test_cells_in_any_order_and_repeated_add_up(seed, shape):
    rng = np.random.default_rng(seed)
    coordinates = tuple(rng.integers(0, size, 60) for size in shape)
    values, dense = rng.integers(0, 3, 60), np.zeros(shape)
    np.add.at(dense, coordinates, values)
    np.testing.assert_array_equal(from_cells(coordinates, values, shape).to_coo().toarray(), dense)


def test_equal_fibres_share_a_group():
    dense = np.einsum("i,j,k->ijk", np.ones(3), [1, 0, 1, 1], [2, 5, 0])
    tensor = from_cells(dense.nonzero(), dense[dense.nonzero()], dense.shape)
    assert tensor.offsets.tolist() == [0, 1, 2, 3]


@given(seeds, shapes)
def test_taking_and_scaling_act_on_cells(seed, shape):
    tensor, dense = random_groups(seed, shape)
    rng = np.random.default_rng(seed)
    patients = rng.integers(0, shape[0], 4)
    np.testing.assert_array_equal(tensor.take(patients).to_coo().toarray(), dense[patients])
    scales = [rng.random(size) for size in shape]
    for scale in np.ix_(*scales):
        dense = dense * scale
    scaled = tensor.scaled(scales[0], scales[1:])
    np.testing.assert_allclose(scaled.to_coo().toarray(), dense, rtol=1e-5)


def test_rows_are_numbered_when_their_joint_key_would_overflow():
    rows = np.random.default_rng(0).choice([0, 7, 2**31 - 1], (200, 4))
    number, distinct = number_rows(rows.T)
    np.testing.assert_array_equal(distinct, np.unique(rows, axis=0))
    np.testing.assert_array_equal(distinct[number], rows)
