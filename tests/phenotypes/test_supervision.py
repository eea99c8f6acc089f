import numpy as np
from scipy import sparse
from scipy.optimize import approx_fprime

from phenoloom.phenotypes.logistic import log_loss
from phenoloom.phenotypes.points import memberships
from phenoloom.phenotypes.points_kernel import fill_slots
from phenoloom.phenotypes.supervision import Anchor, Objective


def problem():
    rng = np.random.default_rng(0)
    held = sparse.csr_array((rng.random((50, 8)) < 0.3).astype(np.float32))
    weights, rarity = rng.random((8, 3)), 1 + rng.random(8)
    anchor = Anchor(weights, weights / 2, rarity, np.repeat([0, 1], 4), np.ones(3), weights)
    slots = np.nonzero(rng.random((8, 3)) < 0.7)
    outcome, sample_weights = rng.integers(0, 2, 50).astype(float), 1 + rng.random(50)
    point = np.concatenate([rng.random(len(slots[0])), rng.standard_normal(4)])
    return anchor, held, outcome, sample_weights, slots, point


def test_the_gradient_matches_finite_differences():
    *data, point = problem()
    objective, precision = Objective(*data), np.linspace(1, 2, len(point) - 4)
    firmness = np.array([1.0, 5.0, 20.0])
    numeric = approx_fprime(point, lambda p: objective.at(p, precision, firmness)[0], 1e-7)
    np.testing.assert_allclose(objective.at(point, precision, firmness)[1], numeric, atol=1e-3)


def test_the_loss_is_that_of_the_memberships_that_new_patients_get():
    anchor, held, outcome, weights, slots, point = problem()
    objective, none = Objective(anchor, held, outcome, weights, slots), np.zeros(len(point) - 4)

    def difference(point):
        points = np.zeros((8, 3))
        points[slots] = point[:-4]
        log_odds = memberships(held, points) @ point[-4:-1] + point[-1]
        return objective.at(point, none, np.zeros(3))[0] - weights @ log_loss(log_odds, outcome)

    # What is left is the coefficients' prior, which the points do not change.
    moved = np.concatenate([3 * point[:-4], point[-4:]])
    np.testing.assert_allclose(difference(point), difference(moved), atol=1e-4)


def test_slots_fill_in_order_and_a_code_gets_one_new_place():
    code, phenotype = np.array([0, 0, 0, 1, 2]), np.array([0, 1, 2, 0, 0])
    is_new, taken = np.array([True, True, False, True, True]), np.zeros(5, bool)
    fill_slots(code, phenotype, is_new, np.zeros(3, np.int64), np.full((1, 3), 2), taken)
    assert taken.tolist() == [True, False, True, True, False]
