"""Ridge logistic regression with an offset, sample weights and a penalty for each feature."""

import numpy as np
from scipy import sparse
from scipy.special import expit

# Keeps the intercept finite when a small training set has one class, and is otherwise nothing.
INTERCEPT_PENALTY = 1e-3
_MOST_STEPS = 100


def log_loss(log_odds: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    return np.logaddexp(0, log_odds) - outcome * log_odds


def fit_logistic(
    features: np.ndarray | sparse.csr_array,
    outcome: np.ndarray,
    penalty: float | np.ndarray,
    weights: np.ndarray | None = None,
    offset: float | np.ndarray = 0.0,
) -> tuple[np.ndarray, float]:
    """The coefficients b and intercept that minimise sum(weights * loss) + sum(penalty * b^2) / 2.

    Newton's method. For sparse features each step is solved by conjugate gradients.
    """
    weights = np.ones(len(outcome)) if weights is None else weights
    ridge = np.append(np.broadcast_to(penalty, features.shape[1]), INTERCEPT_PENALTY)
    ones = np.ones((len(outcome), 1))
    if sparse.issparse(features):
        design = sparse.hstack([features, sparse.csr_array(ones)], format="csr", dtype=float)
    else:
        design = np.hstack([features, ones])

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds = design @ point + offset
        return weights @ log_loss(log_odds, outcome) + ridge @ point**2 / 2, log_odds

    point = np.zeros(len(ridge))
    cases = weights @ outcome
    point[-1] = np.log((cases + 0.5) / (weights.sum() - cases + 0.5))
    point[-1] -= (weights * offset).sum() / max(weights.sum(), 1)
    value, log_odds = objective(point)
    for _ in range(_MOST_STEPS):
        risk = expit(log_odds)
        gradient = design.T @ (weights * (risk - outcome)) + ridge * point
        step = _newton_step(design, weights * risk * (1 - risk), ridge, gradient)
        if gradient @ step < 1e-5:
            point -= step
            break
        while (trial := objective(point - step))[0] > value + 1e-9 * abs(value):
            step /= 2
        point, (value, log_odds) = point - step, trial
    return point[:-1], float(point[-1])


def _newton_step(
    design: np.ndarray | sparse.csr_array,
    curvature: np.ndarray,
    ridge: np.ndarray,
    gradient: np.ndarray,
) -> np.ndarray:
    if not sparse.issparse(design):
        scaled = design * np.sqrt(curvature)[:, None]
        return np.linalg.solve(scaled.T @ scaled + np.diag(ridge), gradient)
    from scipy.sparse.linalg import LinearOperator, cg

    transposed, shape = design.T, (len(ridge), len(ridge))
    diagonal = (design * design).T @ curvature + ridge
    hessian = LinearOperator(
        shape, lambda v: transposed @ (curvature * (design @ v)) + ridge * v, dtype=float
    )
    inverse_diagonal = LinearOperator(shape, lambda v: v / diagonal, dtype=float)
    return cg(hessian, gradient, rtol=0.03, M=inverse_diagonal)[0]
