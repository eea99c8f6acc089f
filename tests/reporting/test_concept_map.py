import numpy as np
import pytest
from scipy.spatial import KDTree

from phenoloom.data.embedding import unit_rows
from phenoloom.reporting.concept_map import lay_out


@pytest.mark.parametrize("size", [400, 6000])
def test_clusters_stay_together(size):
    rng = np.random.default_rng(0)
    cluster = rng.integers(0, 40, size)
    vectors = rng.standard_normal((40, 50))[cluster] + 0.7 * rng.standard_normal((size, 50))
    points = lay_out(unit_rows(vectors).astype(np.float32))
    nearest = KDTree(points).query(points, 4)[1][:, 1:]
    assert (cluster[nearest] == cluster[:, None]).mean() > 0.9


@pytest.mark.parametrize("size", [0, 1, 2, 3, 7, 600])
@pytest.mark.parametrize("dim", [1, 4])
def test_identical_vectors_still_get_places(size, dim):
    points = lay_out(unit_rows(np.ones((size, dim), np.float32)))
    assert points.shape == (size, 2)
    assert ((points >= 0) & (points <= 1)).all()
