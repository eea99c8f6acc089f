import re
from itertools import combinations

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phenoloom.reporting.disclosure import Disclosure, percent
from phenoloom.runtime.errors import InputError


def exact(*texts):
    return [int(text.replace(",", "")) for text in texts if re.fullmatch(r"[\d,]+", text)]


@given(st.lists(st.integers(0, 120), max_size=12))
def test_no_printed_count_or_difference_is_small(counts):
    disclosure = Disclosure()
    printed = [number for number in exact(*map(disclosure.count, counts)) if number]
    assert all(number >= 11 for number in printed)
    assert not any(0 < abs(a - b) < 11 for a, b in combinations(printed, 2))


@pytest.mark.parametrize("known", ["nothing", "total", "kept"])
def test_an_account_reads_the_same_whatever_its_small_part_is(known):
    def worded(small):
        disclosure = Disclosure()
        kept = 3900 - small if known == "total" else 3900
        if known != "nothing":
            disclosure.count(4000 if known == "total" else kept)
        total, parts = disclosure.parts([kept, 100, small])
        # The next table starts from the rows that this one kept.
        next_total, next_parts = disclosure.parts([kept - 500, 500])
        return total, *parts, next_total, *next_parts

    assert len({worded(small) for small in range(1, 11)}) == 1
    assert "fewer than 11" in worded(3)


def test_large_parts_stay_exact():
    assert Disclosure().parts([1200, 11, 0]) == ("1,211", ["1,200", "11", "0"])
    assert Disclosure().parts([10, 9]) == ("withheld", ["fewer than 11"] * 2)


def test_shares_and_rates_hide_both_ends():
    disclosure = Disclosure()
    shares = [disclosure.share(part, 100) for part in (0, 10, 11, 89, 90, 100)]
    assert shares == ["0%", "a few", "11%", "89%", "all but a few", "100%"]
    assert [disclosure.rate(cases, 100) for cases in (10, 11, 90)] == [None, "11%", None]
    assert [percent(share) for share in (0.0004, 0.021, 0.996)] == [
        "under 0.1%",
        "2.1%",
        "over 99%",
    ]


def test_small_counts_in_sentences_become_words():
    text = "3 patients were odd. In 5 folds of 30 days, 7 blank rows and 1,003 rows went."
    assert Disclosure().sentence(text) == (
        "Fewer than 11 patients were odd. "
        "In 5 folds of 30 days, fewer than 11 blank rows and 1,003 rows went."
    )


@given(st.lists(st.integers(0, 30), min_size=1, max_size=9))
def test_merged_bins_keep_every_patient_in_large_bins(counts):
    edges = range(len(counts))
    merged = Disclosure().merged_bins(
        pd.DataFrame({"series": "patients", "low": edges, "high": edges, "count": counts})
    )
    assert (merged["count"] >= 11).all()
    assert merged["count"].sum() == (sum(counts) if sum(counts) >= 11 else 0)


def test_the_limit_can_only_be_raised():
    assert Disclosure(21).count(20) == "fewer than 21"
    with pytest.raises(InputError, match="--min-cell is 5"):
        Disclosure(5)
