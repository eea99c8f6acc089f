"""Gradient descent on a patient-level loss, with new negatives in every epoch."""

from typing import TYPE_CHECKING

import numpy as np

from phenoloom.embeddings.factoring import principal_axes, ridge_inverse
from phenoloom.runtime.progress import stage

if TYPE_CHECKING:
    from phenoloom.embeddings.losses import Loss

NEGATIVES = 10
_RATE = 0.5
_MOMENTUM = 0.7
# The rate falls by this factor over the last third, which averages the sampled negatives out.
_DECAY = 30
_HALVINGS = 40


def descend(loss: "Loss", start: np.ndarray, epochs: int, rng: np.random.Generator) -> np.ndarray:
    """Vectors (features, dim) that minimise `loss`.

    A side's gradient is multiplied by the inverse of the penalty's curvature, so one learning rate
    suits data of any scale. A step that would raise the epoch's loss is halved.
    """
    vectors = start.astype(float)
    velocity = np.zeros_like(vectors)
    trust = 1.0
    with stage("Descending", epochs) as advance:
        for epoch in range(epochs):
            batches = loss.deal(NEGATIVES, rng)
            value, gradient = loss.at(vectors, batches)
            direction = gradient() / (2 if loss.sides == 1 else 1)
            for rows, gram in loss.grams(vectors):
                direction[rows] = direction[rows] @ ridge_inverse(gram)
            rate = _RATE / _DECAY ** max(3 * epoch / epochs - 2, 0)
            trust = min(2 * trust, 1.0)
            velocity = _MOMENTUM * velocity - trust * rate * direction
            for _ in range(_HALVINGS):
                if loss.at(vectors + velocity, batches)[0] <= value:
                    vectors = vectors + velocity
                    break
                trust /= 2
                velocity = -trust * rate * direction
            advance(1)
    return principal_axes(_balanced(vectors, loss.side) if loss.sides == 2 else vectors)


def _balanced(vectors: np.ndarray, side: np.ndarray) -> np.ndarray:
    """The loss fixes only V_1 V_2'. Split it as the closed form does, into U sqrt(Lambda) twice."""
    (basis_1, upper_1), (basis_2, upper_2) = (np.linalg.qr(vectors[side == s]) for s in (0, 1))
    left, values, right = np.linalg.svd(upper_1 @ upper_2.T)
    balanced = np.empty_like(vectors)
    balanced[side == 0], balanced[side == 1] = basis_1 @ left, basis_2 @ right.T
    return balanced * np.sqrt(values)
