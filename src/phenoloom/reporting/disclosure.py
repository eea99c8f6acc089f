"""Every count that a report prints passes through here, so that none is of just a few patients.

A small count is also given away by a rate, a complement or a difference of two larger counts. So
a count that lies close to one already printed is printed as "about" that one, which tells nothing
new. Rounding would not do: beside an exact total, a rounded part can leave one possible value.
"""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from phenoloom.data.features import locate
from phenoloom.evaluation.profile import MIN_CELL
from phenoloom.runtime.errors import InputError

WITHHELD = "withheld"
_COUNTED = re.compile(
    r"(?<![\w.,/-])(\d[\d,]*)(?= (?:of (?:the )?[\d,]+ )?(?:[a-zA-Z]+ )?"
    r"(?:patient|person|people|stay|visit|sample|record|row|event|label|note|case|death)s?\b)"
)


class Disclosure:
    """The counts printed so far. Those that are asked for first stay exact."""

    def __init__(self, min_cell: int = MIN_CELL) -> None:
        if min_cell < MIN_CELL:
            raise InputError(
                f"--min-cell is {min_cell}, and a report never shows groups of fewer than "
                f"{MIN_CELL} patients. Give {MIN_CELL} or more; the saved tables are exact."
            )
        self.min_cell = min_cell
        self.few = f"fewer than {min_cell}"
        self._printed: dict[int, int] = {}  # A true count, and the number printed for it.

    def small(self, *counts: float) -> bool:
        return any(0 < round(count) < self.min_cell for count in counts)

    def cell(self, count: float) -> str:
        """A count that is neither a part nor a whole of any other in the report."""
        return self.few if self.small(count) else f"{round(count):,}"

    def count(self, count: int) -> str:
        """A count of patients or rows that a reader could subtract from another."""
        if self.small(count) or count == 0:
            return self.cell(count)
        return _worded(count, self._number(count))

    def share(self, part: float, whole: float) -> str:
        """A percentage, or words where the part or the rest is small."""
        if self.small(whole) or whole == 0 or (self.small(part) and self.small(whole - part)):
            return WITHHELD
        if self.small(part):
            return "a few"
        return "all but a few" if self.small(whole - part) else percent(part / whole)

    def rate(self, cases: int, total: int) -> str | None:
        """The share of a printed total, from the numbers as printed; None if it is withheld."""
        if total == 0 or self.small(cases, total - cases):
            return None
        return percent(min(cases / self._number(total), 1))

    def parts(self, parts: Sequence[int]) -> tuple[str, list[str]]:
        """A total and its parts. One large number absorbs the small ones and says "about"."""
        total = sum(parts)
        worded = [self.cell(part) for part in parts]
        large = sorted(
            (index for index, part in enumerate(parts) if part >= self.min_cell),
            key=lambda index: -parts[index],
        )
        if not large:
            return (self.cell(total) if total < self.min_cell else WITHHELD), worded
        numbers = {index: parts[index] for index in large}
        if not self._is_bound(total):
            numbers[large[0]] = self._number(parts[large[0]])
            self._printed.setdefault(total, sum(numbers.values()))
        else:
            free = next((index for index in large if not self._is_bound(parts[index])), None)
            if free != large[0]:
                numbers[large[0]] = self._number(parts[large[0]])
            if free is not None:
                balance = numbers[free] + self._number(total) - sum(numbers.values())
                numbers[free] = self._printed[parts[free]] = max(balance, self.min_cell)
        for index, number in numbers.items():
            worded[index] = _worded(parts[index], number)
        return self.count(total), worded

    def sentence(self, text: str) -> str:
        """Free text, with words in place of any small count of patients or their rows."""

        def masked(match: re.Match[str]) -> str:
            if not self.small(int(match[1].replace(",", ""))):
                return match[1]
            starts_sentence = text[: match.start()].rstrip()[-1:] in ("", ".")
            return self.few.capitalize() if starts_sentence else self.few

        return _COUNTED.sub(masked, text)

    def may_name(self, features: pd.DataFrame, census: pd.DataFrame) -> np.ndarray:
        """Which features enough patients have. A rare code and its neighbours are one's record."""
        enough = locate(features, census[census["patients"] >= self.min_cell]) >= 0
        if "patients" in features:
            enough &= ~(features["patients"].astype(float) < self.min_cell).to_numpy()
        return enough

    def merged_bins(self, histogram: pd.DataFrame) -> pd.DataFrame:
        """A histogram of patients with each small bin joined to its neighbours."""
        group, filled = [], 0
        closed = 0
        for count in histogram["count"]:
            group.append(closed)
            filled += count
            if filled >= self.min_cell:
                closed, filled = closed + 1, 0
        if not closed:
            return histogram.iloc[:0]
        columns = {"series": "first", "low": "min", "high": "max", "count": "sum"}
        return histogram.groupby(np.minimum(group, closed - 1)).agg(columns)

    def _neighbour(self, count: int) -> int | None:
        exact = (true for true, number in self._printed.items() if true == number)
        return next((other for other in exact if abs(other - count) < self.min_cell), None)

    def _is_bound(self, count: int) -> bool:
        return count in self._printed or self._neighbour(count) is not None

    def _number(self, count: int) -> int:
        return self._printed.setdefault(count, self._neighbour(count) or count)


def percent(share: float) -> str:
    """Two significant digits, never rounded to all or none."""
    if share in (0, 1):
        return f"{share:.0%}"
    if share < 0.001 or share >= 0.995:
        return "under 0.1%" if share < 0.5 else "over 99%"
    return f"{share:.1%}" if share < 0.0995 else f"{share:.0%}"


def _worded(true: int, printed: int) -> str:
    return f"{printed:,}" if true == printed else f"about {printed:,}"
