"""Tells the format of a source, and gives the readers for it."""

import os
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from phenoloom.data.events import Events
from phenoloom.data.storage import saved_kind
from phenoloom.runtime.errors import InputError
from phenoloom.runtime.progress import tell
from phenoloom.sources.extract import Reader
from phenoloom.sources.flat import CODE, MODALITY, footer_of, read_flat, read_loaded
from phenoloom.sources.reading import ReadOptions
from phenoloom.sources.wide import read_wide, wide_columns
from phenoloom.tables.catalog import Catalog, open_catalog, without_copies
from phenoloom.tables.columns import PATIENT, TIME, VISIT
from phenoloom.tables.database import database_url
from phenoloom.tables.members import Member
from phenoloom.tables.table import Table, open_table

# Modules of this package, in the order in which they are asked.
HOSPITAL_FORMATS = ("fhir", "meds", "mimic", "eicu", "omop")
FORMATS = (*HOSPITAL_FORMATS, "flat", "wide")


def readers_for(sources: Sequence[Any], options: ReadOptions) -> list[Reader]:
    if not sources:
        raise InputError("No source was given. Give a file, folder, zip or database URL.")
    paths = [it for it in sources if isinstance(it, str | os.PathLike) and not database_url(it)]
    resolved = [Path(path).resolve() for path in paths]
    for path, place in zip(paths, resolved, strict=True):
        if resolved.count(place) > 1:
            raise InputError(f"{path} is given twice, which would double its events. Give it once.")
        if (kind := saved_kind(path)) not in (None, "meds"):
            raise InputError(f"{path} holds a saved '{kind}' result. Give health records.")
    return [reader for source in sources for reader in _readers(source, options)]


def _readers(source: Any, options: ReadOptions) -> list[Reader]:
    expect = (*CODE, *MODALITY, *TIME, *VISIT, *options.columns.values(), "dx1", "dx2")
    if isinstance(source, Events):
        return [lambda workspace, options: read_loaded(source)]
    if not isinstance(source, str | os.PathLike):
        return [_table_reader(open_table(source, date_order=options.date_order), options)]
    catalog = open_catalog(source, options.date_order)
    if options.format in HOSPITAL_FORMATS or not _is_one_table(catalog, options):
        for name in [options.format] if options.format else HOSPITAL_FORMATS:
            module = import_module(f"phenoloom.sources.{name}")
            if options.format or module.recognises(catalog):
                return [partial(module.read, catalog)]
    return [_table_reader(table, options) for table in _event_tables(catalog, options, expect)]


def _is_one_table(catalog: Catalog, options: ReadOptions) -> bool:
    """Options that describe a table's columns mean that it is flat or wide."""
    is_described = options.columns or options.wide or options.modality
    return bool(options.format or options.table or (is_described and len(catalog.members) == 1))


def _event_tables(catalog: Catalog, options: ReadOptions, expect: Sequence[str]) -> list[Table]:
    """The one table that is meant, or else every table that holds events."""
    if len(catalog.members) == 1:
        sheet, order = options.table, options.date_order
        return [open_table(catalog.members, expect=expect, date_order=order, sheet=sheet)]
    if options.table:
        return [catalog.table(options.table, expect)]
    if not catalog.members:
        tables = [catalog.table(name) for name in catalog.names]
    else:
        files = without_copies(catalog.table_files)
        tables = [it for member in files if (it := _open_if_table(catalog, member, expect))]
    chosen = [table for table in tables if _holds_events(table, options)]
    if not chosen:
        raise InputError(
            f"{catalog.name} is not a MIMIC, eICU, OMOP, MEDS or FHIR extract, and none of its "
            f"tables ({', '.join(catalog.names[:20]) or 'it has none'}) has a patient id and a "
            "code. Check the path, or name a table with --table and its columns with --column."
        )
    if not catalog.members and len(chosen) > 1:
        names = ", ".join(table.name for table in chosen)
        raise InputError(f"{catalog.name} has several tables of events: {names}. Give --table.")
    if others := [table.name for table in tables if table not in chosen]:
        tell(f"{catalog.name}: left out, as they hold no events: {', '.join(others[:20])}.")
    return _joined_shards(chosen, catalog)


def _open_if_table(catalog: Catalog, member: Member, expect: Sequence[str]) -> Table | None:
    with member.open() as stream:
        is_empty = not stream.read(2**12).strip()
    return None if is_empty else catalog.open([member], expect=expect)


def _joined_shards(tables: list[Table], catalog: Catalog) -> list[Table]:
    """Files with the same columns are shards of one table."""
    groups: dict[object, list[Table]] = {}
    for table in tables:
        stands_alone = footer_of(table.parts[0]) is not None
        groups.setdefault(table if stands_alone else frozenset(table.columns), []).append(table)
    return [
        Table(
            shards[0].name + (f" and {len(shards) - 1} more" if len(shards) > 1 else ""),
            [part for shard in shards for part in shard.parts],
            catalog.date_order,
        )
        for shards in groups.values()
    ]


def _holds_events(table: Table, options: ReadOptions) -> bool:
    if not table.find(options.columns.get("patient_id", ""), *PATIENT):
        return False
    try:
        return bool(_code_column(table, options) or wide_columns(table, options))
    except InputError:  # --wide is about another table.
        return False


def _code_column(table: Table, options: ReadOptions) -> str | None:
    return table.find(options.columns.get("code", ""), *CODE)


def _table_reader(table: Table, options: ReadOptions) -> Reader:
    is_wide = options.format == "wide"
    if options.format is None and not table.find("code") and "code" not in options.columns:
        is_wide = bool(wide_columns(table, options))
    if is_wide and not wide_columns(table, options):
        raise InputError(f"Name the code columns of {table.name}, as in --wide dx=diagnosis.")
    read = read_wide if is_wide else read_flat
    return lambda workspace, options: read(table, options)
