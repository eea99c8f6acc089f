"""Holds rows in memory up to a limit and on disk beyond it, and returns them by whole patients."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from phenoloom.sources.gathering import Gathering
from phenoloom.tables.workspace import Workspace

BUCKETS = 2**16
_SHORTEST_RUN = 2**18  # Every batch reads a slice of every run, so runs must be few.


def bucket_of(patient_ids: pa.Array | pd.Series) -> np.ndarray:
    return pd.util.hash_array(np.asarray(patient_ids, object), categorize=False).astype(np.uint16)


class Spool:
    """Rows beyond `limit` go to files ("runs"), each sorted by a hash bucket of the patient."""

    def __init__(self, workspace: Workspace, limit: float) -> None:
        self._workspace, self._limit = workspace, limit
        self._held = Gathering()
        self._runs: list[tuple[Path, np.ndarray]] = []  # With the first row of each bucket.

    def add(self, chunk: pa.Table) -> None:
        self._held.add(chunk)
        if self._held.rows > max(self._limit, _SHORTEST_RUN):
            self._spill()

    def batches(self, limit: float) -> Iterator[tuple[Gathering, range]]:
        """Batches of about `limit` rows at most, each with its buckets. It empties the spool."""
        if not self._runs and self._held.rows <= limit:
            yield self._held, range(BUCKETS)
            return
        self._spill()
        starts = sum(offsets.astype(np.int64) for _, offsets in self._runs)
        try:
            for buckets in _cut(np.asarray(starts), limit):
                batch = Gathering()
                for path, offsets in self._runs:
                    with pa.memory_map(str(path)) as file:
                        run = pa.ipc.open_file(file).read_all()
                        # The copy lets go of the file's pages.
                        rows = np.arange(offsets[buckets.start], offsets[buckets.stop])
                        batch.add(run.take(rows))
                        del run
                yield batch, buckets
        finally:
            for path, _ in self._runs:
                path.unlink(missing_ok=True)

    def _spill(self) -> None:
        if not self._held.rows:
            return
        columns, ids = self._held.take_out()
        self._held = Gathering()
        bucket = bucket_of(ids["patient_id"])[columns["patient_id"]]
        order = np.argsort(bucket, kind="stable")
        offsets = np.append(0, np.cumsum(np.bincount(bucket, minlength=BUCKETS)))
        arrays = {}
        for name in list(columns):
            values = columns.pop(name)[order]
            if name in ids:
                arrays[name] = ids[name].take(pa.array(values, mask=values < 0))
            else:
                arrays[name] = pa.array(values, from_pandas=True)
        path = Path(tempfile.mkdtemp(dir=self._workspace.folder)) / "run.arrow"
        run = pa.record_batch(arrays)
        with pa.ipc.new_file(path, run.schema) as writer:
            writer.write_batch(run)
        self._runs.append((path, offsets.astype(np.uint32)))


def _cut(starts: np.ndarray, limit: float) -> Iterator[range]:
    """Ranges that cover the buckets. Each has rows, and more than `limit` only if it must."""
    first = 0
    while first < BUCKETS:
        first_with_rows = np.searchsorted(starts, starts[first], "right")
        most = max(starts[first] + limit, starts[first_with_rows])
        stop = int(np.searchsorted(starts, most, "right")) - 1
        yield range(first, stop)
        first = stop
