"""The options of `share`, checked before any record is read."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from phenoloom.data.counts import Window
from phenoloom.federation.share import COUNTS, EMBEDDING
from phenoloom.federation.site import MAX_DIM, SITE_NAME
from phenoloom.runtime.errors import InputError

DEFAULT_MIN_CELL = 11
DEFAULT_DELTA = 1e-6
_BUDGET_RANGES = {"epsilon": (0.01, 1000, "8"), "delta": (1e-20, 0.01, "1e-6")}


@dataclass
class ShareOptions:
    """None means not given, so that an option that would have no effect can be refused."""

    kind: str | None
    min_cell: int | None
    dim: int | None
    window: Window | None
    site: str | None
    epsilon: float | None
    delta: float | None
    vocabulary: Any
    seed: int

    def __post_init__(self) -> None:
        self.kind = self.kind and str(self.kind).strip().lower()
        if self.kind not in (None, EMBEDDING, COUNTS):
            raise InputError(f"--kind is {self.kind!r}. Give {EMBEDDING} or {COUNTS}.")
        if self.site is not None and not SITE_NAME.fullmatch(self.site):
            raise InputError(
                f"--site is {self.site!r}. Give up to 60 letters, digits, spaces and hyphens, "
                "such as north-2026."
            )
        _check_whole("min-cell", self.min_cell, 1, 10**9)
        _check_whole("seed", self.seed, 0, 2**32 - 1)
        check_dim(self.dim)
        if self.kind == COUNTS:
            self._refuse("to --kind counts", "dim", "epsilon")
        if self.epsilon is None:
            self._refuse("without --epsilon", "delta", "vocabulary")
        else:
            self._check_budget()

    @property
    def threshold(self) -> int:
        return int(self.min_cell or DEFAULT_MIN_CELL)

    def check_for_model(self, read_options: dict[str, Any]) -> None:
        self._refuse("to a phenotype model", "kind", "dim", "window", "epsilon")
        if read_options:
            option = min(read_options).replace("_", "-")
            raise InputError(f"--{option} does not apply to a phenotype model. Leave it out.")

    def _check_budget(self) -> None:
        for name, (low, high, usual) in _BUDGET_RANGES.items():
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and low <= float(value) <= high):
                raise InputError(
                    f"--{name} is {value}. Give a number from {low:g} to {high:g}, such as {usual}."
                )
        self._refuse("with --epsilon, where noise takes the threshold's place", "min_cell")
        if self.vocabulary is None:
            raise InputError(
                "--epsilon needs --vocabulary: a public table of modality, code and (optionally) "
                "name, agreed before looking at the records. A list taken from the records would "
                "show that some patient has each code."
            )

    def _refuse(self, where: str, *names: str) -> None:
        for name in names:
            if getattr(self, name) is not None:
                raise InputError(
                    f"--{name.replace('_', '-')} does not apply {where}. Leave it out."
                )


def check_dim(dim: int | None) -> None:
    _check_whole("dim", dim, 1, MAX_DIM)


def _check_whole(option: str, value: Any, low: int, high: int) -> None:
    if value is not None and not (isinstance(value, Integral) and low <= int(value) <= high):
        raise InputError(f"--{option} is {value!r}. Give a whole number from {low} to {high:,}.")
