"""The embedding methods by name, and what each one needs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from phenoloom.data.events import Events
from phenoloom.embeddings.association import Association
from phenoloom.embeddings.auto import auto_association, auto_eigenpairs, auto_vectors
from phenoloom.embeddings.cells import Cells
from phenoloom.embeddings.contrastive import cl_association, claime_association
from phenoloom.embeddings.descent import descend
from phenoloom.embeddings.factoring import Factored, factor_across, factor_symmetric
from phenoloom.embeddings.kpca import kernel_association
from phenoloom.embeddings.pmi import pmi_association
from phenoloom.embeddings.weighted import claime_weighted
from phenoloom.runtime.errors import InputError
from phenoloom.runtime.memory import require_memory

if TYPE_CHECKING:
    from phenoloom.embeddings.losses import Loss

DEFAULT_EPOCHS = 80
_TEMPERATURE_IN_SPREADS = 3


@dataclass(frozen=True)
class Task:
    cells: Cells
    side: np.ndarray  # Each feature's.
    given_dim: int | None
    seed: int
    events: Events | None
    epochs: int
    temperature: float | None
    max_dim: int

    def dim(self) -> int:
        """The given dimension, or else the one that `auto` finds in these data."""
        return self.given_dim or min(_auto(self).vectors.shape[1], self.max_dim)


@dataclass(frozen=True)
class Method:
    fit: Callable[[Task], Factored]
    cross_modal: bool = False  # It uses only pairs of two different sides.
    uses_sides: bool = False
    on_patients: bool = False  # It needs the records, not just their summaries.


def _auto(task: Task) -> Factored:
    association = auto_association(task.cells)
    values, vectors = auto_eigenpairs(
        association, task.given_dim, pool=task.cells.pool, seed=task.seed
    )
    return Factored(auto_vectors(values, vectors), values)


def _claime(task: Task) -> Factored:
    dim = task.dim()
    association = claime_association(task.cells, task.side)
    return factor_across(association, task.side, dim, task.cells.pool, task.seed)


def _symmetric(
    association: Callable[[Task], Association], by_magnitude: bool = False
) -> Callable[[Task], Factored]:
    def fit(task: Task) -> Factored:
        dim = task.dim()
        return factor_symmetric(association(task), dim, task.cells.pool, task.seed, by_magnitude)

    return fit


def _loss(task: Task, side: np.ndarray, dim: int) -> "Loss":
    from phenoloom.embeddings.losses import Loss
    from phenoloom.embeddings.records import token_matrix

    assert task.events is not None
    patients = task.events.n_patients
    require_memory(
        80 * len(task.events) + 8 * patients * (6 * dim + 60) * (side.max() + 1),
        f"Gradient descent on {patients:,} patients",
        "Lower --dim, or use a method that works on summaries, such as claime.",
    )
    return Loss(token_matrix(task.events, task.cells.features), side)


def _linear_descent(task: Task, side: np.ndarray) -> Factored:
    dim, rng = task.dim(), np.random.default_rng(task.seed)
    start = rng.standard_normal((len(side), dim)) / np.sqrt(len(side))
    return Factored(descend(_loss(task, side, dim), start, task.epochs, rng), np.empty(0))


def _softmax_descent(task: Task) -> Factored:
    """It starts from CLAIME, its limit at a high temperature, whose scores set the scale."""
    start = _claime(task).vectors
    loss = _loss(task, task.side, start.shape[1])
    loss.temperature = task.temperature or _TEMPERATURE_IN_SPREADS * loss.score_spread(start) or 1.0
    vectors = descend(loss, start, task.epochs, np.random.default_rng(task.seed))
    return Factored(vectors, np.empty(0), loss.temperature)


_ACROSS = {"cross_modal": True, "uses_sides": True}
METHODS = {
    "auto": Method(_auto),
    "claime": Method(_claime, **_ACROSS),
    "claime-weighted": Method(
        lambda task: claime_weighted(task.cells, task.side, task.dim(), task.seed), **_ACROSS
    ),
    "claime-gd": Method(lambda task: _linear_descent(task, task.side), on_patients=True, **_ACROSS),
    "claime-softmax": Method(_softmax_descent, on_patients=True, **_ACROSS),
    "cl": Method(_symmetric(lambda task: cl_association(task.cells))),
    "cl-debiased": Method(
        _symmetric(lambda task: cl_association(task.cells, task.side)), uses_sides=True
    ),
    "cl-gd": Method(lambda task: _linear_descent(task, np.zeros_like(task.side)), on_patients=True),
    "concate": Method(_symmetric(lambda task: pmi_association(task.cells))),
    "concate-debiased": Method(
        _symmetric(lambda task: pmi_association(task.cells, task.side)), uses_sides=True
    ),
    "kpca": Method(_symmetric(lambda task: kernel_association(task.cells))),
    "sppmi": Method(
        _symmetric(lambda task: pmi_association(task.cells, positive=True), by_magnitude=True)
    ),
}


def find_method(name: str) -> Method:
    if name not in METHODS:
        raise InputError(f"--method is {name!r}. Give one of {', '.join(METHODS)}.")
    return METHODS[name]
