"""Embedding: one vector a feature, all modalities in one space."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from phenoloom.data.atomic import StrPath
from phenoloom.data.display import Displayed
from phenoloom.data.features import IDENTITY
from phenoloom.data.lookup import describe, exact_rows, suggestions, word_rows
from phenoloom.data.storage import column_matrix, matrix_column, open_result, save_result
from phenoloom.runtime.errors import InputError
from phenoloom.runtime.progress import tell


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """Rows of length one, whose inner products are cosines. A zero row stays zero."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1)


def vector_frame(vectors: np.ndarray, index: pd.Index) -> pd.DataFrame:
    """The columns dim_1, dim_2, ..."""
    return pd.DataFrame(vectors, index, [f"dim_{k + 1}" for k in range(vectors.shape[1])])


def nearest_rows(similarity: np.ndarray, candidates: np.ndarray, top: int) -> np.ndarray:
    """The `top` rows marked in `candidates`, most similar first; ties keep their order."""
    if top < 1:
        raise InputError(f"--top is {top}. Give 1 or more.")
    rows = np.flatnonzero(candidates)
    return rows[np.argsort(-similarity[rows], kind="stable")[:top]]


@dataclass(frozen=True, eq=False, repr=False)
class Embedding(Displayed):
    features: pd.DataFrame  # modality, code, name and, where known, patients and events; sorted.
    vectors: np.ndarray  # float32 (features, dim), finite; zero where a feature pairs with none.
    settings: dict[str, Any] = field(default_factory=dict)  # method, dim, window, seed, ...
    # Features that have no vector: modality, code, name, reason.
    excluded: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame(columns=[*IDENTITY, "reason"], dtype="str")
    )
    # The kept eigenvalues or singular values, then the first discarded one; or empty.
    spectrum: np.ndarray = field(default_factory=lambda: np.empty(0))

    def __repr__(self) -> str:
        return (
            f"Embedding({len(self.features):,} features, dim={self.dim}, "
            f"method={self.settings.get('method')!r})"
        )

    @property
    def dim(self) -> int:
        return self.vectors.shape[1]

    def unit_vectors(self) -> np.ndarray:
        """Rows of length one, whose inner products are cosines. A zero vector stays zero."""
        return unit_rows(self.vectors)

    def find(self, query: str) -> int:
        """The row of a code, a `modality:code` or a name.

        Words of a name find the commonest feature that has them. A feature that was left out is
        explained, never replaced by one with a similar name.
        """
        query = str(query).strip()
        for search in (exact_rows, word_rows):
            if len(rows := search(self.features, query)):
                return self._choose(rows, query, exact=search is exact_rows)
            if len(rows := search(self.excluded, query)):
                feature = self.excluded.iloc[rows[0]]
                raise InputError(f"{describe(feature)} has no vector: {feature['reason']}.")
        close = suggestions(self.features, query)
        hint = f"Did you mean {' or '.join(close)}? " if close else ""
        raise InputError(
            f"No code or name in this embedding matches {query!r}. {hint}"
            "Give a code, MODALITY:CODE or words of a name (names come from --names)."
        )

    def vector(self, query: str) -> np.ndarray:
        return self.vectors[self.find(query)]

    def similarity(self, first: str, second: str) -> float:
        """The cosine of two features."""
        units = unit_rows(self.vectors[[self.find(first), self.find(second)]])
        return float(units[0] @ units[1])

    def most_similar(
        self, query: str, *, modality: str | None = None, top: int = 10, by_modality: bool = False
    ) -> pd.DataFrame:
        """The `top` nearest, overall or in each modality: modality, code, name, similarity."""
        modalities = self.features["modality"]
        if modality is not None and modality not in modalities.unique():
            raise InputError(
                f"--modality is {modality!r}. This embedding has {', '.join(modalities.unique())}."
            )
        row = self.find(query)
        candidates = np.any(self.vectors != 0, axis=1)
        if not candidates[row]:
            raise InputError(
                f"{describe(self.features.iloc[row])} has no neighbors: its vector is zero, as it "
                "is associated with no other feature. Try a wider --window or more patients."
            )
        candidates[row] = False
        if modality is not None:
            candidates &= (modalities == modality).to_numpy()
        units = self.unit_vectors()
        similarity = (units @ units[row]).clip(-1, 1).astype(float)
        groups = [candidates]
        if by_modality:
            groups = [candidates & (modalities == name).to_numpy() for name in modalities.unique()]
        rows = np.concatenate([nearest_rows(similarity, group, top) for group in groups])
        nearest = self.features[IDENTITY].iloc[rows].reset_index(drop=True)
        return nearest.assign(similarity=similarity[rows])

    def _choose(self, rows: np.ndarray, query: str, exact: bool) -> int:
        matches = self.features.iloc[rows]
        if "patients" in matches:
            rows = rows[np.argsort(-matches["patients"].to_numpy(float), kind="stable")]
        if len(rows) > 1 or not exact:
            best, *others = (describe(self.features.iloc[row]) for row in rows[:4])
            also = f" It also matches {len(rows) - 1:,}, such as {'; '.join(others)}."
            tell(f"Taking {query!r} as {best}.{also if others else ''}")
        return int(rows[0])

    def save(self, path: StrPath) -> None:
        vectors = pa.Table.from_pandas(self.features, preserve_index=False)
        tables = {
            "vectors": vectors.append_column("vector", matrix_column(self.vectors)),
            "excluded": self.excluded,
            "spectrum": pa.table({"value": self.spectrum}),
        }
        save_result(path, "embedding", tables, self.settings)

    @classmethod
    def load(cls, path: StrPath) -> "Embedding":
        saved = open_result(path, "embedding")
        table = saved.arrow("vectors", [*IDENTITY, "vector"])
        return cls(
            table.drop_columns("vector").to_pandas(),
            column_matrix(saved, table["vector"]),
            saved.settings,
            saved.frame("excluded", [*IDENTITY, "reason"]),
            saved.arrow("spectrum", ["value"])["value"].to_numpy(),
        )
