"""Flat events in a Spark DataFrame, cleaned on the cluster by the reader of every flat table."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from phenoloom.data.features import KEY
from phenoloom.data.provenance import RowAccount
from phenoloom.sources.flat import read_flat
from phenoloom.sources.reading import ReadOptions
from phenoloom.tables.table import open_table

_NAME = "the Spark DataFrame"
_ROWS_AT_ONCE = 2**19
# A row with a reason in `dropped` is no event: it stands for `count` rows that were left out.
_CLEAN = pa.schema(
    {
        **dict.fromkeys(["patient_id", "modality", "code", "name", "visit_id"], pa.string()),
        "time": pa.timestamp("us"),
        "count": pa.int32(),
        "source_row": pa.int32(),
        "dropped": pa.string(),
    }
)


def clean_frame(frame: Any, options: ReadOptions) -> tuple[Any, pd.DataFrame, RowAccount]:
    """The clean events, their sorted features with tallies, and the account of all rows."""
    from pyspark.sql import functions
    from pyspark.sql.types import TimestampType

    # A calendar day is the one that the session shows.
    for column in frame.schema:
        if isinstance(column.dataType, TimestampType):
            frame = frame.withColumn(column.name, frame[f"`{column.name}`"].cast("timestamp_ntz"))
    # A missing column is better named here than in a worker's traceback.
    read_flat(open_table(frame.limit(1).toArrow(), name=_NAME), options)
    clean = frame.mapInArrow(partial(_clean_partition, options), _spark_schema())
    tally = (
        clean.groupBy(*KEY, "dropped")
        .agg(
            functions.min("name").alias("name"),
            functions.count("*").alias("events"),
            functions.count("time").alias("dated"),
            functions.count("visit_id").alias("with_visit"),
            functions.sum("count").alias("rows"),
        )
        .toArrow()
        .to_pandas()
    )
    is_event = tally["dropped"].isna()
    features = tally[is_event].drop(columns=["dropped", "rows"]).sort_values(KEY, ignore_index=True)
    dropped = tally[~is_event].set_index("dropped")["rows"].astype(int).sort_index().to_dict()
    account = RowAccount(_NAME, int(features["events"].sum()), dropped)
    return clean.where("dropped IS NULL"), features, account


def frame_of(session: Any, table: pa.Table) -> Any:
    """A DataFrame like `clean_frame`'s, from flat events that are clean already."""
    return session.createDataFrame(_conformed(table), _spark_schema())


def _spark_schema() -> Any:
    from pyspark.sql.pandas.types import from_arrow_schema

    return from_arrow_schema(_CLEAN, prefer_timestamp_ntz=True)


def _conformed(table: pa.Table) -> pa.Table:
    columns = [
        table[it.name].cast(it.type)
        if it.name in table.schema.names
        else pa.nulls(len(table), it.type)
        for it in _CLEAN
    ]
    return pa.table(columns, schema=_CLEAN)


def _clean_partition(
    options: ReadOptions, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for table in _gathered(batches):
        reading = read_flat(open_table(table, name=_NAME, date_order=options.date_order), options)
        dropped: Counter[str] = Counter()
        for chunk in reading.events[0]:
            events = _conformed(chunk.filter(chunk["code"].is_valid()))
            if options.modalities is not None:
                wanted = events.filter(pc.field("modality").isin(options.modalities))
                dropped["not among --modalities"] += len(events) - len(wanted)
                events = wanted
            yield from events.to_batches()
        dropped += Counter(reading.accounts[0].dropped)
        reasons = pa.table({"dropped": list(dropped), "count": list(dropped.values())})
        yield from _conformed(reasons).to_batches()


def _gathered(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Spark's batches are small, and the reader has a fixed cost a table."""
    waiting: list[pa.RecordBatch] = []
    rows = 0
    for batch in batches:
        waiting.append(batch)
        rows += len(batch)
        if rows >= _ROWS_AT_ONCE:
            yield pa.Table.from_batches(waiting)
            waiting, rows = [], 0
    if rows:
        yield pa.Table.from_batches(waiting)
