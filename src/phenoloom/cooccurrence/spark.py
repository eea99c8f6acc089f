"""Counting on Spark: the same kernel on each partition of whole patients, then an exact sum.

Only the DataFrame interface is used, so it runs on Spark Connect too.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from phenoloom.cooccurrence.counting import count_batch
from phenoloom.cooccurrence.summing import check_range
from phenoloom.data.counts import Counts, Window
from phenoloom.data.events import Events
from phenoloom.data.features import IDENTITY, locate

BATCH_ROWS = 2**21
# A partial sum is a row of these. Negative `b` marks totals, which add up just as cells do.
_SUMS = pa.schema({"a": "int32", "b": "int32", "count": "int64", "weighted": "int64"})
_TOKENS, _PATIENTS, _ALL_PATIENTS = -1, -2, -3


def count_on_spark(
    frame: Any, features: pd.DataFrame, to_events: Callable[[pa.Table], Events], window: Window
) -> tuple[Counts, int]:
    """Unfiltered Counts, and the number of events that the window cannot place.

    `frame` has clean flat events. `to_events` turns some of its rows into Events, all of whose
    features are in `features`.
    """
    from pyspark.sql import functions
    from pyspark.sql.pandas.types import from_arrow_schema

    count = partial(_count_partition, features, to_events, window, BATCH_ROWS)
    sums = (
        frame.repartition("patient_id")
        .sortWithinPartitions("patient_id")
        .mapInArrow(count, from_arrow_schema(_SUMS))
        .groupBy("a", "b")
        .agg(*(functions.try_sum(name).alias(name) for name in ("count", "weighted")))
        .toArrow()
    )
    if sums["weighted"].null_count:  # try_sum gives null where a sum overflows.
        check_range(np.inf)
    return _assemble(sums, features, window)


def whole_patients(batches: Iterable[pa.RecordBatch], rows: int) -> Iterator[pa.Table]:
    """Regroup batches in order of patient, which may cut through one, into about `rows` rows."""
    waiting: list[pa.RecordBatch] = []
    size = 0
    for batch in filter(len, batches):
        if size >= rows:
            same = pc.equal(batch["patient_id"], waiting[-1]["patient_id"][-1])
            cut = pc.sum(same).as_py()
            if cut < len(batch):
                yield pa.Table.from_batches([*waiting, batch[:cut]])
                waiting, size, batch = [], 0, batch[cut:]
        waiting.append(batch)
        size += len(batch)
    if waiting:
        yield pa.Table.from_batches(waiting)


def _count_partition(
    features: pd.DataFrame,
    to_events: Callable[[pa.Table], Events],
    window: Window,
    rows: int,
    batches: Iterable[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    for table in whole_patients(batches, rows):
        counts, unplaced = count_batch(to_events(table), window, threads=1)
        own, number = counts.features, locate(counts.features, features)
        parts = [
            (number[counts.a], number[counts.b], counts.values["count"], counts.values["weighted"]),
            (number, _TOKENS, own["events"], own["weighted_events"]),
            (number, _PATIENTS, own["patients"], 0),
            ([0], _ALL_PATIENTS, counts.n_patients, unplaced),
        ]
        for part in parts:
            yield from pa.table(list(np.broadcast_arrays(*part)), schema=_SUMS).to_batches(2**20)


def _assemble(sums: pa.Table, features: pd.DataFrame, window: Window) -> tuple[Counts, int]:
    def rows(condition: pc.Expression) -> list[np.ndarray]:
        chosen = sums.filter(condition).sort_by([("a", "ascending"), ("b", "ascending")])
        return [np.array(chosen[name].to_numpy()) for name in _SUMS.names]

    used, _, tokens, weighted_tokens = rows(pc.field("b") == _TOKENS)
    patients = rows(pc.field("b") == _PATIENTS)[2]
    _, _, n_patients, unplaced = rows(pc.field("b") == _ALL_PATIENTS)
    a, b, count, weighted = rows(pc.field("b") >= 0)
    counts = Counts(
        features.iloc[used][IDENTITY]
        .reset_index(drop=True)
        .assign(patients=patients, events=tokens, weighted_events=weighted_tokens),
        np.append(np.searchsorted(a, used), len(a)),
        np.searchsorted(used, b).astype(np.int32),
        {"count": count, "weighted": weighted},
        window,
        int(n_patients[0]),
    )
    return counts, int(unplaced[0])
