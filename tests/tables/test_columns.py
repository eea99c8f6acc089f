from contextlib import suppress
from datetime import datetime

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import phenoloom as ph
from phenoloom.tables.columns import Flag, Id, Number, PeriodEnd, Time
from phenoloom.tables.table import open_table


def parsed(kind, values, **options):
    table = open_table(pd.DataFrame({"value": values}), **options)
    return table.frame({"value": kind("value")})["value"].tolist()


SPELLINGS = [
    "%Y-%m-%d %H:%M:%S",
    "%Y-%m-%dT%H:%M:%SZ",
    "%Y/%m/%d %H:%M:%S",
    "%Y%m%d%H%M%S",
    "%d/%m/%Y %H:%M:%S",
    "%d.%m.%Y, %H:%M:%S",
    "%m/%d/%Y %I:%M:%S %p",
    "%d%b%Y:%H:%M:%S",
    "%a, %d %B %Y %H:%M:%S",
    "%B %d, %Y at %I:%M:%S %p",
]


@pytest.mark.parametrize("spelling", SPELLINGS)
@given(times=st.lists(st.datetimes(datetime(1900, 1, 1), datetime(2300, 1, 1)), max_size=5))
def test_each_spelling_gives_the_time_that_was_written(spelling, times):
    times = [time.replace(microsecond=0) for time in [*times, datetime(2020, 1, 31)]]
    assert parsed(Time, [time.strftime(spelling) for time in times]) == times


def test_offsets_go_to_utc_and_periods_know_their_end():
    assert parsed(Time, ["2020-01-01T23:30:00-05:00"]) == [datetime(2020, 1, 2, 4, 30)]
    ends = parsed(PeriodEnd, ["2020", "2020-02", "2020-02-03"])
    assert [str(end) for end in ends] == [
        f"2020-{day} 23:59:59.999999" for day in ("12-31", "02-29", "02-03")
    ]


def test_the_order_of_day_and_month_is_never_guessed():
    with pytest.raises(ph.InputError, match="--date-order dmy or --date-order mdy"):
        parsed(Time, ["01/02/2024"])
    assert parsed(Time, ["01/02/2024"], date_order="mdy") == [datetime(2024, 1, 2)]
    table = open_table(pd.DataFrame({"value": ["01/02/2024", "13/02/2024"]}))
    first = next(table.chunks({"value": Time("value")}, 1))  # A later chunk settles it.
    assert first["value"].to_pylist() == [datetime(2024, 2, 1)]


@settings(max_examples=300)
@given(text=st.text("0123456789-/.:+ TZapmJan,", min_size=1, max_size=22))
@pytest.mark.parametrize("kind", [Time, Number])
def test_any_text_gives_a_value_or_a_message_and_never_a_silent_blank(kind, text):
    with suppress(ph.InputError):
        values = parsed(kind, [text])
        assert len(values) == (text.strip().lower() not in ("", ".", "na", "n/a", "nan", "nat"))


@pytest.mark.parametrize(
    ("kind", "given", "values"),
    [
        (Id, [" 042 ", "0042", "250.10", "NA", "None"], ["042", "0042", "250.10", "NA", "None"]),
        (Id, [-9007199254740993], ["-9007199254740993"]),
        (Id, [7.0], ["7"]),
        (Number, ["1,5", "1.234,5"], [1.5, 1234.5]),
        (Number, ["1,234.5", "1,000"], [1234.5, 1000]),
        (Flag, ["Yes", "FALSE", "1", "n"], [True, False, True, False]),
    ],
)
def test_cells(kind, given, values):
    assert parsed(kind, given) == values


@pytest.mark.parametrize(
    ("kind", "given", "message"),
    [
        (Id, ["1", "1.23457E+15"], "row 2.*spreadsheet has rounded"),
        (Id, [250.1], "floating-point"),
        (Number, ["1,234"], "decimals or thousands"),
        (Flag, ["maybe"], "0 or 1"),
        (Time, ["2021-02-30"], "not a date"),
        (Time, ["43831"], "not a date"),
    ],
)
def test_damage_and_ambiguity_are_named(kind, given, message):
    with pytest.raises(ph.InputError, match=message):
        parsed(kind, given)
