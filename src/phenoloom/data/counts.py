"""Counts: co-occurrence summaries that add up over patients."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from phenoloom.data.atomic import StrPath
from phenoloom.data.display import Displayed
from phenoloom.data.features import IDENTITY
from phenoloom.data.storage import open_result, save_result

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Window = int | str  # Days, "visit" or "patient".

# Weighted sums are integers in units of 1 / WEIGHT_SCALE, so they add up exactly in any order.
WEIGHT_SCALE = 2**28
FEATURE_TOTALS = ["patients", "events", "weighted_events"]


@dataclass(frozen=True, eq=False, repr=False)
class Counts(Displayed):
    """The upper triangle of the symmetric matrix C, in CSR form.

    C(a, b) is the number of ordered pairs of two different events of one patient, inside the
    window, the first with feature a and the second with feature b.
    """

    # modality, code, name; patients (distinct); events (tokens); weighted_events (tokens, each
    # with its patient's weight for two events of its own modality, in fixed point).
    features: pd.DataFrame
    offsets: np.ndarray  # int64 (features + 1,): row a is offsets[a]:offsets[a + 1].
    b: np.ndarray  # int32, increasing within a row and at least a.
    # int64 arrays like `b`: "count"; "weighted" (each pair with its patient's weight, in fixed
    # point); and, where it was asked for, "patients" (distinct patients in the cell).
    values: dict[str, np.ndarray]
    window: Window
    n_patients: int  # Those with at least one event.
    min_patients: int = 1
    rollups: tuple[str, ...] = ()
    # Features below `min_patients`: modality, code, name.
    excluded: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame(columns=IDENTITY, dtype="str")
    )
    pooling: dict[str, Any] = field(default_factory=dict)  # The sites of a merged result.

    def __repr__(self) -> str:
        return (
            f"Counts({len(self.features):,} features, {len(self.b):,} pairs, "
            f"{self.n_patients:,} patients, window={self.window!r})"
        )

    @property
    def a(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.features), dtype=np.int32), np.diff(self.offsets))

    @property
    def pairs(self) -> pd.DataFrame:
        return pd.DataFrame({"a": self.a, "b": self.b, **self.values})

    @property
    def settings(self) -> dict[str, Any]:
        own = {"window": self.window, "min_patients": self.min_patients, "rollups": self.rollups}
        return own | {"pooling": self.pooling} if self.pooling else own

    def matrix(self, column: str = "count") -> "csr_array":
        """The whole symmetric matrix as floats, with weights out of fixed point."""
        from scipy import sparse

        scale = WEIGHT_SCALE if column == "weighted" else 1
        size = len(self.features)
        upper = sparse.csr_array((self.values[column] / scale, self.b, self.offsets), (size, size))
        return (upper + sparse.triu(upper, 1).T).tocsr()

    def frequent(self, min_patients: int) -> "Counts":
        """Without the features of fewer than `min_patients` patients."""
        keep = (self.features["patients"] >= min_patients).to_numpy()
        counts = replace(self, min_patients=max(min_patients, self.min_patients))
        if keep.all():
            return counts
        cells = np.flatnonzero(np.repeat(keep, np.diff(self.offsets)) & keep[self.b])
        return replace(
            counts,
            features=self.features[keep].reset_index(drop=True),
            offsets=np.searchsorted(cells, self.offsets[np.append(keep, True)]),
            b=(np.cumsum(keep, dtype=np.int32) - 1)[self.b[cells]],
            values={name: column[cells] for name, column in self.values.items()},
            excluded=pd.concat([self.excluded, self.features[~keep][IDENTITY]], ignore_index=True),
        )

    def save(self, path: StrPath) -> None:
        pairs = pa.table({"a": self.a, "b": self.b, **self.values})
        tables = {"features": self.features, "pairs": pairs, "excluded": self.excluded}
        details = {"patients": self.n_patients, "weight_scale": WEIGHT_SCALE}
        save_result(path, "counts", tables, self.settings, **details)

    @classmethod
    def load(cls, path: StrPath) -> "Counts":
        saved = open_result(path, "counts")
        features = saved.frame("features", [*IDENTITY, *FEATURE_TOTALS])
        values = saved.integers("pairs", ["a", "b", "count", "weighted"])
        a, b = values.pop("a"), values.pop("b")
        in_order = (a[1:] > a[:-1]) | ((a[1:] == a[:-1]) & (b[1:] > b[:-1]))
        if not (in_order.all() and ((a >= 0) & (a <= b) & (b < len(features))).all()):
            raise saved.damaged("pairs.parquet does not list ordered rows of features.parquet")
        return cls(
            features,
            np.searchsorted(a, np.arange(len(features) + 1, dtype=a.dtype)),
            b.astype(np.int32, copy=False),
            {name: column.astype(np.int64, copy=False) for name, column in values.items()},
            window=saved.settings["window"],
            n_patients=saved.manifest["patients"],
            min_patients=saved.settings["min_patients"],
            rollups=tuple(saved.settings["rollups"]),
            excluded=saved.frame("excluded", IDENTITY),
            pooling=saved.settings.get("pooling", {}),
        )
