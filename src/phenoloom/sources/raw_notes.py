"""The text of the notes in MIMIC, OMOP and FHIR sources, a batch at a time."""

import base64
import binascii
import codecs
import html
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain

import pyarrow as pa

from phenoloom.data.atomic import StrPath
from phenoloom.sources import fhir_resources as fhir
from phenoloom.sources.hospital_tables import HospitalTables, found_columns
from phenoloom.sources.omop import dated, time_sql
from phenoloom.sources.timing import last_moment
from phenoloom.tables.catalog import Catalog, open_catalog
from phenoloom.tables.columns import Column, Flag, Key, PeriodEnd, Raw, Text, Time
from phenoloom.tables.members import Member
from phenoloom.tables.table import Table, open_table, plain_text
from phenoloom.tables.workspace import Workspace

_BATCH_NOTES = 2048
_CUTTABLE = ("patient_id", "text", "visit_id")


@dataclass(frozen=True)
class _Layout:
    """A table of notes. `time` and `known` are SQL over the columns."""

    required: Mapping[str, Column]
    optional: Mapping[str, Column] = field(default_factory=dict)
    time: str = "time"
    known: str = last_moment("time")
    dropped: str = "NULL"


_MIMIC = _Layout(
    {
        "patient_id": Key("subject_id"),
        "text": Text("text", verbatim=True),
        "visit_id": Key("hadm_id"),
    },
    {
        "clock": Time("charttime"),
        "day": Time("chartdate"),
        "stored": Time("storetime"),
        "kind": Text("category|note_type"),
        "error": Flag("iserror"),
    },
    "coalesce(clock, day)",
    # A discharge summary tells how the stay ended, whatever date it bears.
    f"""greatest({last_moment("coalesce(clock, day)")}, stored,
        CASE WHEN lower(kind) IN ('discharge summary', 'ds') THEN discharged END)""",
    "CASE WHEN error THEN 'marked as an error' END",
)
_OMOP = _Layout(
    {"patient_id": Key("person_id"), "text": Text("note_text", verbatim=True)},
    {"visit_id": Key("visit_occurrence_id"), **dated("note", "note_date")},
    time_sql("note"),
    last_moment(time_sql("note")),
)
_TABLES = {"noteevents": _MIMIC, "discharge": _MIMIC, "radiology": _MIMIC, "note": _OMOP}
_DOCUMENT = {
    "subject": fhir.REFERENCE,
    "date": fhir.TEXT,
    "docStatus": fhir.TEXT,
    "context": {"encounter": [fhir.REFERENCE], "period": fhir.PERIOD},
    "content": [{"attachment": dict.fromkeys(("contentType", "data", "creation"), fhir.TEXT)}],
}


def raw_notes(source: StrPath, date_order: str | None = None) -> Iterator[pa.Table] | None:
    """Batches of patient_id, text, time, known_time, visit_id and `dropped`, a row for each note.

    `dropped` is the reason to leave a note out, or null. A note without readable text has null
    text. The result is None if the source has no notes in one of these formats.
    """
    catalog = open_catalog(source, date_order)
    tables = [found for name in _TABLES if (found := _note_table(catalog, name))]
    documents = [member for member in fhir.export_files(catalog) if _has_documents(member)]
    return _batches(catalog, tables, documents) if tables or documents else None


def _note_table(catalog: Catalog, name: str) -> tuple[Table, _Layout] | None:
    if not catalog.has(name):
        return None
    headers = [str(column.header) for column in _TABLES[name].required.values()]
    table = catalog.table(name, expect=headers, private=True)
    return (table, _TABLES[name]) if all(map(table.find, headers)) else None


def _has_documents(member: Member) -> bool:
    with member.open() as stream:
        tail = b""
        while block := stream.read(2**20):
            if re.search(rb'"resourceType"\s*:\s*"DocumentReference"', tail + block):
                return True
            tail = block[-64:]
    return False


def _batches(
    catalog: Catalog, tables: list[tuple[Table, _Layout]], documents: list[Member]
) -> Iterator[pa.Table]:
    with Workspace() as workspace:
        source = HospitalTables(catalog, workspace)
        yield from chain.from_iterable(_from_table(source, *found) for found in tables)
        seen: set[str] = set()
        yield from chain.from_iterable(_from_export(source, member, seen) for member in documents)


def _from_table(source: HospitalTables, table: Table, layout: _Layout) -> Iterator[pa.Table]:
    admissions = source.load("admissions", {}, visit_id=Key("hadm_id"), left=Time("dischtime"))
    discharges = source.store(f"""
        SELECT visit_id, max({last_moment('"left"')}) AS discharged
        FROM {admissions} GROUP BY ALL""")
    wanted = found_columns(table, layout.required, layout.optional)
    for chunk in map(plain_text, table.chunks(wanted, _BATCH_NOTES)):
        source.workspace.connection.register(
            "notes", chunk.drop_columns("text").append_column("at", [range(len(chunk))])
        )
        times = source.workspace.sql(f"""
            SELECT {layout.time} AS time, {layout.known} AS known_time,
                ({layout.dropped})::VARCHAR AS dropped
            FROM notes LEFT JOIN {discharges} USING (visit_id) ORDER BY "at" """).to_arrow_table()
        yield pa.table(
            {
                **{name: chunk[name] for name in _CUTTABLE},
                **dict(zip(times.column_names, times.columns, strict=True)),
            }
        )


def _from_export(source: HospitalTables, member: Member, seen: set[str]) -> Iterator[pa.Table]:
    """`seen` holds the ids of the documents so far."""
    import duckdb

    query = f"""
        SELECT broken, id, {fhir.patient_sql("subject.reference")} AS patient_id,
            {fhir.id_sql("context.encounter[1].reference")} AS visit_id,
            [c.attachment FOR c IN content] AS attachments,
            coalesce(date, content[1].attachment.creation, context.period."end") AS written,
            'entered-in-error' IN (status, docStatus) AS error
        FROM ({fhir.lines_sql(source, member, _DOCUMENT)})
        WHERE broken OR resourceType = 'DocumentReference'"""
    wanted = {"time": Time("written"), "known_time": PeriodEnd("written"), "note": Raw("note")}
    try:
        for batch in source.workspace.sql(query).to_arrow_reader(_BATCH_NOTES):
            if batch["broken"].true_count:
                raise fhir.damaged(member)
            written = pa.table({"written": batch["written"], "note": range(len(batch))})
            times = pa.concat_tables(open_table(written, name=member.name).chunks(wanted))
            dropped = []
            for identity, error in zip(
                batch["id"].to_pylist(), batch["error"].to_pylist(), strict=True
            ):
                repeated = "a repeated copy" if identity is not None and identity in seen else None
                dropped.append("marked as an error" if error else repeated)
                seen.add(identity)
            yield pa.table(
                {
                    "patient_id": batch["patient_id"],
                    "text": pa.array(map(_text, batch["attachments"].to_pylist()), pa.string()),
                    "visit_id": batch["visit_id"],
                    "time": times["time"],
                    "known_time": times["known_time"],
                    "dropped": pa.array(dropped, pa.string()),
                }
            )
    except (duckdb.IOException, duckdb.InvalidInputException, OSError):
        raise fhir.damaged(member) from None


def _text(attachments: list[dict] | None) -> str | None:
    """The first attachment in plain text, or else in HTML. Others are the same note again."""
    inline = [one for one in attachments or () if one and one["data"]]
    for wanted in ("text/plain", "text/html", "application/xhtml"):
        for attachment in inline:
            kind = (attachment["contentType"] or "text/plain").lower()
            if kind.startswith(wanted) and (text := _decoded(attachment["data"], kind)) is not None:
                return text if wanted == "text/plain" else _without_markup(text)
    return None


def _decoded(data: str, kind: str) -> str | None:
    charset = re.search(r'charset="?([\w-]+)', kind)
    try:
        return codecs.decode(base64.b64decode(data), charset[1] if charset else "utf-8", "replace")
    except (binascii.Error, LookupError, ValueError):
        return None


def _without_markup(text: str) -> str:
    lines = re.sub(r"(?i)<(br|/p|/div|/li|/tr|/h\d)\b[^<>]*>", "\n", text)
    return html.unescape(re.sub(r"<[^<>]*>", " ", lines))
