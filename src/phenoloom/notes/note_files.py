"""Notes from a flat table or a folder of text files."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from phenoloom.notes.headers import choose_headers
from phenoloom.runtime.errors import InputError
from phenoloom.tables.columns import PATIENT, TIME, VISIT, Column, Id, PeriodEnd, Text, Time
from phenoloom.tables.decoding import read_text
from phenoloom.tables.members import Member, list_members
from phenoloom.tables.table import TABLE_SUFFIXES, Table, open_table, plain_text

_TEXT = ("text", "note_text")
_HEADERS = {
    "patient_id": PATIENT,
    "text": (*_TEXT, "note", "notes", "report_text", "report", "narrative", "body", "content"),
    "time": ("time", "note_datetime", "note_time", "note_date", *TIME),
    "visit_id": VISIT,
}
_TEXT_SUFFIXES = (".txt", ".text", ".md")
_DATE = r"(?P<time>\d{4}-\d\d-\d\d)"
# PATIENT/anything.txt or PATIENT.txt, with a date in the file's name if there is one.
_FILE_PATTERNS = (
    rf"(?:^|/)(?P<patient_id>[^/]+)/[^/]*?(?:{_DATE}[^/]*)?$",
    rf"^(?P<patient_id>.+?)(?:[-_ ]{_DATE}.*)?$",
)
_NOTES_AT_ONCE = 2**14
_FILES_AT_ONCE = 2**7


@dataclass(frozen=True)
class Notes:
    name: str
    # patient_id, text and any of time, known_time, visit_id and `dropped`, a reason to skip it.
    batches: Iterator[pa.Table]
    # The rows that never came into the stream, by reason; complete once it has ended.
    skipped: Callable[[], Mapping[str, int]] = dict


def open_note_files(
    source: Any,
    columns: Mapping[str, str] | None = None,
    file_pattern: str | None = None,
    date_order: str | None = None,
) -> Notes:
    if isinstance(source, str | os.PathLike):
        members = list_members(source)
        tables = [member for member in members if _is_note_table(member, columns)]
        if not tables and _is_text_folder(source, members):
            return _text_files(Path(source), members, file_pattern, date_order)
        source = tables if len(members) > 1 and tables else source
    table = _open(source, columns, date_order)
    wanted = _wanted(choose_headers(table, _HEADERS, ("patient_id", "text"), columns, "--column"))
    batches = (_checked(table, chunk) for chunk in table.chunks(wanted, _NOTES_AT_ONCE))
    return Notes(table.name, batches, lambda: table.account().dropped)


def holds_only_notes(source: Any) -> bool:
    """Whether `source` is a table of notes without codes, or a folder of text files."""
    if isinstance(source, str | os.PathLike):
        if not Path(source).exists():
            return False
        members = list_members(source)
        if len(members) != 1 or members[0].suffix not in TABLE_SUFFIXES:
            all_text = all(member.suffix in _TEXT_SUFFIXES for member in members)
            return bool(members) and all_text and not any(map(_has_patients, members[:20]))
    try:
        table = _open(source)
    except InputError:
        return False
    return bool(table.find(*_TEXT)) and not table.find("code")


def _open(
    source: Any, columns: Mapping[str, str] | None = None, date_order: str | None = None
) -> Table:
    expect = [*(columns or {}).values(), *_HEADERS["text"], *_HEADERS["time"]]
    return open_table(source, expect=expect, date_order=date_order, private=True)


def _has_patients(member: Member) -> bool:
    try:
        table = _open(member)
    except InputError:
        return False
    return bool(table.find(*PATIENT[:3])) and len(table.columns) > 1


def _is_note_table(member: Member, columns: Mapping[str, str] | None) -> bool:
    if member.suffix not in TABLE_SUFFIXES or member.suffix in _TEXT_SUFFIXES:
        return False
    texts = [columns["text"]] if columns and "text" in columns else _HEADERS["text"]
    return _open(member, columns).find(*texts) is not None


def _is_text_folder(source: str | os.PathLike[str], members: list[Member]) -> bool:
    texts = [member for member in members if member.suffix in _TEXT_SUFFIXES]
    is_container = Path(source).is_dir() or any(member.zipped for member in members)
    return is_container and bool(texts) and not _has_patients(texts[0])


def _wanted(headers: Mapping[str, str | None]) -> dict[str, Column]:
    wanted: dict[str, Column] = {
        "patient_id": Id(headers["patient_id"]),
        "text": Text(headers["text"], verbatim=True),
    }
    if time := headers.get("time"):
        wanted |= {"time": Time(time), "known_time": PeriodEnd(time)}
    if visit := headers.get("visit_id"):
        wanted["visit_id"] = Id(visit)
    return wanted


def _checked(table: Table, chunk: pa.Table) -> pa.Table:
    """Where a note's quotes are missing, its lines would pass for ids and reach the output."""
    chunk = plain_text(chunk)
    for name in {"patient_id", "visit_id"} & set(chunk.column_names):
        prose = pc.match_substring_regex(chunk[name], r"\pL\s+\S+\s+\pL|\n|^.{129}")
        if (at := pc.index(prose, True).as_py()) >= 0:
            raise table.fault(
                chunk["row"][at].as_py(),
                name,
                None,
                "which reads like a line of a note. Check the headers, and put quotes round "
                "every note that has line breaks",
            )
    return chunk.drop_columns("row")


def _text_files(
    folder: Path, members: list[Member], pattern: str | None, date_order: str | None
) -> Notes:
    files = [member for member in members if member.suffix in _TEXT_SUFFIXES]
    paths = [file.name.removesuffix(file.file_name) + file.stem for file in files]
    top = paths[0].partition("/")[0] + "/"
    if files[0].zipped and all(path.startswith(top) for path in paths):
        paths = [path.removeprefix(top) for path in paths]  # The folder that was zipped.
    patterns = [_compiled(pattern)] if pattern else [re.compile(it) for it in _FILE_PATTERNS]
    fields = []
    for file, path in zip(files, paths, strict=True):
        match = next(filter(None, (it.search(path) for it in patterns)), None)
        if match is None:
            raise InputError(f"{file.name} does not match --file-pattern. Rename or move it.")
        fields.append(match.groupdict() | {"text": file.name})
    present = [role for role in _HEADERS if any(field.get(role) for field in fields)]
    schema = pa.schema(dict.fromkeys(["patient_id", *present], pa.string()))
    name = folder.resolve().name
    table = open_table(pa.Table.from_pylist(fields, schema), name=name, date_order=date_order)
    by_name = {file.name: file for file in files}

    def batches() -> Iterator[pa.Table]:
        for chunk in table.chunks(_wanted({role: role for role in schema.names}), _FILES_AT_ONCE):
            texts = [read_text(by_name[it]) for it in chunk["text"].to_pylist()]
            chunk = plain_text(chunk).drop_columns(["text", "row"])
            yield chunk.append_column("text", pa.array(texts, pa.large_string()))

    return Notes(name, batches(), lambda: {"not a text file": len(members) - len(files)})


def _compiled(pattern: str) -> re.Pattern[str]:
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise InputError(f"--file-pattern is not a regular expression: {error}.") from None
    if "patient_id" not in compiled.groupindex:
        raise InputError(
            "--file-pattern must mark the patient, as in '(?P<patient_id>[0-9]+)_'. "
            "It may also have groups named time and visit_id."
        )
    return compiled
