"""Kinds of column, and how stored cells become clean values of each."""

from dataclasses import dataclass
from typing import NoReturn

import pyarrow as pa
import pyarrow.compute as pc

from phenoloom.tables.headers import PATIENT, TIME, VISIT

__all__ = [
    "PATIENT",
    "TIME",
    "VISIT",
    "Flag",
    "Id",
    "Key",
    "Number",
    "PeriodEnd",
    "Raw",
    "Text",
    "Time",
]

TEXT = pa.dictionary(pa.int32(), pa.string())
_BLANKS = " \t\r\n\xa0\u2007\u202f\u3000\u200b\ufeff"
# How programs write a missing number, flag or time. In a text column these are text.
_MISSING = pa.array(["na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>", "\\n", "."])
_DAMAGE = r"^[+-]?\d+([.,]\d+)?[eE]\+\d+$|^#(N/A|REF!|VALUE!|NAME\?|NUM!|DIV/0!|##+)$"
_TRUE, _FALSE = (
    ["1", "1.0", "1,0", "true", "t", "yes", "y"],
    ["0", "0.0", "0,0", "false", "f", "no", "n"],
)


class BadCell(Exception):
    """Its arguments are a position in the chunk and what is wrong there."""


@dataclass(frozen=True)
class Column:
    header: str | None  # None gives a column of nulls.

    def convert(self, cells: pa.Array) -> pa.Array:
        return cells


class Raw(Column):
    """Cells as they are stored."""


@dataclass(frozen=True)
class Text(Column):
    """Text without outer blanks, or null where nothing is left. `verbatim` keeps the blanks."""

    verbatim: bool = False

    def convert(self, cells: pa.Array) -> pa.Array:
        return _strings(cells) if self.verbatim else clean_text(cells)


class Id(Column):
    """An id or code: text that must not have been through a floating-point number."""

    def convert(self, cells: pa.Array) -> pa.Array:
        if pa.types.is_dictionary(cells.type) and pa.types.is_floating(cells.type.value_type):
            cells = cells.dictionary_decode()
        if pa.types.is_floating(cells.type):
            exact = 2.0**53 if cells.type == pa.float64() else 2.0**24
            whole = pc.and_(pc.equal(pc.floor(cells), cells), pc.less(pc.abs(cells), exact))
            refuse(
                pc.invert(pc.or_(whole, pc.is_nan(cells))),
                "a floating-point number, which may have lost digits or zeros. "
                "Load or export the column as text (dtype=str in pandas)",
            )
        text = clean_text(cells)
        if not pa.types.is_integer(cells.type) and _holds(text.dictionary, b"+", b"#"):
            refuse(
                pc.match_substring_regex(text.dictionary, _DAMAGE).take(text.indices),
                "which a spreadsheet has rounded or overwritten. "
                "Export the table again with this column as text",
            )
        return text


class Key(Id):
    """An id that its format defines as a whole number. pandas saves 7 as 7.0 beside a blank."""

    def convert(self, cells: pa.Array) -> pa.Array:
        text = super().convert(cells)
        if not _holds(text.dictionary, b"."):
            return text
        whole = pc.replace_substring_regex(text.dictionary, r"^(-?\d{1,15})\.0$", r"\1")
        return pa.DictionaryArray.from_arrays(text.indices, whole, safe=False)


class Number(Column):
    def convert(self, cells: pa.Array) -> pa.Array:
        if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
            return _without_nan(cells.cast(pa.float64(), safe=False))
        text = known_values(cells)
        values = pc.replace_substring_regex(text.dictionary, r"[ '\x{a0}\x{202f}](\d{3})", r"\1")
        grouped = pc.match_substring_regex(values, r"^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$")
        comma = pc.match_substring_regex(values, r"^[+-]?(\d*|\d{1,3}(\.\d{3})+),\d+([eE].+)?$")
        if pc.any(pc.and_not(comma, grouped)).as_py():
            swapped = pc.replace_substring(pc.replace_substring(values, ".", ""), ",", ".")
            values = pc.if_else(comma, swapped, values)
        else:
            if not pc.any(pc.and_not(grouped, comma)).as_py():
                refuse(
                    comma.take(text.indices),
                    "where the comma may mark decimals or thousands. "
                    "Save numbers with a decimal point and no thousands separator",
                )
            values = pc.if_else(grouped, pc.replace_substring(values, ",", ""), values)
        valid = pc.match_substring_regex(values, r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$")
        refuse(pc.invert(valid).take(text.indices), "which is not a number. Correct or clear it")
        return pc.if_else(valid, values, None).cast(pa.float64()).take(text.indices)


class Flag(Column):
    def convert(self, cells: pa.Array) -> pa.Array:
        text = known_values(cells)
        words = pc.utf8_lower(text.dictionary)
        refuse(
            pc.invert(pc.is_in(words, pa.array(_TRUE + _FALSE))).take(text.indices),
            "but it must be 0 or 1, true or false, or yes or no. Recode the column",
        )
        return pc.is_in(words, pa.array(_TRUE)).take(text.indices)


class Time(Column):
    """A time without a zone. The table converts it, as only the whole column shows its order."""


class PeriodEnd(Column):
    """The last microsecond of a day, month or year that is given without a clock; else null."""


def clean_text(cells: pa.Array) -> pa.DictionaryArray:
    """Trimmed text. The dictionary may hold repeated and unused values."""
    if pa.types.is_floating(cells.type):
        cells = _without_nan(cells.cast(pa.float64()))
    if pa.types.is_null(cells.type) or pa.types.is_string_view(cells.type):
        cells = cells.cast(pa.string())
    if isinstance(cells, pa.ExtensionArray):
        cells = pa.array([None if it is None else str(it) for it in cells.to_pylist()], pa.string())
    if pa.types.is_nested(cells.type):
        fail(0, "but one value a cell is needed. Give each value a row of its own")
    encoded = cells if pa.types.is_dictionary(cells.type) else cells.dictionary_encode()
    indices, values = encoded.indices.cast(pa.int32()), _strings(encoded.dictionary)
    if not pa.types.is_integer(encoded.dictionary.type):
        values = pc.utf8_trim(values.fill_null(""), _BLANKS)
    return _without(indices, values, pc.equal(values, ""))


def known_values(cells: pa.Array) -> pa.DictionaryArray:
    """Trimmed text, with null for the words that mark a missing value."""
    text = clean_text(cells)
    missing = pc.is_in(pc.ascii_lower(text.dictionary), _MISSING)
    return _without(text.indices, text.dictionary, missing)


def refuse(wrong: pa.Array, problem: str) -> None:
    if (at := pc.index(wrong, True).as_py()) >= 0:
        fail(at, problem)


def fail(position: int, problem: str) -> NoReturn:
    raise BadCell(position, problem)


def _without(indices: pa.Array, values: pa.Array, unwanted: pa.Array) -> pa.DictionaryArray:
    if pc.any(unwanted).as_py():
        indices = pc.if_else(unwanted.take(indices), None, indices)
    return pa.DictionaryArray.from_arrays(indices, values, safe=False)


def _strings(cells: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(cells.type):
        return _strings(cells.dictionary).take(cells.indices)
    if pa.types.is_floating(cells.type):
        whole = pc.and_(pc.equal(pc.floor(cells), cells), pc.less(pc.abs(cells), 2.0**63))
        integers = pc.if_else(whole, cells, None).cast(pa.int64(), safe=False)
        return pc.coalesce(integers.cast(pa.string()), cells.cast(pa.string()))
    if pa.types.is_decimal(cells.type):  # Databases export ids as NUMBER(38, 10).
        return pc.replace_substring_regex(cells.cast(pa.string()), r"\.0+$|^(0)E-\d+$", r"\1")
    try:
        return cells.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        fail(0, "in a column that cannot be read as text. Export it as text")


def _without_nan(numbers: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_nan(numbers), None, numbers)


def _holds(text: pa.Array, *marks: bytes) -> bool:
    """Whether any of the marks occurs; far quicker than a pattern over each value."""
    characters = bytes(text.buffers()[2] or b"")
    return any(mark in characters for mark in marks)
