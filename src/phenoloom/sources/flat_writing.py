"""Writes an extract as flat events in one Parquet file, a batch at a time."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from phenoloom.data.atomic import StrPath, atomic_file
from phenoloom.data.events import Events
from phenoloom.sources.context import to_footer
from phenoloom.sources.extract import Extract
from phenoloom.sources.gathering import NUMERIC

_TYPES = {
    **dict.fromkeys(["patient_id", "modality", "code", "name", "visit_id"], pa.string()),
    **{name: kind for name, (kind, _) in NUMERIC.items()},
}
_GROUP_ROWS = 2**19


def write_flat(extract: Extract, path: StrPath) -> None:
    """The footer takes what has no row: stays, people, provenance and the source's own maps."""
    present = {"modality", "code", *extract.columns}
    schema = pa.schema([(name, kind) for name, kind in _TYPES.items() if name in present])
    rows, without_events = 0, []
    with atomic_file(path) as draft, pq.ParquetWriter(draft, schema) as writer:
        for events in extract.batches():
            rows += len(events)
            without_events += events.patient_ids[np.diff(events.offsets) == 0].tolist()
            _write_batch(writer, events)
            del events
        writer.add_key_value_metadata(to_footer(extract.context, rows, without_events))


def _write_batch(writer: pq.ParquetWriter, events: Events) -> None:
    table = events.to_arrow()
    for start in range(0, len(table), _GROUP_ROWS):
        group = table.slice(start, _GROUP_ROWS)
        columns = [
            group[it.name].cast(it.type)
            if it.name in group.column_names
            else pa.nulls(len(group), it.type)
            for it in writer.schema
        ]
        writer.write_table(pa.table(columns, schema=writer.schema))
