"""Embedding: one vector a feature, all modalities in one space."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from phenoloom.data.atomic import StrPath
from phenoloom.data.features import IDENTITY
from phenoloom.data.storage import column_matrix, matrix_column, open_result, save_result


@dataclass(frozen=True, eq=False, repr=False)
class Embedding:
    features: pd.DataFrame  # modality, code, name and, where known, patients; sorted.
    vectors: np.ndarray  # float32 (features, dim), finite.
    settings: dict[str, Any] = field(default_factory=dict)  # method, dim, window, seed, ...
    # Features that have no vector: modality, code, name, reason.
    excluded: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame(columns=[*IDENTITY, "reason"], dtype="str")
    )

    @property
    def dim(self) -> int:
        return self.vectors.shape[1]

    def unit_vectors(self) -> np.ndarray:
        """Rows of length one, whose inner products are cosines. A zero vector stays zero."""
        lengths = np.linalg.norm(self.vectors, axis=1, keepdims=True)
        return self.vectors / np.where(lengths > 0, lengths, 1)

    def save(self, path: StrPath) -> None:
        vectors = pa.Table.from_pandas(self.features, preserve_index=False)
        vectors = vectors.append_column("vector", matrix_column(self.vectors))
        save_result(
            path, "embedding", {"vectors": vectors, "excluded": self.excluded}, self.settings
        )

    @classmethod
    def load(cls, path: StrPath) -> "Embedding":
        saved = open_result(path, "embedding")
        table = saved.arrow("vectors", [*IDENTITY, "vector"])
        features = table.drop_columns("vector").to_pandas()
        vectors = column_matrix(saved, table["vector"])
        return cls(features, vectors, saved.settings, saved.frame("excluded"))
