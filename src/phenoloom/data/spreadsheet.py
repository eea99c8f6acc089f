"""CSV output that a spreadsheet shows as text and never runs."""

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from phenoloom.data.atomic import StrPath, atomic_file

# A plain signed number, such as a negative patient id, is no formula and must still join.
_FORMULA = r"^(?![+-]\d+(?:\.\d+)?$)(?=\s*[=+\-@]|[\t\r])"


def write_csv(frame: pd.DataFrame, path: StrPath) -> None:
    """Write atomically, with an apostrophe before any text that could start a formula."""
    text = frame.select_dtypes(["str", "object", "category"])
    safe = frame.assign(**{name: _defused(text[name]) for name in text})
    table = pa.Table.from_pandas(safe, preserve_index=False)
    with atomic_file(path) as draft:
        pyarrow.csv.write_csv(
            table.rename_columns(list(_defused(frame.columns.to_series()))), draft
        )


def _defused(column: pd.Series) -> pd.Series:
    column = column.astype("str")
    return column.mask(column.str.contains(_FORMULA, na=False), "'" + column)
