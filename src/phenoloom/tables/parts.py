"""The parts that a table is read from, other than delimited text: Parquet, frames, workbooks."""

import datetime
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa

from phenoloom.runtime.errors import InputError
from phenoloom.tables.headers import HEADER_SEARCH_ROWS, find_header, header_key
from phenoloom.tables.members import Member

_TEXT_TYPES = (pa.string(), pa.large_string())
_USUAL_ROW_BYTES = 64  # Wider rows, such as notes, come fewer to a chunk.


@dataclass
class RawChunk:
    """Some rows of a part, as stored."""

    cells: dict[int, pa.Array]  # By position in the header.
    rows: np.ndarray  # The row numbers that a spreadsheet would show.
    dropped: dict[str, int] = field(default_factory=dict)


class Part(Protocol):
    name: str
    header: list[str]

    def chunks(self, positions: list[int], size: int) -> Iterator[RawChunk]:
        """The given columns, about `size` rows at a time."""


def numbered(positions: list[int], batches: Iterator[Sequence[pa.Array]]) -> Iterator[RawChunk]:
    start = 1
    for columns in batches:
        stop = start + len(columns[0])
        yield RawChunk(dict(zip(positions, columns, strict=True)), np.arange(start, stop))
        start = stop


class ParquetPart:
    def __init__(self, member: Member) -> None:
        import pyarrow.parquet as pq

        self.name, self._member = member.file_name, member
        with member.open() as stream:
            try:
                self.footer = pq.read_metadata(stream)
            except (pa.ArrowException, OSError):
                raise self._damaged() from None
        self._schema = self.footer.schema.to_arrow_schema()
        self.header = self._schema.names

    def chunks(self, positions: list[int], size: int) -> Iterator[RawChunk]:
        return numbered(positions, self._batches([self.header[at] for at in positions], size))

    def _batches(self, names: list[str], size: int) -> Iterator[Sequence[pa.Array]]:
        import pyarrow.parquet as pq

        widths = self._bytes_a_row()
        text = [name for name in names if self._schema.field(name).type in _TEXT_TYPES]
        text = [name for name in text if widths[name] <= _USUAL_ROW_BYTES]
        width = max(sum(widths[name] for name in names), _USUAL_ROW_BYTES)
        size = max(int(size * _USUAL_ROW_BYTES / width), 1)
        with self._member.open() as stream:
            is_plain = not self._member.zipped and self._member.path.suffix == self._member.suffix
            source = self._member.path if is_plain else stream
            options = {"read_dictionary": text, "pre_buffer": False, "buffer_size": 2**20}
            try:
                with pq.ParquetFile(source, **options) as file:
                    for batch in file.iter_batches(size, columns=names):
                        yield [batch[name] for name in names]
            except (pa.ArrowInvalid, OSError):
                raise self._damaged() from None

    def _bytes_a_row(self) -> dict[str, float]:
        widths: dict[str, float] = defaultdict(float)
        for group in map(self.footer.row_group, range(self.footer.num_row_groups)):
            for column in map(group.column, range(group.num_columns)):
                width = column.total_uncompressed_size / max(self.footer.num_rows, 1)
                widths[column.path_in_schema] += width
        return widths

    def _damaged(self) -> InputError:
        return InputError(f"{self.name} is cut short or is not Parquet. Copy or write it again.")


class FramePart:
    """A pandas frame, or anything that exports an Arrow stream."""

    def __init__(self, frame: Any, name: str) -> None:
        self.name = name
        if isinstance(frame, pd.DataFrame):
            named = [level for level in frame.index.names if level and level not in frame.columns]
            self._frame = frame.reset_index(named) if named else frame
            self.header = [str(column) for column in self._frame.columns]
        else:
            self._frame = pa.table(frame)
            self.header = self._frame.column_names

    def chunks(self, positions: list[int], size: int) -> Iterator[RawChunk]:
        return numbered(positions, self._batches(positions, size))

    def _batches(self, positions: list[int], size: int) -> Iterator[Sequence[pa.Array]]:
        for start in range(0, len(self._frame), size):
            if isinstance(self._frame, pd.DataFrame):
                yield [to_array(self._frame.iloc[start : start + size, at]) for at in positions]
            else:
                yield [self._frame[at].slice(start, size).combine_chunks() for at in positions]


class RelationPart:
    """A DuckDB relation, which is run again for each pass."""

    def __init__(self, relation: Any, name: str) -> None:
        self.name, self.header, self._relation = name, list(relation.columns), relation

    def chunks(self, positions: list[int], size: int) -> Iterator[RawChunk]:
        chosen = self._relation.project(", ".join(f"#{at + 1}" for at in positions))
        return numbered(positions, (batch.columns for batch in chosen.to_arrow_reader(size)))


class SheetPart:
    """The sheet of a workbook that is named, or else the one that has the expected headers."""

    def __init__(self, member: Member, expect: Sequence[str], sheet: str | None) -> None:
        from python_calamine import CalamineError, CalamineWorkbook

        self.name = member.file_name
        try:
            with member.open() as stream:
                book = CalamineWorkbook.from_filelike(stream)
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                    skip_empty_area=False
                )
                for name in book.sheet_names
                if sheet is None or header_key(name) == header_key(sheet)
            }
        except CalamineError:
            raise InputError(
                f"{self.name} is damaged, has a password or is not a workbook. "
                "Save it again as xlsx or CSV."
            ) from None
        found = {
            name: find_header([_row_text(row) for row in rows[:HEADER_SEARCH_ROWS]], expect)
            for name, rows in sheets.items()
            if rows
        }
        if not found:
            raise InputError(
                f"{self.name} has no rows" + (f" in a sheet named '{sheet}'" if sheet else "") + "."
                f" Its sheets are: {', '.join(book.sheet_names)}."
            )
        most = max(hits for _, hits in found.values())
        best = [name for name, (_, hits) in found.items() if hits == most]
        if len(best) > 1:
            raise InputError(
                f"{self.name} has several sheets that could be meant: {', '.join(best)}. "
                "Save the one you mean as a file of its own or, for events, name it with --table."
            )
        at = found[best[0]][0]
        self.header = _row_text(sheets[best[0]][at])
        self._rows, self._first_row = sheets[best[0]][at + 1 :], at + 2

    def chunks(self, positions: list[int], size: int) -> Iterator[RawChunk]:
        cells = {at: _text_array([row[at] for row in self._rows]) for at in positions}
        yield RawChunk(cells, self._first_row + np.arange(len(self._rows)))


def to_array(values: Sequence[Any] | pd.Series) -> pa.Array:
    """Python values as one Arrow array: of their own type if they share one, else as text."""
    try:
        array = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return _text_array(values)
    if isinstance(array, pa.ChunkedArray):
        return array.combine_chunks()
    # Arrow would cut times that follow a date down to dates.
    if pa.types.is_date(array.type) and any(isinstance(v, datetime.datetime) for v in values):
        return _text_array(values)
    return array


def _text_array(values: Sequence[Any] | pd.Series) -> pa.Array:
    return pa.array(_row_text(values), pa.string())


def _row_text(values: Sequence[Any] | pd.Series) -> list[str]:
    return [value if type(value) is str else _cell_text(value) for value in values]


def _cell_text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        # A spreadsheet keeps 15 digits, so a longer number shows as the damage that it is.
        return str(int(value)) if abs(value) < 1e15 else f"{value:.14E}"
    if isinstance(value, Decimal):
        return f"{value:f}"
    return "" if pd.isna(value) is True else str(value)
