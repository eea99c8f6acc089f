"""Any table that a user gives, read as clean columns with an account of its rows."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from phenoloom.data.provenance import RowAccount
from phenoloom.runtime.errors import InputError
from phenoloom.tables.columns import BadCell, Column, PeriodEnd, Time
from phenoloom.tables.delimited import DelimitedPart
from phenoloom.tables.headers import header_key, normalise
from phenoloom.tables.members import Member, list_members
from phenoloom.tables.parts import FramePart, ParquetPart, Part, RawChunk, RelationPart, SheetPart
from phenoloom.tables.time_column import TimeColumn

CHUNK_ROWS = 2**20
_PARQUET = (".parquet", ".parq", ".pq")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".psv", ".txt", *_PARQUET, *_WORKBOOKS)


class Table:
    """One or more parts with the same columns. With `private`, no message quotes the table."""

    def __init__(
        self, name: str, parts: Sequence[Part], date_order: str | None = None, private: bool = False
    ) -> None:
        self.name, self.parts, self._private = name, parts, private
        self.date_order = date_order
        headers = (normalise(header) for part in parts for header in part.header)
        self.columns = [header for header in dict.fromkeys(headers) if header]
        self._dropped: Counter[str] = Counter()
        self._kept = 0
        self._part_name = name

    def find(self, *aliases: str) -> str | None:
        """The first of these headers that the table has."""
        present = {header_key(column): column for column in self.columns}
        return next((present[key] for key in map(header_key, aliases) if key in present), None)

    def require(self, *aliases: str, option: str | None = None) -> str:
        if found := self.find(*aliases):
            return found
        shown = ", ".join(column[:40] for column in self.columns[:30])
        raise InputError(
            f"{self.name} has no {aliases[0]} column. "
            + ("" if self._private else f"Its columns are: {shown}. ")
            + (f"Rename one, or name it with {option}." if option else "Add or rename one.")
        )

    def chunks(self, wanted: Mapping[str, Column], size: int = CHUNK_ROWS) -> Iterator[pa.Table]:
        """The wanted columns and `row`, without blank rows and repeated headers."""
        self._dropped, self._kept = Counter(), 0
        headers = {column.header for column in wanted.values() if column.header}
        times = {
            column.header: TimeColumn(self.date_order, self._cells_of(column.header))
            for column in wanted.values()
            if isinstance(column, Time | PeriodEnd)
        }
        for part in self.parts:
            self._part_name = part.name
            positions = _positions(part, headers)
            for raw in part.chunks(sorted(set(positions.values())) or [0], size):
                self._dropped.update(raw.dropped)
                raw = self._without_repeated_headers(part, raw)
                chunk = self._without_blank_rows(self._convert(raw, positions, wanted, times))
                self._kept += len(chunk)
                yield chunk
        if not self._kept:
            yield self._convert(RawChunk({}, np.arange(0)), {}, wanted, times)

    def frame(self, wanted: Mapping[str, Column]) -> pd.DataFrame:
        """The wanted columns, indexed by row number."""
        chunks = [plain_text(chunk) for chunk in self.chunks(wanted)]
        table = pa.concat_tables(chunks, promote_options="permissive")
        return table.to_pandas(types_mapper={pa.bool_(): pd.BooleanDtype()}.get).set_index("row")

    def account(self, dropped: Mapping[str, int] | None = None) -> RowAccount:
        """The account of the last pass, less the rows that the caller has `dropped`."""
        further = Counter({reason: int(rows) for reason, rows in (dropped or {}).items()})
        return RowAccount(self.name, self._kept - further.total(), dict(self._dropped + further))

    def fault(self, row: int, column: str, value: Any, problem: str) -> InputError:
        """The error for a cell of the part that is being read. `problem` follows the value."""
        text = "" if value is None else str(value)
        shown = "holds a value" if self._private else f"is {text[:60]!r}" if text else "is blank"
        return InputError(f"{self._part_name}, row {row:,}: {column} {shown}, {problem}.")

    def _convert(
        self,
        raw: RawChunk,
        positions: dict[str, int],
        wanted: Mapping[str, Column],
        times: dict[str | None, TimeColumn],
    ) -> pa.Table:
        absent, columns = pa.nulls(len(raw.rows)), {}
        for name, column in wanted.items():
            cells = raw.cells.get(positions.get(column.header or "", -1), absent)
            try:
                if isinstance(column, Time | PeriodEnd):
                    start, end = times[column.header].convert(cells)
                    columns[name] = start if isinstance(column, Time) else end
                else:
                    columns[name] = column.convert(cells)
            except BadCell as bad:
                at, problem = bad.args
                raise self.fault(raw.rows[at], column.header or name, cells[at], problem) from None
        return pa.table({**columns, "row": raw.rows})

    def _cells_of(self, header: str | None) -> Iterator[pa.Array]:
        for part in self.parts:
            for position in _positions(part, {header or ""}).values():
                yield from (raw.cells[position] for raw in part.chunks([position], CHUNK_ROWS))

    def _without_repeated_headers(self, part: Part, raw: RawChunk) -> RawChunk:
        """Files that were joined end to end repeat the header."""
        if not isinstance(part, DelimitedPart | SheetPart):
            return raw
        repeats = np.arange(len(raw.rows))
        for at, cells in raw.cells.items():
            header = part.header[at].strip()
            candidates = cells if len(repeats) == len(cells) else cells.take(repeats)
            lengths = pc.binary_length(candidates).to_numpy()
            repeats = repeats[lengths >= len(header)]
            spelt = pc.utf8_lower(pc.utf8_trim(cells.take(repeats), ' "\ufeff'))
            repeats = repeats[pc.equal(spelt, header.lower()).to_numpy(zero_copy_only=False)]
            if not len(repeats):
                return raw
        self._dropped["repeated header"] += len(repeats)
        keep = np.ones(len(raw.rows), bool)
        keep[repeats] = False
        return RawChunk({at: cells.filter(keep) for at, cells in raw.cells.items()}, raw.rows[keep])

    def _without_blank_rows(self, chunk: pa.Table) -> pa.Table:
        filled = pa.repeat(False, len(chunk))
        for column in chunk.columns[:-1]:
            if column.type == pa.string():
                filled = pc.or_(filled, pc.not_equal(column.fill_null(""), ""))
            elif column.null_count:
                filled = pc.or_(filled, column.is_valid())
            else:
                return chunk
        kept = chunk.filter(filled)
        self._dropped["blank row"] += len(chunk) - len(kept)
        return kept


def open_table(
    source: Any,
    *,
    name: str | None = None,
    expect: Sequence[str] = (),
    date_order: str | None = None,
    private: bool = False,
    sheet: str | None = None,
) -> Table:
    """Open a file, a folder or zip of shards, a frame, a DuckDB relation, or a list of those.

    `expect` has headers that help to find the header row, and the sheet of a workbook.
    """
    parts: list[Part] = []
    for item in source if isinstance(source, list | tuple) else [source]:
        if isinstance(item, str | os.PathLike):
            name = name or Path(item).resolve().name
            parts += [_open_part(member, expect, sheet, private) for member in _table_members(item)]
        elif isinstance(item, Member):
            parts.append(_open_part(item, expect, sheet, private))
        elif hasattr(item, "to_arrow_reader") and hasattr(item, "project"):
            parts.append(RelationPart(item, name or "the query"))
        elif isinstance(item, pd.DataFrame) or hasattr(item, "__arrow_c_stream__"):
            parts.append(FramePart(item, name or "the data frame"))
        else:
            raise InputError(
                f"A {type(item).__name__} is not a table. Give a path, or a pandas, Polars or "
                "Arrow table."
            )
    if not parts:
        raise InputError(f"{name or 'The list of files'} is empty. Give at least one table.")
    return Table(name or parts[0].name, parts, date_order, private)


def plain_text(chunk: pa.Table) -> pa.Table:
    """The chunk with its dictionary-encoded columns spelt out."""
    fields = [
        field.with_type(field.type.value_type) if pa.types.is_dictionary(field.type) else field
        for field in chunk.schema
    ]
    return chunk.cast(pa.schema(fields))


def _table_members(path: str | os.PathLike[str]) -> list[Member]:
    members = list_members(path)
    if len(members) != 1:
        members = [member for member in members if member.suffix in TABLE_SUFFIXES]
    if not members:
        raise InputError(f"{path} holds no CSV, TSV, Parquet or xlsx file. Check the path.")
    return members


def _open_part(member: Member, expect: Sequence[str], sheet: str | None, private: bool) -> Part:
    if member.suffix in _PARQUET:
        return ParquetPart(member)
    if member.suffix in _WORKBOOKS:
        return SheetPart(member, expect, sheet)
    return DelimitedPart(member, expect, has_prose=private)


def _positions(part: Part, headers: set[str]) -> dict[str, int]:
    keys = [header_key(header) for header in part.header]
    found = {header: header_key(header) for header in headers if header_key(header) in keys}
    for header, key in found.items():
        if keys.count(key) > 1:
            raise InputError(
                f"{part.name} has {keys.count(key)} columns named {header}. Remove or rename one."
            )
    return {header: keys.index(key) for header, key in found.items()}
