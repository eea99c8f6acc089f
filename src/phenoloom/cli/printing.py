"""Tables on standard output."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


def print_frame(table: "pd.DataFrame") -> None:
    """Text to the left, without control characters; numbers to the right; blanks for missing."""
    columns = []
    for name, column in table.items():
        spell = "{:.3f}".format if column.dtype.kind == "f" else str
        cells = [str(name), *(spell(cell) for cell in column)]
        for row in column.isna().to_numpy().nonzero()[0]:
            cells[row + 1] = ""
        cells = ["".join(c if c.isprintable() else " " for c in cell) for cell in cells]
        width = max(map(len, cells))
        pad = str.rjust if column.dtype.kind in "fiu" else str.ljust
        columns.append([pad(cell, width) for cell in cells])
    print("\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True)))
