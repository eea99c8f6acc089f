"""The options of a phenotype fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real

from phenoloom.phenotypes.paper import PAPER_METHODS, USES_LABELS, USES_SIMILARITY
from phenoloom.runtime.errors import InputError
from phenoloom.runtime.threads import thread_count

METHODS = ("auto", *PAPER_METHODS)
_LEAST = {"rank": 1, "min_patients": 1, "restarts": 1, "resamples": 0, "max_sweeps": 1, "seed": 0}
_USED_BY = {
    "cap": PAPER_METHODS,
    "supervision": USES_LABELS,
    "similarity": ("auto", *USES_SIMILARITY),
    "tolerance": METHODS,
}


@dataclass
class FitSettings:
    """None means chosen from the data, or the method's own default."""

    rank: int | None = None
    modes: str | Sequence[str] | None = None
    method: str = "auto"
    min_patients: int | None = None
    window: int | str | None = None
    cap: float | None = None
    supervision: float | None = None  # The paper's w.
    similarity: float | None = None  # The paper's mu.
    restarts: int = 1
    resamples: int = 4  # Refits on half of the people, which measure stability.
    max_sweeps: int | None = None
    tolerance: float | None = None
    seed: int = 0
    threads: int | None = None

    def __post_init__(self) -> None:
        if (method := str(self.method).strip().lower()) not in METHODS:
            raise InputError(f"--method is {self.method!r}. Choose from {', '.join(METHODS)}.")
        self.method = method
        if isinstance(self.modes, str):
            self.modes = self.modes.split(",")
        if self.modes is not None:
            self.modes = tuple(str(mode).strip() for mode in self.modes)
        for name, least in _LEAST.items():
            value = getattr(self, name)
            if value is None and getattr(FitSettings, name) is None:
                continue
            if not isinstance(value, Integral) or value < least:
                raise InputError(
                    f"{_option(name)} is {value!r}. Give a whole number, {least} or more."
                )
            setattr(self, name, int(value))
        for name, methods in _USED_BY.items():
            if (value := getattr(self, name)) is None:
                continue
            if not isinstance(value, Real) or not 0 <= float(value) < float("inf"):
                raise InputError(f"{_option(name)} is {value!r}. Give a number, 0 or more.")
            if method not in methods:
                raise InputError(
                    f"{_option(name)} has no part in --method {method}. "
                    f"Leave it out, or choose from {', '.join(methods)}."
                )
        thread_count(self.threads)

    @property
    def uses_similarity(self) -> bool:
        return self.method in _USED_BY["similarity"]

    @property
    def needs_labels(self) -> bool:
        return self.method in _USED_BY["supervision"]

    def given(self, *names: str) -> dict:
        """Those of the named options that were set, as keyword arguments."""
        return {name: value for name in names if (value := getattr(self, name)) is not None}


def _option(name: str) -> str:
    return "--" + name.replace("_", "-")
