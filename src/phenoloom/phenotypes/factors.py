"""A finished factorization, in normalised form."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from phenoloom.data.atomic import StrPath
from phenoloom.data.storage import open_result, save_result


@dataclass(frozen=True, eq=False, repr=False)
class Factorization:
    """O ~ sum_r weights[r] * factors[0][:, r] o factors[1][:, r] o ..."""

    weights: np.ndarray  # (R,): lambda, largest first.
    # float32 (size of the mode, R), non-negative. Columns have length 1, or 0 where lambda is 0.
    factors: list[np.ndarray]
    # One row a sweep: sweep, objective, relative_error (||O - X|| / ||O||), seconds.
    history: pd.DataFrame
    converged: bool
    settings: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def normalised(
        cls, factors: Sequence[np.ndarray], history: pd.DataFrame, converged: bool
    ) -> "Factorization":
        weights = np.prod([column_lengths(factor) for factor in factors], axis=0)
        order = np.argsort(-weights, kind="stable")
        units = [unit_columns(factor.take(order, axis=1)) for factor in factors]
        for factor in units:
            factor[:, weights[order] == 0] = 0
        return cls(weights[order], units, history, converged)

    def __repr__(self) -> str:
        shape = " x ".join(f"{len(factor):,}" for factor in self.factors)
        return f"Factorization({shape}, rank {self.rank}, relative error {self.relative_error:.4f})"

    @property
    def rank(self) -> int:
        return len(self.weights)

    @property
    def relative_error(self) -> float:
        return float(self.history["relative_error"].iloc[-1])

    @property
    def memberships(self) -> np.ndarray:
        """The patient factor times lambda: on the scale that projection gives new patients."""
        return self.factors[0] * self.weights.astype(np.float32)

    @property
    def code_factors(self) -> list[np.ndarray]:
        return self.factors[1:]

    def to_tensorly(self) -> Any:
        return cp_tensor(self.weights, self.factors)

    def save(self, path: StrPath) -> None:
        """Save every mode's factor, the first too. Modes, indices and components count from 1."""
        parts = []
        for mode, factor in enumerate(self.factors, 1):
            index, component = factor.nonzero()
            place = {"mode": mode, "index": index + 1, "component": component + 1}
            parts.append(pd.DataFrame(place | {"weight": factor[index, component]}))
        tables = {
            "factors": pd.concat(parts),
            "weights": pd.DataFrame({"component": range(1, self.rank + 1), "lambda": self.weights}),
            "history": self.history.drop(columns="seconds", errors="ignore"),
        }
        shape = [len(factor) for factor in self.factors]
        save_result(path, "factors", tables, self.settings, shape=shape, converged=self.converged)

    @classmethod
    def load(cls, path: StrPath) -> "Factorization":
        saved = open_result(path, "factors")
        weights = saved.frame("weights", ["lambda"])["lambda"].to_numpy()
        cells = saved.frame("factors", ["mode", "index", "component", "weight"])
        try:
            factors = [np.zeros((n, len(weights)), np.float32) for n in saved.manifest["shape"]]
            for mode, part in cells.groupby("mode"):
                factors[mode - 1][part["index"] - 1, part["component"] - 1] = part["weight"]
            converged = saved.manifest["converged"]
        except (KeyError, IndexError, TypeError, ValueError):
            raise saved.damaged("its factors do not match its manifest") from None
        history = saved.frame("history", ["relative_error"])
        return cls(weights, factors, history, converged, saved.settings)


def cp_tensor(weights: np.ndarray, factors: Sequence[np.ndarray]) -> Any:
    """tensorly's CPTensor or, where tensorly is not installed, the pair that stands for one."""
    pair = np.asarray(weights, float), [np.asarray(factor, float) for factor in factors]
    try:
        from tensorly.cp_tensor import CPTensor
    except ImportError:
        return pair
    return CPTensor(pair)


def column_lengths(factor: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ir,ir->r", factor, factor, dtype=float))


def unit_columns(factor: np.ndarray) -> np.ndarray:
    """Columns of length 1, in the factor's own precision. A zero column stays zero."""
    lengths = column_lengths(factor)
    return factor / np.where(lengths > 0, lengths, 1).astype(factor.dtype)
