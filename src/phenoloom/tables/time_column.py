"""A column of times, whose order of day and month only the whole column can show."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from phenoloom.runtime.errors import InputError
from phenoloom.tables.columns import fail, known_values
from phenoloom.tables.times import (
    DATE_ORDERS,
    UnreadableTime,
    date_parts,
    day_ends,
    parse_times,
    possible_orders,
)

_MICROSECONDS = pa.timestamp("us")


class TimeColumn:
    def __init__(self, order: str | None, whole_column: Iterator[pa.Array]) -> None:
        """`whole_column` is read only if a chunk's own dates leave the order open."""
        if order is not None and order not in DATE_ORDERS:
            raise InputError(f"--date-order is {order!r}. Give dmy, mdy or ymd.")
        self._order, self._whole_column = order, whole_column
        self._last: tuple[pa.Array, tuple[pa.Array, pa.Array]] | None = None

    def convert(self, cells: pa.Array) -> tuple[pa.Array, pa.Array]:
        """The times, and the ends of those that are whole days, months or years."""
        if self._last is None or self._last[0] is not cells:
            self._last = cells, self._convert(cells)
        return self._last[1]

    def _convert(self, cells: pa.Array) -> tuple[pa.Array, pa.Array]:
        if pa.types.is_timestamp(cells.type) or pa.types.is_null(cells.type):
            return cells.cast(_MICROSECONDS, safe=False), pa.nulls(len(cells), _MICROSECONDS)
        if pa.types.is_date(cells.type):
            times = cells.cast(_MICROSECONDS)
            return times, day_ends(times)
        text = _distinct_text(cells)
        try:
            times, ends = parse_times(text.dictionary, lambda dates: self._settle(dates, text))
        except UnreadableTime as error:
            order = f" in the order {self._order} (see --date-order)" if self._order else ""
            fail(
                pc.index(text.indices, error.args[0]).as_py(),
                f"which is not a date or time{order}. Write it as 2024-01-31 or "
                "2024-01-31 14:30:00, or clear it",
            )
        return times.take(text.indices), ends.take(text.indices)

    def _settle(self, dates: pa.Array, text: pa.DictionaryArray) -> str:
        if self._order is None:
            orders, unclear = possible_orders(dates)
            if len(orders) > 1:
                rest = [date_parts(_distinct_text(it).dictionary) for it in self._whole_column]
                orders, unclear = possible_orders(pc.unique(pa.chunked_array([dates, *rest])))
            if unclear:
                at = pc.index(pc.starts_with(text.dictionary, unclear).take(text.indices), True)
                choices = " or ".join(f"--date-order {order}" for order in sorted(orders))
                fail(
                    max(at.as_py(), 0),
                    f"and no date in the column shows the order of day and month. Give {choices}",
                )
            self._order = min(orders)
        return self._order


def _distinct_text(cells: pa.Array) -> pa.DictionaryArray:
    """Text whose dictionary holds only values that are in use, in order of appearance."""
    text = known_values(cells)
    if not text.null_count and not pa.types.is_dictionary(cells.type):
        return text
    used = text.indices.dictionary_encode()
    return pa.DictionaryArray.from_arrays(used.indices, text.dictionary.take(used.dictionary))
