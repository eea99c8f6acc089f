"""The lines of a FHIR bulk export as one table, with the few fields that are used."""

import json

from phenoloom.data.provenance import RowAccount
from phenoloom.runtime.errors import InputError
from phenoloom.runtime.progress import stage
from phenoloom.sources.hospital_tables import HospitalTables
from phenoloom.tables.catalog import Catalog, without_copies
from phenoloom.tables.members import Member
from phenoloom.tables.workspace import Rows

_SUFFIXES = (".ndjson", ".jsonl", ".json")
_LONGEST_LINE = 2**27
_FIRST_BYTES = 2**16
TEXT = "VARCHAR"
CONCEPT = {"coding": [{"system": TEXT, "code": TEXT, "display": TEXT}], "text": TEXT}
REFERENCE = {"reference": TEXT}
PERIOD = {"start": TEXT, "end": TEXT}
_COMMON = {"resourceType": TEXT, "id": TEXT, "meta": {"lastUpdated": TEXT}, "status": TEXT}


def export_files(catalog: Catalog) -> list[Member]:
    """The files of JSON lines. A plain .json file counts if it starts with a whole resource."""
    candidates = [member for member in catalog.members if member.suffix in _SUFFIXES]
    return [
        member
        for member in without_copies(candidates)
        if member.suffix != ".json" or b'"resourceType"' in _start(member).lstrip().split(b"\n")[0]
    ]


def holds_resources(member: Member) -> bool:
    return b'"resourceType"' in _start(member)


def _start(member: Member) -> bytes:
    with member.open() as stream:
        return stream.read(_FIRST_BYTES)


def id_sql(reference: str) -> str:
    """The id in a relative, absolute, versioned or urn:uuid: reference. Nothing is fetched."""
    return f"nullif(regexp_extract({reference}, '([^/:]*)(?:/_history/[^/]*)?$', 1), '')"


def patient_sql(reference: str) -> str:
    """The id of a subject that is a patient, not a group, a device or a search."""
    others = "'(^|/)(Group|Device|Location|Practitioner)/|[?]'"
    return f"CASE WHEN NOT regexp_matches({reference}, {others}) THEN {id_sql(reference)} END"


def lines_sql(source: HospitalTables, member: Member, fields: dict) -> str:
    """A query of each line's `fields`, and `broken` for a line that is not JSON."""
    path = str(member.local(source.workspace.folder)).replace("'", "''")
    path = "".join(f"[{letter}]" if letter in "[*?" else letter for letter in path)
    shape = json.dumps(_COMMON | fields)
    return f"""
        SELECT json IS NULL AS broken, unnest(json_transform(json, '{shape}'))
        FROM read_ndjson_objects('{path}', ignore_errors = true,
            maximum_object_size = {_LONGEST_LINE})"""


def load_resources(source: HospitalTables, fields: dict, columns: str) -> Rows:
    """The newest version of each resource.

    `columns` is SQL over `fields`; the table has type, id and status too.
    """
    import duckdb

    connection, table = source.workspace.connection, None
    for member in export_files(source.catalog):
        query = f"""
            SELECT broken, resourceType AS type, id, lower(status) AS status,
                try_cast(meta.lastUpdated AS TIMESTAMPTZ) AS updated, {columns}
            FROM ({lines_sql(source, member, fields)})"""
        table = table or source.store(f"{query} LIMIT 0")
        try:
            with stage(f"Reading {member.name}"):
                before = _tally(source, table)
                connection.execute(f"INSERT INTO {table} {query}")
        except (duckdb.IOException, duckdb.InvalidInputException):
            raise damaged(member) from None  # DuckDB's message may quote a patient's data.
        broken, resources = (
            now - then for now, then in zip(_tally(source, table), before, strict=True)
        )
        if broken and (resources or holds_resources(member)):
            raise damaged(member)
    if table is None:
        raise InputError(f"{source.catalog.name} has no .ndjson files. Check the path.")
    total = connection.sql(f"SELECT count(*) FROM {table}").fetchall()[0][0]
    logs = _delete(source, table, "type IS NULL")
    older = _delete(
        source,
        table,
        f"""rowid IN (SELECT rowid FROM {table} r WHERE id IS NOT NULL
            AND (type, id) IN (SELECT (type, id) FROM {table} GROUP BY type, id HAVING count(*) > 1)
            QUALIFY row_number() OVER (PARTITION BY type, id ORDER BY updated DESC, r) > 1)""",
    )
    dropped = {"not a resource": logs, "an earlier or repeated copy": older}
    dropped = {reason: rows for reason, rows in dropped.items() if rows}
    return Rows(source.workspace, table, RowAccount("other lines", total - logs - older, dropped))


def damaged(member: Member) -> InputError:
    return InputError(
        f"{member.name} has a line that is not valid JSON in UTF-8, or is cut short. A bulk "
        "export has one whole resource a line. Download or export the file again."
    )


def _tally(source: HospitalTables, table: str) -> tuple[int, int]:
    return source.workspace.sql(
        f"SELECT count(*) FILTER (broken), count(type) FROM {table}"
    ).fetchall()[0]


def _delete(source: HospitalTables, table: str, condition: str) -> int:
    return source.workspace.connection.execute(f"DELETE FROM {table} WHERE {condition}").fetchall()[
        0
    ][0]
