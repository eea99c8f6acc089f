"""The cells of Counts among chosen features, read a strip at a time and never copied whole."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from phenoloom.data.counts import WEIGHT_SCALE, Counts
from phenoloom.embeddings.association import Association, Strip
from phenoloom.runtime.memory import require_memory
from phenoloom.runtime.threads import Pool, balanced_chunks

# Maps rows, columns and counts of non-empty cells to the entries of an association matrix.
Entries = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

_STRIP_CELLS = 2_000_000
# BLAS multiplies a full strip about as fast as SciPy does one with this share of its cells.
_DENSE_SHARE = 1 / 8
# Up to this many features, full strips cost less than importing SciPy.
_ALWAYS_DENSE = 4096


class Cells:
    """Features are numbered among those marked in `keep` (default: all)."""

    def __init__(self, counts: Counts, pool: Pool, keep: np.ndarray | None = None) -> None:
        self.counts = counts
        self.pool = pool
        self.keep = np.ones(len(counts.features), bool) if keep is None else keep
        self.features = counts.features[self.keep].reset_index(drop=True)
        self.size = len(self.features)
        self.modality = pd.factorize(self.features["modality"])[0]
        self._position = np.concatenate([[0], np.cumsum(self.keep)])
        strips = max(len(counts.b) // _STRIP_CELLS, min(self.size // 256, 16), 1)
        spans = balanced_chunks(counts.offsets, strips)
        self._spans = [span for span in spans if self.keep[slice(*span)].any()]

    def tokens(self) -> np.ndarray:
        return self.features["events"].to_numpy(float)

    def total(self, column: str) -> float:
        """The sum of the upper triangle."""
        return sum(self.pool.map(lambda span: self._values(span, column)[0].sum(), self._spans))

    def margins(self, column: str, group: np.ndarray) -> np.ndarray:
        """(size, groups): each row of the symmetric matrix, summed over each group of columns."""
        groups = int(group.max()) + 1

        def strip_margins(span: tuple[int, int]) -> np.ndarray:
            a, b, values = self._read(span, column)
            values[a == b] /= 2
            across = np.bincount(a * groups + group[b], values, self.size * groups)
            return across + np.bincount(b * groups + group[a], values, self.size * groups)

        return sum(self.pool.stream(strip_margins, self._spans), np.zeros(1)).reshape(-1, groups)

    def association(self, column: str, entries: Entries) -> Association:
        """The matrix that has `entries(a, b, value)` in non-empty cells and 0 in the others."""
        require_memory(
            sum(map(self._strip_bytes, self._spans)),
            f"Embedding {self.size:,} features",
            "Raise --min-patients or roll the codes up.",
        )
        return Association(
            self.size, self.pool.map(lambda span: self._strip(span, column, entries), self._spans)
        )

    def _values(self, span: tuple[int, int], column: str) -> tuple[np.ndarray, np.ndarray]:
        """The values of the kept cells in a span of rows, and the mask that marks them."""
        offsets = self.counts.offsets[span[0] : span[1] + 1]
        cells = slice(offsets[0], offsets[-1])
        kept = np.repeat(self.keep[slice(*span)], np.diff(offsets))
        kept &= self.keep[self.counts.b[cells]]
        unit = WEIGHT_SCALE if column == "weighted" else 1
        return self.counts.values[column][cells][kept] / unit, kept

    def _read(self, span: tuple[int, int], column: str) -> tuple[np.ndarray, ...]:
        values, kept = self._values(span, column)
        offsets = self.counts.offsets[span[0] : span[1] + 1]
        a = np.repeat(self._position[slice(*span)], np.diff(offsets))[kept]
        return a, self._position[self.counts.b[offsets[0] : offsets[-1]][kept]], values

    def _extent(self, span: tuple[int, int]) -> tuple[int, int, int]:
        """A strip's area, and its first and past-the-last rows."""
        start, stop = self._position[list(span)].tolist()
        return (stop - start) * (self.size - start), start, stop

    def _stored(self, span: tuple[int, int]) -> int:
        return int(self.counts.offsets[span[1]] - self.counts.offsets[span[0]])

    def _is_dense(self, span: tuple[int, int]) -> bool:
        area = self._extent(span)[0]
        return self.size <= _ALWAYS_DENSE or self._stored(span) >= _DENSE_SHARE * area

    def _strip_bytes(self, span: tuple[int, int]) -> int:
        return 4 * self._extent(span)[0] if self._is_dense(span) else 8 * self._stored(span)

    def _strip(self, span: tuple[int, int], column: str, entries: Entries) -> Strip:
        a, b, values = self._read(span, column)
        values = entries(a, b, values).astype(np.float32)
        values[a == b] /= 2
        area, start, stop = self._extent(span)
        shape = stop - start, self.size - start
        if self._is_dense(span):
            cells = np.zeros(area, np.float32)
            cells[(a - start) * shape[1] + (b - start)] = values
            return Strip(start, stop, cells.reshape(shape))

        from scipy.sparse import csr_array

        offsets = np.searchsorted(a, np.arange(start, stop + 1)).astype(np.int32)
        sparse = csr_array((values, (b - start).astype(np.int32), offsets), shape)
        sparse.eliminate_zeros()
        return Strip(start, stop, sparse)
