"""Named tables in a folder, a zip or a database."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from phenoloom.data.atomic import StrPath
from phenoloom.runtime.errors import InputError
from phenoloom.tables.headers import normalise
from phenoloom.tables.members import Member, list_members
from phenoloom.tables.table import TABLE_SUFFIXES, Table, open_table

# What follows a table's name in the name of a shard: "_000", ".part1", "-00001-of-00008".
_SHARD = re.compile(r"(_(part|shard|chunk))?(_?\d+)(_of_\d+)?$")


class Catalog:
    """The files of a folder or zip, or one file. A table is named by its file or its folder."""

    def __init__(self, name: str, members: list[Member], date_order: str | None = None) -> None:
        self.name, self.members, self.date_order = name, members, date_order

    @property
    def names(self) -> list[str]:
        return sorted({normalise(member.stem) for member in self.table_files})

    @property
    def table_files(self) -> list[Member]:
        if len(self.members) == 1:
            return self.members
        return [member for member in self.members if member.suffix in TABLE_SUFFIXES]

    def has(self, name: str) -> bool:
        return bool(self._shards(name))

    def table(self, name: str, expect: Sequence[str] = (), private: bool = False) -> Table:
        shards = self._shards(name)
        if not shards:
            raise self.no_table(name)
        return self.open(_one_copy(shards, name), name=name, expect=expect, private=private)

    def open(
        self,
        members: Sequence[Member],
        name: str | None = None,
        expect: Sequence[str] = (),
        private: bool = False,
    ) -> Table:
        """Any of the files, as shards of one table."""
        return open_table(
            list(members), name=name, expect=expect, date_order=self.date_order, private=private
        )

    def no_table(self, name: str) -> InputError:
        return InputError(
            f"{self.name} has no table named {name}. "
            f"It has: {', '.join(self.names[:40]) or 'no tables'}."
        )

    def _shards(self, name: str) -> list[Member]:
        wanted = normalise(name)
        by_file = [
            member
            for member in self.table_files
            if wanted in (stem := normalise(member.stem), _SHARD.sub("", stem))
        ]
        return by_file or [
            member
            for member in self.table_files
            if wanted in map(_folder_table, PurePosixPath(member.name).parts[:-1])
        ]


def open_catalog(source: StrPath, date_order: str | None = None) -> Catalog:
    """The tables at a path or database URL."""
    from phenoloom.tables.database import DatabaseCatalog, database_url

    if url := database_url(source):
        return DatabaseCatalog(url, date_order)
    return Catalog(Path(source).resolve().name, list_members(source), date_order)


def without_copies(members: list[Member]) -> list[Member]:
    """One of each set of files that differ in extension only, as "a.csv" and "a.csv.gz" do."""
    chosen: dict[tuple[PurePosixPath, str], Member] = {}
    for member in sorted(members, key=lambda it: (it.suffix != ".parquet", len(it.name))):
        chosen.setdefault((PurePosixPath(member.name).parent, member.stem.lower()), member)
    return sorted(chosen.values(), key=lambda member: member.name)


def _folder_table(folder: str) -> str:
    return normalise(folder.removesuffix(".parquet").removesuffix(".csv"))


def _one_copy(shards: list[Member], name: str) -> list[Member]:
    shards = without_copies(shards)
    whole = [member.name for member in shards if normalise(member.stem) == normalise(name)]
    if len(whole) > 1:
        raise InputError(
            f"The table {name} is there more than once: {' and '.join(whole[:2])}. "
            "Give the folder of one extract, or each folder as a source of its own."
        )
    return shards
