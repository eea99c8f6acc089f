"""Delimited text as people save it: any separator, a title, ragged rows and stray quotes."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from phenoloom.runtime.errors import InputError
from phenoloom.tables.decoding import utf8_blocks
from phenoloom.tables.headers import HEADER_SEARCH_ROWS, find_header
from phenoloom.tables.members import Member
from phenoloom.tables.parts import RawChunk
from phenoloom.tables.records import BROKEN_QUOTE, RecordCutter, split_record

_SEPARATORS = ",\t;| "
_LINE_BREAK = r"\r\n?|\n"  # As the csv module counts lines.
_HEAD_BYTES = 2**16
_BLOCK_BYTES = 2**22


class DelimitedPart:
    def __init__(self, member: Member, expect: Sequence[str], has_prose: bool) -> None:
        self.name, self._member, self._has_prose = member.file_name, member, has_prose
        head = next(utf8_blocks(member, _HEAD_BYTES), b"").decode()
        if not head.strip():
            raise InputError(f"{self.name} is empty. Give a table with a header row.")
        if "\0" in head[:1000]:
            raise InputError(
                f"{self.name} is not a text table. Give CSV or TSV (UTF-8, Windows-1252, or UTF-16 "
                "with a byte-order mark), Parquet or xlsx, with an extension that says so."
            )
        # Excel for Mac ends rows with \r, and breaks lines inside a cell with \n.
        self._line_end = b"\r" if re.match(r"[^\r\n]*\r++(?!\n)", head) else b"\n"
        layouts = [_layout(head, separator, expect) for separator in _SEPARATORS]
        _, self._separator, self.header, self._header_line = max(layouts, key=lambda it: it[0])
        header_text = re.split(_LINE_BREAK, head)[self._header_line - 1]
        self._padded = f"{self._separator} " in header_text

    def chunks(self, positions: list[int], size: int) -> Iterator[RawChunk]:
        lines = self._lines(min(_BLOCK_BYTES, 32 * size))
        blocks = RecordCutter(self._separator, self._has_prose).whole_records(lines)
        first_row = self._header_line + 1
        # The next block is decompressed while this one is parsed.
        with ThreadPoolExecutor(1) as reader:
            coming = reader.submit(next, blocks, None)
            while (block := coming.result()) is not None:
                coming = reader.submit(next, blocks, None)
                if block is BROKEN_QUOTE:
                    raise InputError(
                        f"{self.name}, row {first_row:,}: a quoted cell does not end properly. "
                        "The file may be cut short; quotes inside a cell must be doubled."
                    )
                if block:
                    chunk = self._parse(block, positions, first_row)
                    first_row += len(chunk.rows) + sum(chunk.dropped.values())
                    yield chunk

    def _lines(self, size: int) -> Iterator[bytes]:
        """Blocks of whole lines, from below the header."""
        rest, skip, separator = b"", self._header_line, self._separator.encode()
        for block in utf8_blocks(self._member, size):
            block = rest + block
            if skip:
                *skipped, block = re.split(_LINE_BREAK.encode(), block, maxsplit=skip)
                skip -= len(skipped)
            block = block.replace(self._line_end, b"\n")
            if self._padded:
                block = block.replace(separator + b' "', separator + b'"')
            end = block.rfind(b"\n") + 1
            rest = block[end:]
            yield block[:end]
        if not skip and (rest := rest.rstrip(b"\x1a")):  # The end-of-file mark of DOS.
            yield rest + b"\n"

    def _parse(self, block: bytes, positions: list[int], first_row: int) -> RawChunk:
        ragged: dict[int, str] = {}

        def set_aside(row: Any) -> str:
            ragged[first_row + row.number - 1] = row.text
            return "skip"

        names = [str(at) for at in range(len(self.header))]
        wanted = [names[at] for at in positions]
        table = pyarrow.csv.read_csv(
            pa.BufferReader(block),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(block) + 1, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                include_columns=wanted,
                column_types=dict.fromkeys(wanted, pa.string()),
            ),
        )
        cells = {at: table[str(at)].combine_chunks() for at in positions}
        chunk = RawChunk(cells, first_row + np.arange(len(table) + len(ragged)))
        if ragged:
            chunk = self._with_ragged(chunk, ragged)
        if b'"' in block:
            self._refuse_swallowed_rows(chunk)
        return chunk

    def _with_ragged(self, chunk: RawChunk, ragged: dict[int, str]) -> RawChunk:
        """Put back the rows that have too few cells, or blank ones too many."""
        width, mended = len(self.header), {}
        dropped: dict[str, int] = {}
        for number, text in ragged.items():
            row = split_record(text, self._separator)
            if any(cell.strip() for cell in row[width:]):
                raise InputError(
                    f"{self.name}, row {number:,}: it has {len(row)} cells under {width} headers. "
                    f"Put quotes round any cell that holds {self._separator!r}."
                )
            if len(row) > 1:
                mended[number] = row + [""] * (width - len(row))
            else:
                reason = "line of text outside the table" if text.strip() else "blank row"
                dropped[reason] = dropped.get(reason, 0) + 1
        regular = chunk.rows[~np.isin(chunk.rows, list(ragged))]
        rows = np.concatenate([regular, np.array(list(mended), np.int64)])
        order = np.argsort(rows, kind="stable")
        cells = {
            at: pa.concat_arrays(
                [column, pa.array([row[at] for row in mended.values()], pa.string())]
            ).take(order)
            for at, column in chunk.cells.items()
        }
        return RawChunk(cells, rows[order], dropped)

    def _refuse_swallowed_rows(self, chunk: RawChunk) -> None:
        """Two stray quotes can enclose the rows between them. Those start like the row above."""
        if 0 not in chunk.cells or len(self.header) < 3:
            return
        separator = re.escape(self._separator)
        cell = f"[^{separator}\\n]"
        row = f"\\n[^{separator}\\s]*\\d({separator}[^{separator}\\s]{cell}*|{separator})"
        pattern = f"{row}{{{len(self.header) - 1}}}(\\n|$)"
        for column in chunk.cells.values():
            if b"\n" in bytes(column.buffers()[2] or b""):
                at = pc.index(pc.match_substring_regex(column, pattern), True).as_py()
                if at >= 0:
                    raise InputError(
                        f"{self.name}, row {chunk.rows[at]:,}: a quote opens a cell that takes in "
                        "the rows below it. Close or remove the quote."
                    )


def _layout(head: str, separator: str, expect: Sequence[str]) -> tuple[Any, str, list[str], int]:
    """How well `separator` fits; then it, the header and the line on which the header ends."""
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=separator, skipinitialspace=True)
    rows, lines = [], []
    for row in islice(reader, HEADER_SEARCH_ROWS):
        rows.append(row)
        lines.append(reader.line_num)
    at, hits = find_header(rows, expect)
    header = rows[at]
    regular = sum(len(row) == len(header) for row in rows[at:]) / len(rows)
    plausible = len(header) > 1 and (separator != " " or hits > 1)
    return (hits if plausible else -1, plausible * regular, -at), separator, header, lines[at]
