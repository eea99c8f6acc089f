"""A private scratch folder and the DuckDB connection that works in it."""

import errno
import os
import shutil
import tempfile
import weakref
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from phenoloom.data.provenance import RowAccount
from phenoloom.runtime.errors import InputError, TooLargeError
from phenoloom.runtime.memory import format_bytes, memory_limit
from phenoloom.runtime.threads import thread_count
from phenoloom.tables.columns import Column
from phenoloom.tables.table import Table, plain_text

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

_HELD_BYTES = 2**24  # A larger table goes to the scratch folder.
_LEAST_ENGINE_BYTES = 2**28


class Workspace:
    """Both are made on first use, and removed on `close` or when the workspace is forgotten."""

    def __init__(self, threads: int | None = None, memory: str | int | None = None) -> None:
        self.threads, self.memory = thread_count(threads), memory_limit(memory)
        self._views = (f"rows_{number}" for number in count())
        self._clean_ups: list[weakref.finalize] = []

    def __enter__(self) -> "Workspace":
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self.close()
        # By their text, since DuckDB's errors reach us both as its own and wrapped by Arrow.
        cause = f"{error} {getattr(error, '__context__', '')}"
        if os.strerror(errno.ENOSPC) in cause:
            raise InputError(
                f"The disk of the scratch folder, {tempfile.gettempdir()}, is full. "
                "Free some space, or set TMPDIR to a larger one."
            ) from None
        if "Out of Memory Error" in cause:
            raise TooLargeError(
                f"Reading this source needs more than {format_bytes(self.memory)} of memory. "
                "Raise --memory, lower --threads, or read fewer --modalities."
            ) from None

    def close(self) -> None:
        if "connection" in vars(self):
            self.connection.close()
        for clean_up in self._clean_ups:
            clean_up()

    @cached_property
    def folder(self) -> Path:
        """Readable by this user only, since patient rows spill here."""
        folder = tempfile.mkdtemp(prefix="phenoloom-")
        self._clean_ups.append(weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True))
        return Path(folder)

    @cached_property
    def connection(self) -> "DuckDBPyConnection":
        import duckdb

        connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "python_enable_replacements": False,
                "threads": self.threads,
                "memory_limit": f"{max(self.memory // 3, _LEAST_ENGINE_BYTES)}B",
                "temp_directory": str(self.folder / "spill"),
            }
        )
        connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
        return connection

    def sql(self, query: str, params: Any = None) -> "DuckDBPyRelation":
        return self.connection.sql(query, params=params)

    def load(self, table: Table, wanted: Mapping[str, Column]) -> "Rows":
        """Parse the wanted columns once, so that any number of queries can use them."""
        import pyarrow.parquet as pq

        chunks, held, view = map(plain_text, table.chunks(wanted)), [], next(self._views)
        for chunk in chunks:
            held.append(chunk)
            if sum(it.nbytes for it in held) > _HELD_BYTES:
                break
        else:
            self.connection.register(view, pa.concat_tables(held, promote_options="permissive"))
            return Rows(self, view, table.account())
        path = self.folder / f"{view}.parquet"
        with pq.ParquetWriter(path, held[0].schema, write_statistics=False) as writer:
            for chunk in chain(held, chunks):
                writer.write_table(chunk.cast(writer.schema))
        self.connection.read_parquet(str(path)).create_view(view)
        return Rows(self, view, table.account())

    def rows(self, name: str, relation: "DuckDBPyRelation") -> "Rows":
        """A query's result, with an account that starts from all of its rows."""
        view = self.view(relation)
        return Rows(
            self, view, RowAccount(name, self.sql(f"SELECT count(*) FROM {view}").fetchall()[0][0])
        )

    def view(self, relation: "DuckDBPyRelation") -> str:
        """A new name under which queries can use `relation`."""
        name = next(self._views)
        relation.create_view(name)
        return name


@dataclass(frozen=True)
class Rows:
    """A view with its account. In an f-string it is the view's name."""

    workspace: Workspace
    view: str
    account: RowAccount

    def __str__(self) -> str:
        return self.view

    def drop(self, conditions: Mapping[str, str]) -> "Rows":
        """Leave out rows, each under the first reason whose SQL condition is true of it."""
        if not conditions:
            return self
        cases = " ".join(f"WHEN {sql} THEN {at}" for at, sql in enumerate(conditions.values()))
        reason, sql = f"CASE {cases} ELSE -1 END", self.workspace.sql
        counts = dict(sql(f"SELECT {reason}, count(*) FROM {self} GROUP BY 1").fetchall())
        dropped = Counter(self.account.dropped)
        dropped += Counter({name: counts.get(at, 0) for at, name in enumerate(conditions)})
        view = self.workspace.view(sql(f"SELECT * FROM {self} WHERE {reason} = -1"))
        account = RowAccount(self.account.table, counts.get(-1, 0), dict(dropped))
        return Rows(self.workspace, view, account)
