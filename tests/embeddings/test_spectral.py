from dataclasses import dataclass

import numpy as np
import pytest

from phenoloom.embeddings.factoring import factor_across
from phenoloom.embeddings.spectral import leading_eigenpairs
from phenoloom.runtime.errors import ConvergenceWarning
from phenoloom.runtime.threads import worker_pool

SIZE = 600  # Above the size that is solved exactly.


@dataclass
class Matrix:
    cells: np.ndarray

    @property
    def size(self):
        return len(self.cells)

    def times(self, block, pool):
        return (self.cells @ block).astype(np.float32)


def with_spectrum(values):
    basis = np.linalg.qr(np.random.default_rng(0).standard_normal((SIZE, len(values))))[0]
    return Matrix(basis * values @ basis.T)


def solve(matrix, rank, **options):
    with worker_pool(2) as pool:
        return leading_eigenpairs(matrix, rank, pool=pool, **options)


SPECTRA = {
    "flat": np.linspace(1, -1, SIZE),
    "steep": 0.6 ** np.arange(SIZE),
    "large negative values": np.r_[np.linspace(2, 0, 500), -np.geomspace(1, 50, 100)],
    "rank three": np.array([3e6, 2e6, 1e6]),
    "repeated": np.r_[np.ones(50), np.zeros(100)],
    "zero": np.zeros(1),
}


@pytest.mark.parametrize("by_magnitude", [False, True])
@pytest.mark.parametrize("name", SPECTRA)
def test_lanczos_finds_the_leading_pairs(name, by_magnitude):
    spectrum = np.pad(SPECTRA[name], (0, SIZE - len(SPECTRA[name])))
    matrix = with_spectrum(SPECTRA[name])
    values, vectors = solve(matrix, 20, by_magnitude=by_magnitude)
    key = np.abs if by_magnitude else np.array
    largest = np.sort(key(spectrum))[::-1][:20]
    np.testing.assert_allclose(key(values), largest, atol=1e-3 * largest[0])
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(20), atol=1e-4)
    residual = matrix.cells @ vectors - vectors * values
    assert np.linalg.norm(residual) <= 1.1e-3 * np.linalg.norm(values)


def test_signs_do_not_depend_on_the_seed():
    matrix = with_spectrum(SPECTRA["steep"])
    np.testing.assert_allclose(solve(matrix, 5)[1], solve(matrix, 5, seed=1)[1], atol=1e-4)


def test_a_solver_that_stops_short_says_so():
    with pytest.warns(ConvergenceWarning):
        solve(with_spectrum(SPECTRA["flat"]), 3, tolerance=0)


@pytest.mark.parametrize("sizes", [(30, 12), (30, 12, 7), (20, 9, 9, 40)])
def test_vectors_are_recovered_from_the_blocks_between_sides(sizes):
    side = np.repeat(np.arange(len(sizes)), sizes)
    truth = np.random.default_rng(0).standard_normal((len(side), 3))
    across = side[:, None] != side
    with worker_pool(1) as pool:
        vectors = factor_across(Matrix(truth @ truth.T * across), side, 3, pool, 0).vectors
    # With three sides or more, the unseen blocks within a side are determined too.
    determined = across | (len(sizes) > 2)
    error = (vectors @ vectors.T - truth @ truth.T)[determined]
    assert np.sqrt(np.mean(error**2)) < 0.05
