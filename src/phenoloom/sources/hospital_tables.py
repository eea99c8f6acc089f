"""Loads the many tables of a hospital format, and collects their events and row accounts."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from itertools import count
from typing import Any

import pyarrow as pa

from phenoloom.data.provenance import RowAccount
from phenoloom.runtime.progress import stage
from phenoloom.sources.reading import Reading
from phenoloom.tables.catalog import Catalog
from phenoloom.tables.columns import Column
from phenoloom.tables.table import Table, open_table
from phenoloom.tables.workspace import Rows, Workspace

NO_PATIENT = {"no patient id": "patient_id IS NULL"}
_NUMBERS = count()


def has_columns(catalog: Catalog, name: str, *headers: str) -> bool:
    """Whether the source has this table, with all of these headers."""
    return catalog.has(name) and all(map(catalog.table(name, expect=headers).find, headers))


def found_columns(
    table: Table, required: Mapping[str, Column], optional: Mapping[str, Column]
) -> dict[str, Column]:
    """The columns under the table's own headers. A header may list aliases, as in "a|b"."""
    return {
        name: replace(column, header=look(*str(column.header).split("|")))
        for columns, look in ((required, table.require), (optional, table.find))
        for name, column in columns.items()
    }


class HospitalTables:
    """One reader's work in progress."""

    def __init__(self, catalog: Catalog, workspace: Workspace) -> None:
        self.catalog, self.workspace = catalog, workspace
        self._events: list[Any] = []
        self._names: list[str] = []
        self._accounts: dict[str, RowAccount] = {}

    def load(self, name: str, required: Mapping[str, Column], /, **optional: Column) -> Rows:
        """The named table's columns. A table that the source lacks has no rows."""
        if not self.catalog.has(name):
            nothing = open_table(pa.table({"none": pa.nulls(0)}), name=name)
            return self.workspace.load(
                nothing, found_columns(nothing, {}, {**required, **optional})
            )
        expect = [header for kind in required.values() for header in str(kind.header).split("|")]
        table = self.catalog.table(name, expect=expect)
        with stage(f"Reading {name}"):
            return self.workspace.load(table, found_columns(table, required, optional))

    def view(self, query: str) -> str:
        return self.workspace.view(self.workspace.sql(query))

    def store(self, query: str | pa.Table) -> str:
        """Run a query once, or take a small table, for use in many; returns its name."""
        name = f"stored_{next(_NUMBERS)}"
        if isinstance(query, str):
            self.workspace.connection.execute(f"CREATE TABLE {name} AS {query}")
        else:
            self.workspace.connection.from_arrow(query).create(name)
        return name

    def extend(self, rows: Rows, query: str) -> Rows:
        """The same rows with more columns: `query` gives exactly one row for each."""
        return replace(rows, view=self.view(query))

    def part(self, rows: Rows, condition: str, name: str | None = None) -> Rows:
        """The rows that meet a condition, with a fresh account."""
        relation = self.workspace.sql(f"FROM {rows} WHERE {condition}")
        return self.workspace.rows(name or rows.account.table, relation)

    def account(self, rows: Rows) -> Rows:
        """Record what became of these rows."""
        self.tally(rows.account)
        return rows

    def tally(self, account: RowAccount) -> None:
        """Parts of one table add up."""
        if account.read:
            before = self._accounts.get(account.table, RowAccount(account.table, 0))
            dropped = dict(Counter(before.dropped) + Counter(account.dropped))
            kept = before.kept + account.kept
            self._accounts[account.table] = RowAccount(account.table, kept, dropped)

    def add(self, rows: Rows, query: str) -> None:
        """Account for `rows`, and take the events that `query` makes of them."""
        if self.account(rows).account.kept:
            self._events.append(self.workspace.sql(query))

    def add_daily(self, rows: Rows, query: str) -> None:
        """Like `add` for a query of one event a row, keeping a code's first event of each day."""
        self.tally(replace(rows.account, kept=0))
        if not rows.account.kept:
            return
        path = str(self.workspace.folder / f"daily_{next(_NUMBERS)}.parquet")
        self.workspace.sql(f"""
            SELECT patient_id, modality, code, visit_id, min(time) AS time,
                min(known_time) AS known_time
            FROM ({query}) GROUP BY patient_id, modality, code, visit_id, time::DATE
        """).write_parquet(path)
        daily = self.workspace.rows(
            rows.account.table, self.workspace.connection.read_parquet(path)
        )
        repeats = {"same code earlier that day": rows.account.kept - daily.account.kept}
        self.add(replace(daily, account=replace(daily.account, dropped=repeats)), f"FROM {daily}")

    def add_names(self, query: str) -> None:
        """Take a query of modality, code and name."""
        self._names.append(f"FROM ({query}) WHERE code IS NOT NULL AND name IS NOT NULL")

    def reading(self, format: str, **tables: Any) -> Reading:
        """The finished Reading. `stays` and `people` are given as queries."""
        if self._names:
            tables["names"] = " UNION ALL ".join(f"({query})" for query in self._names)
        for name in tables.keys() & {"names", "stays", "people"}:
            tables[name] = self.workspace.sql(tables[name])
        return Reading(format, self._events, list(self._accounts.values()), **tables)
