"""What an extract holds besides its events, and how it rides in a Parquet file's footer."""

import base64
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import pandas as pd
import pyarrow as pa

from phenoloom.data.provenance import Provenance, RollupCoverage, RowAccount
from phenoloom.runtime.errors import InputError
from phenoloom.sources.reading import Reading

FOOTER_KEY = b"phenoloom"
_FOOTER_VERSION = 1


@dataclass(frozen=True)
class Context:
    provenance: Provenance
    names: pd.DataFrame | None = None
    stays: pd.DataFrame | None = None
    people: pd.DataFrame | None = None
    maps: Mapping[str, pd.DataFrame] = field(default_factory=dict)

    @property
    def patient_ids(self) -> pa.Array:
        """Those who are patients even if they have no event."""
        tables = [table for table in (self.people, self.stays) if table is not None]
        ids = pd.concat([table["patient_id"] for table in tables]).unique() if tables else []
        return pa.array(ids, pa.large_string())


def joined_context(readings: Sequence[Reading]) -> Context:
    """The tables of several sources as one. Their events must have been read."""

    def gathered(name: str) -> tuple[Any, ...]:
        return tuple(item for reading in readings for item in getattr(reading, name))

    provenance = Provenance(
        formats=tuple(dict.fromkeys(reading.format for reading in readings)),
        accounts=gathered("accounts"),
        coverage=gathered("coverage"),
        discharge_modalities=tuple(sorted(set(gathered("discharge_modalities")))),
        remarks=tuple(dict.fromkeys(gathered("remarks"))),
        synthetic=any(reading.synthetic for reading in readings),
    )
    return Context(
        provenance,
        _stacked(reading.names for reading in readings),
        _one_row_each([reading.stays for reading in readings], ["patient_id", "visit_id"]),
        _one_row_each([reading.people for reading in readings], ["patient_id"]),
        {name: _stacked(it.maps.get(name) for it in readings) for name in gathered("maps")},
    )


def to_footer(context: Context, rows: int, without_events: Sequence[str]) -> dict[bytes, bytes]:
    """JSON, in which each table is a compressed Arrow stream in base64."""
    eventless = pd.DataFrame({"patient_id": without_events}, dtype="str")
    content = {
        "version": _FOOTER_VERSION,
        "rows": rows,
        "provenance": asdict(context.provenance),
        "stays": _packed(context.stays),
        "people": _packed(context.people),
        "without_events": _packed(eventless),
        "maps": {name: _packed(table) for name, table in context.maps.items()},
    }
    return {FOOTER_KEY: json.dumps(content, default=int).encode()}


def from_footer(footer: bytes, name: str) -> tuple[Context, int, list[str]]:
    """The inverse of `to_footer`."""
    try:
        content = json.loads(footer)
        if content["version"] > _FOOTER_VERSION:
            raise InputError(f"{name} was written by a later phenoloom. Upgrade phenoloom.")
        stated = content["provenance"]
        provenance = Provenance(
            formats=tuple(stated["formats"]),
            accounts=tuple(RowAccount(**account) for account in stated["accounts"]),
            coverage=tuple(RollupCoverage(**coverage) for coverage in stated["coverage"]),
            discharge_modalities=tuple(stated["discharge_modalities"]),
            remarks=tuple(stated["remarks"]),
            synthetic=stated["synthetic"],
        )
        stays, people = _unpacked(content["stays"]), _unpacked(content["people"])
        maps = {label: _unpacked(table) for label, table in content["maps"].items()}
        context = Context(provenance, None, stays, people, maps)
        return context, content["rows"], _unpacked(content["without_events"])["patient_id"].tolist()
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, OSError):
        raise InputError(f"{name} has a damaged footer. Convert its source again.") from None


def _frame(table: Any) -> pd.DataFrame:
    """A frame with the same column types, whether it came from DuckDB, pandas or a footer."""
    if hasattr(table, "to_arrow_table"):
        table = table.to_arrow_table()
    elif isinstance(table, pd.DataFrame):
        table = pa.Table.from_pandas(table, preserve_index=False)
    booleans = {pa.bool_(): pd.BooleanDtype()}
    frame = table.replace_schema_metadata().to_pandas(types_mapper=booleans.get)
    return frame.astype(dict.fromkeys(frame.select_dtypes("datetime"), "datetime64[us]"))


def _stacked(tables: Iterable[Any]) -> Any:
    frames = [_frame(table) for table in tables if table is not None]
    return pd.concat(frames, ignore_index=True) if frames else None


def _one_row_each(tables: list[Any], key: list[str]) -> pd.DataFrame | None:
    """Where two sources describe one stay or person, each column takes the first value given."""
    if (stacked := _stacked(tables)) is None:
        return None
    if sum(table is not None for table in tables) > 1:
        return stacked.groupby(key, dropna=False).first().reset_index()
    return stacked.sort_values(key, ignore_index=True)


def _packed(frame: pd.DataFrame | None) -> str | None:
    if frame is None:
        return None
    table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
    sink, options = pa.BufferOutputStream(), pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return base64.b64encode(sink.getvalue()).decode()


def _unpacked(text: str | None) -> Any:
    return None if text is None else _frame(pa.ipc.open_stream(base64.b64decode(text)).read_all())
