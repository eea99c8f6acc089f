"""The one time parser."""

import datetime
import re
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

DATE_ORDERS = ("dmy", "mdy", "ymd")
DAY = 86_400_000_000  # Microseconds.

_DATE_AND_CLOCK = (
    r"(?i)^(?P<date>.+?)(?:(?:[T_:]|,?\s+(?:at\s+)?)"
    r"(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,:](?P<fraction>\d+))?)?"
    r"[\s\x{202f}\x{a0}]*(?:(?P<half>[ap])\.?m\.?)?\s*(?:Z|UTC|GMT)?"
    r"(?:(?P<sign>[+-])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?)?)?$"
)
_COMPACT = r"^(\d{8})[T ]?(\d\d)(\d\d)(\d\d)", r"\1 \2:\3:\4"
_MONTHS = "january february march april may june july august september october november december"
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+")
_NUMERIC = re.compile(r"(\d\d?)([-/. ]) ?(\d\d?)\2 ?(\d\d|\d{4})")
_YEAR_FIRST = re.compile(r"(\d{4})(?:([-/. ])(\d\d?)(?:\2(\d\d?))?)?|(\d{4})(\d\d)(\d\d)")
_EPOCH = datetime.date(1970, 1, 1).toordinal()


class UnreadableTime(Exception):
    """Its argument is the position of the value."""


def parse_times(
    text: pa.Array, settle_order: Callable[[pa.Array], str]
) -> tuple[pa.Array, pa.Array]:
    """Each value as a time, in UTC if it has an offset, and the end of a date without a clock.

    `settle_order` is given the dates, and only if some could be read in more than one order.
    """
    try:
        times = text.cast(pa.timestamp("us"))
    except pa.ArrowInvalid:
        return _parse_spellings(text, settle_order)
    return times, day_ends(times, pc.equal(pc.binary_length(text), len("2000-01-01")))


def day_ends(times: pa.Array, is_date: pa.Array | bool = True) -> pa.Array:
    ends = pc.add(times, pa.scalar(DAY - 1, pa.duration("us")))
    return pc.if_else(is_date, ends, pa.scalar(None, ends.type))


def date_parts(text: pa.Array) -> pa.Array:
    """The distinct dates of some times."""
    return pc.unique(pc.struct_field(_split(text), "date")).drop_null()


def possible_orders(dates: pa.Array) -> tuple[set[str], str | None]:
    """The orders that fit every date, and one date that they read differently, if there is one."""
    numeric = [date for date in dates.to_pylist() if _NUMERIC.fullmatch(date)]
    orders = set(DATE_ORDERS)
    for date in numeric:
        # A date that contradicts the others is reported when it is parsed.
        orders = {order for order in orders if _period(date, order)} or orders
    differing = (date for date in numeric if len({_period(date, it) for it in orders}) > 1)
    return orders, next(differing, None)


def _split(text: pa.Array) -> pa.StructArray:
    return pc.extract_regex(pc.replace_substring_regex(text, *_COMPACT), _DATE_AND_CLOCK)


def _parse_spellings(
    text: pa.Array, settle_order: Callable[[pa.Array], str]
) -> tuple[pa.Array, pa.Array]:
    parts = _split(text)

    def number(name: str, digits: int = 0) -> np.ndarray:
        part = pc.struct_field(parts, name).fill_null("")
        if digits:
            part = pc.utf8_slice_codeunits(pc.utf8_rpad(part, digits, "0"), 0, digits)
        return pc.utf8_lpad(part, 1, "0").cast(pa.int64()).to_numpy()

    def equals(name: str, value: str) -> np.ndarray:
        part = pc.ascii_lower(pc.struct_field(parts, name).fill_null(""))
        return pc.equal(part, value).to_numpy(zero_copy_only=False)

    dates = pc.struct_field(parts, "date").fill_null("").dictionary_encode()
    distinct = dates.dictionary.to_pylist()
    order = settle_order(dates.dictionary) if any(map(_NUMERIC.fullmatch, distinct)) else "ymd"
    periods = np.array([_period(date, order) or (0, 0) for date in distinct], np.int64)
    day, days = periods.reshape(-1, 2)[dates.indices.to_numpy()].T

    hour, minute, second = number("hour"), number("minute"), number("second")
    has_clock, afternoon = ~equals("hour", ""), equals("half", "p")
    twelve_hour = afternoon | equals("half", "a")
    wrong = (days == 0) | (has_clock & (days > 1)) | (minute > 59) | (second > 60)
    wrong |= (hour > np.where(twelve_hour, 12, 24)) | ((hour == 24) & (minute + second > 0))
    blank = text.is_null().to_numpy(zero_copy_only=False)
    if (wrong := wrong & ~blank).any():
        raise UnreadableTime(int(wrong.argmax()))

    hour = np.where(twelve_hour, hour % 12 + 12 * afternoon, hour)
    zone = (60 * number("zone_hour") + number("zone_minute")) * np.where(equals("sign", "-"), -1, 1)
    clock = (60 * (60 * hour + minute - zone) + second) * 1_000_000 + number("fraction", 6)
    return (
        pa.array(day * DAY + clock, pa.timestamp("us"), mask=blank),
        pa.array((day + days) * DAY - 1, pa.timestamp("us"), mask=blank | has_clock),
    )


@lru_cache(2**17)
def _period(date: str, order: str) -> tuple[int, int] | None:
    """A date's first day since 1970 and its length in days, or None if it is no date."""
    year, month, day = _fields(date, order)
    if len(year) not in (2, 4):
        return None
    # Two-digit years follow POSIX: 69 is 1969 and 68 is 2068.
    full_year = int(year) if len(year) == 4 else 1969 + (int(year) - 69) % 100
    try:
        start = datetime.date(full_year, int(month or 1), int(day or 1))
    except ValueError:
        return None
    if day:
        return start.toordinal() - _EPOCH, 1
    if not 1800 <= full_year < 2400:  # More likely a day number than a year.
        return None
    first = np.datetime64(start, "M" if month else "Y")
    return start.toordinal() - _EPOCH, int(((first + 1) - np.datetime64(start)).astype(int))


def _fields(date: str, order: str) -> tuple[str, str, str]:
    """Year, month and day; each is empty where it is missing."""
    if match := _YEAR_FIRST.fullmatch(date):
        return match[1] or match[5], match[3] or match[6] or "", match[4] or match[7] or ""
    if match := _NUMERIC.fullmatch(date):
        fields = dict(zip(order, match.group(1, 3, 4), strict=True))
        return fields["y"], fields["m"], fields["d"]
    if match := re.fullmatch(r"(\d\d?)[-/.](\d{4})", date):
        return match[2], match[1], ""
    plain = re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", _WEEKDAY.sub("", date.lower()))
    words, numbers = re.findall(r"[^\W\d]+", plain), re.findall(r"\d+", plain)
    if len(words) == 1 and len(words[0]) >= 3 and 1 <= len(numbers) <= 2:
        for month, name in enumerate(_MONTHS.split(), 1):
            if not name.startswith(words[0]):
                continue
            if len(numbers) == 1:
                return numbers[0] if len(numbers[0]) == 4 else "", str(month), ""
            day, year = numbers[::-1] if len(numbers[0]) == 4 else numbers
            return year, str(month), day
    return "", "", ""
