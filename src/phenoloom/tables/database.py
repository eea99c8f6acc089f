"""Tables behind a database URL. No message, and no chained exception, carries its password."""

import re
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, unquote

import pyarrow as pa

from phenoloom.data.atomic import StrPath
from phenoloom.runtime.errors import InputError, require_extra
from phenoloom.tables.catalog import Catalog
from phenoloom.tables.headers import normalise
from phenoloom.tables.parts import RawChunk, numbered, to_array
from phenoloom.tables.table import Table

Result = TypeVar("Result")
_FETCH_ROWS = 50_000
_URL_FORM = "postgresql://user:password@host:5432/database, with special characters %-escaped"


def database_url(source: StrPath) -> str | None:
    """`source` as a URL, if it is one or names an SQLite file."""
    text = str(source)
    # A URL that has been through pathlib has lost one of its slashes.
    if match := re.fullmatch(r"(?s)\s*((?:jdbc:)?[A-Za-z][\w+]+):/(/?)(.*)", text):
        scheme, second_slash, rest = match.groups()
        if second_slash or not Path(text).exists():
            return f"{scheme.removeprefix('jdbc:').lower()}://{rest}"
    if Path(text).suffix.lower() in (".db", ".sqlite", ".sqlite3"):
        return f"sqlite:///{text}"
    return None


class DatabaseCatalog(Catalog):
    """The tables and views of one schema: the default, or the one in `?schema=NAME`."""

    def __init__(self, url: str, date_order: str | None = None) -> None:
        if url.startswith(("http:", "https:", "s3:", "gs:", "ftp:")):
            raise InputError("phenoloom downloads nothing. Save the data here and give its path.")
        require_extra("sqlalchemy", "sql", "Reading a database")
        import sqlalchemy as sa

        super().__init__("the database", [], date_order)
        self._secrets: list[str] = []
        address = self._parse(url)
        self._schema = address.query.get("schema")
        address = address.difference_update_query(["schema"])
        if address.drivername in ("postgres", "postgresql"):
            address = address.set(drivername="postgresql+pg8000")
        options = _connection_options(address)
        if address.drivername == "postgresql+pg8000":
            address = address.difference_update_query(["sslmode", "sslrootcert"])
        if address.database and address.get_backend_name() == "sqlite":
            self.name = Path(address.database).name
        self._engine = self.guarded(
            lambda: sa.create_engine(address, poolclass=sa.NullPool, **options)
        )
        self._tables = self.guarded(self._list_tables)

    @property
    def names(self) -> list[str]:
        return sorted(self._tables)

    def has(self, name: str) -> bool:
        return normalise(name) in self._tables

    def table(self, name: str, expect: Sequence[str] = (), private: bool = False) -> Table:
        import sqlalchemy as sa

        if not self.has(name):
            raise InputError(f"{self.no_table(name)} For another schema, add ?schema=NAME.")
        stored = self._tables[normalise(name)]
        columns = self.guarded(lambda: sa.inspect(self._engine).get_columns(stored, self._schema))
        part = _SqlPart(self, stored, [column["name"] for column in columns])
        return Table(name, [part], self.date_order, private)

    def batches(self, table: str, columns: list[str]) -> Iterator[list[pa.Array]]:
        import sqlalchemy as sa

        query = sa.select(sa.table(table, *map(sa.column, columns), schema=self._schema))
        with self.guarded(self._engine.connect) as connection:
            streaming = connection.execution_options(yield_per=_FETCH_ROWS)
            result = self.guarded(lambda: streaming.execute(query))
            while rows := self.guarded(lambda: result.fetchmany(_FETCH_ROWS)):
                yield [to_array(values) for values in zip(*rows, strict=True)]

    def guarded(self, action: Callable[[], Result]) -> Result:
        try:
            return action()
        except Exception as error:  # Each driver has errors of its own.
            cause = getattr(error, "orig", None) or error
            details = cause.args[0] if cause.args else None
            reason = details.get("M", "") if isinstance(details, dict) else str(cause)
        for secret in self._secrets:
            reason = reason.replace(secret, "***")
        # Raised out here, so that the driver's error is not attached as its context.
        raise InputError(
            f"Could not read {self.name}: {reason.partition(chr(10))[0].rstrip('.')}. "
            "Check the URL, its driver and the account's rights."
        )

    def _parse(self, url: str) -> Any:
        import sqlalchemy as sa

        try:
            address = sa.make_url(url)
        except (sa.exc.ArgumentError, ValueError):
            address = None
        # With a bare "@" in a password, its tail would be looked up and reported as the host.
        is_file = url.startswith("sqlite")
        if address is None or (not is_file and url.count("@") > (address.username is not None)):
            raise InputError(f"The database URL cannot be read. Write it as {_URL_FORM}.")
        given = [
            address.password or "",
            *re.findall(r"(?i)(?:pwd|password)=([^;&]+)", unquote(url)),
        ]
        self._secrets = [form for it in given if it for form in (it, quote(it, safe=""))]
        return address

    def _list_tables(self) -> dict[str, str]:
        import sqlalchemy as sa

        inspector = sa.inspect(self._engine)
        names = inspector.get_table_names(self._schema) + inspector.get_view_names(self._schema)
        if self._engine.dialect.name == "postgresql":
            names += inspector.get_materialized_view_names(self._schema)
        return {normalise(name): name for name in names}


class _SqlPart:
    def __init__(self, catalog: DatabaseCatalog, name: str, header: list[str]) -> None:
        self.name, self.header, self._catalog = name, header, catalog

    def chunks(self, positions: list[int], size: int) -> Iterator[RawChunk]:
        columns = [self.header[at] for at in positions]
        return numbered(positions, self._catalog.batches(self.name, columns))


def _connection_options(address: Any) -> dict[str, Any]:
    if address.get_backend_name() == "sqlite":
        file = Path(address.database or "").expanduser()
        if not file.is_file():
            raise InputError(f"{file} does not exist. Check the path of the SQLite file.")
        read_only = f"{file.resolve().as_uri()}?mode=ro"
        return {"creator": lambda: sqlite3.connect(read_only, uri=True, check_same_thread=False)}
    mode = address.query.get("sslmode", "prefer")
    if address.drivername != "postgresql+pg8000" or mode in ("prefer", "allow"):
        return {}
    # pg8000 takes a context where PostgreSQL's own clients take sslmode.
    if mode in ("disable", "require"):
        return {"connect_args": {"ssl_context": mode == "require"}}
    import ssl

    context = ssl.create_default_context(cafile=address.query.get("sslrootcert"))
    context.check_hostname = mode != "verify-ca"
    return {"connect_args": {"ssl_context": context}}
