"""The predictions that a cohort will hold, while they are being chosen."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from phenoloom.data.provenance import RowAccount

HOUR = np.timedelta64(3_600_000_000, "us")
DAY = 24 * HOUR


@dataclass(frozen=True, eq=False)
class Samples:
    """One row a prediction, with the candidates that were left out and the words for the report."""

    # patient_id and outcome (0, 1 or NaN); optionally prediction_time, earliest (the time before
    # which nothing may be used), fold and covariates.
    table: pd.DataFrame
    unit: str  # What a row is, as the title of its account.
    dropped: dict[str, int] = field(default_factory=dict)
    outcome: str | None = None
    when: str | None = None  # Completes "Predictions are made ...".
    at_discharge: bool = False
    cautions: tuple[str, ...] = ()

    @property
    def timed(self) -> bool:
        return "prediction_time" in self.table

    @property
    def account(self) -> RowAccount:
        return RowAccount(self.unit, len(self.table), self.dropped)

    @property
    def losses(self) -> str:
        """What was left out, as a sentence to add to an error."""
        reasons = "; ".join(f"{reason}: {rows:,}" for reason, rows in self.dropped.items())
        return f" Some {self.unit} were left out ({reasons})." if reasons else ""

    def drop(self, reason: str, unwanted: np.ndarray | pd.Series) -> "Samples":
        unwanted = np.asarray(unwanted, bool)
        if not unwanted.any():
            return self
        dropped = {**self.dropped, reason: self.dropped.get(reason, 0) + int(unwanted.sum())}
        return replace(self, table=self.table[~unwanted].reset_index(drop=True), dropped=dropped)

    def assign(self, **columns: object) -> "Samples":
        return replace(self, table=self.table.assign(**columns))

    def caution(self, sentence: str) -> "Samples":
        return replace(self, cautions=(*self.cautions, sentence))


def positions(ids: pd.Series | pd.Index, among: pd.Series | pd.Index) -> np.ndarray:
    """The position of each id in `among`, or -1."""
    wanted, known = (pa.array(column.astype("str"), pa.large_string()) for column in (ids, among))
    return np.asarray(pc.index_in(wanted, known).fill_null(-1)).astype(np.int64)


def about_people(people: pd.DataFrame | None, column: str, ids: pd.Series) -> pd.Series | None:
    """A column of Events.people for each of `ids`, or None if the source has no such fact."""
    if people is None or column not in people or people[column].isna().all():
        return None
    values = people[column].array.take(positions(ids, people["patient_id"]), allow_fill=True)
    return pd.Series(values, index=ids.index)
