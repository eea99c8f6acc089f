"""Writes small synthetic extracts, and shows what was read from them."""

from textwrap import dedent

import pandas as pd

import phenoloom as ph


def write_tables(folder, **tables):
    """A CSV file for each keyword; `__` in a name separates folders."""
    for name, text in tables.items():
        path = folder / f"{name.replace('__', '/')}.csv"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text).lstrip("\n"), encoding="utf-8")
    return folder


def read_raw(source, **options):
    return ph.read(source, rollup="none", threads=1, **options)


def rows(events, *columns, modality=None):
    """The events as sorted tuples of text, with "" for a missing value."""
    frame = events.to_pandas()
    if modality:
        frame = frame[frame["modality"] == modality]
    frame = frame.reindex(columns=list(columns)).astype(object)
    return sorted(tuple("" if pd.isna(cell) else str(cell) for cell in row) for row in frame.values)


def codes(events, modality=None):
    return [code for (code,) in rows(events, "code", modality=modality)]


def account(events, table):
    (found,) = (one for one in events.provenance.accounts if one.table == table)
    return found.kept, found.dropped


def person(events, patient_id, column):
    return str(events.people.set_index("patient_id").loc[patient_id, column])
