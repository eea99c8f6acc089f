"""The Medical Event Data Standard: a whole data set, or Parquet files of its events."""

from dataclasses import replace
from pathlib import PurePosixPath

import pyarrow as pa

from phenoloom.runtime.errors import InputError
from phenoloom.sources.hospital_tables import NO_PATIENT, HospitalTables, found_columns
from phenoloom.sources.meds_codes import Meaning, meaning
from phenoloom.sources.meds_writing import OWN_PEOPLE, read_own
from phenoloom.sources.reading import Reading, ReadOptions
from phenoloom.sources.timing import known_at_discharge, last_moment, stays_with_deaths
from phenoloom.tables.catalog import Catalog
from phenoloom.tables.columns import Id, Number, Raw, Text, Time
from phenoloom.tables.members import Member
from phenoloom.tables.workspace import Rows, Workspace

_SUBJECT = {"patient_id": Id("subject_id|patient_id")}  # MEDS 0.3.0 said patient_id.
# A static event holds at all times.
_ALWAYS = "TIMESTAMP '1800-01-01 00:00:00'"
_MEANINGS = pa.schema(
    dict.fromkeys(("raw", "name", "modality", "code", "role", "reason"), pa.string())
    | dict.fromkeys(("billed", "died"), pa.bool_())
)


def recognises(catalog: Catalog) -> bool:
    shards = _shards(catalog)
    if not shards:
        return False
    table = catalog.open(shards[:1])
    if not (table.find("time") and table.find("code") and table.find("subject_id", "patient_id")):
        return False
    if catalog.has(OWN_PEOPLE):
        return True
    signs = ("subject_id", "numeric_value", "text_value")
    laid_out = catalog.has("codes") or "data" in PurePosixPath(shards[0].name).parts[:-1]
    return not table.find("modality") and bool(table.find(*signs) or laid_out)


def read(catalog: Catalog, workspace: Workspace, options: ReadOptions) -> Reading:
    if not (shards := _shards(catalog)):
        raise InputError(f"{catalog.name} has no Parquet files of MEDS events. Check the path.")
    source = HospitalTables(catalog, workspace)
    table = catalog.open(shards, name="data")
    if catalog.has(OWN_PEOPLE):
        return read_own(source, table)
    wanted = found_columns(
        table,
        {**_SUBJECT, "raw": Text("code"), "time": Time("time")},
        {"visit_id": Id("visit_id|hadm_id"), "value": Number("numeric_value")},
    )
    rows = workspace.load(table, wanted).drop({**NO_PATIENT, "no code": "raw IS NULL"})
    meanings, reasons = _meanings(source, rows)
    everything = source.extend(rows, f"FROM {rows} JOIN {meanings} USING (raw)")
    rows = everything.drop({reason: f"reason = '{reason}'" for reason in reasons})
    marks = source.store(f"FROM {rows} WHERE role IS NOT NULL AND time IS NOT NULL")
    rows = rows.drop({"admission, discharge or death: used for outcomes": "role IS NOT NULL"})
    visits = _visits(source, marks)
    people = _people(source, everything, marks, visits)
    stays = source.store(stays_with_deaths(visits, people))

    source.tally(replace(rows.account, kept=0))
    labs, others = (source.part(rows, f"modality {test} 'lab'") for test in ("=", "!="))
    if options.wants("lab"):
        source.add_daily(labs, _events(labs, stays))
    else:
        source.account(labs.drop({"modality not asked for": "true"}))
    billed = known_at_discharge(_events(others, stays), stays, stays, "billed")
    source.add(others, f"SELECT * EXCLUDE (billed) FROM ({billed})")
    source.add_names(f"SELECT modality, code, name FROM {meanings}")
    return source.reading(
        "MEDS",
        stays=f"FROM {stays}",
        people=f"FROM {people}",
        discharge_modalities=("diagnosis", "procedure"),
        remarks=["Lab events keep each code at most once a day, without its value."],
    )


def _shards(catalog: Catalog) -> list[Member]:
    """The Parquet files under data/, or else all but metadata and labels."""
    files = {
        member: {part.lower() for part in PurePosixPath(member.name).parts[:-1]}
        for member in catalog.members
        if member.suffix == ".parquet"
    }
    aside = {"metadata", "labels", "tasks", ".logs"}
    files = {member: folders for member, folders in files.items() if not folders & aside}
    return [member for member, folders in files.items() if "data" in folders] or list(files)


def _meanings(source: HospitalTables, rows: Rows) -> tuple[str, list[str]]:
    """A table of each used code's Meaning, and the reasons for which some are left out."""
    described = source.load(
        "codes", {"raw": Text("code")}, name=Text("description"), parents=Raw("parent_codes")
    )
    used = source.workspace.sql(f"""
        SELECT raw, name, parents, measured
        FROM (SELECT raw, count(value) > 0 AS measured FROM {rows} GROUP BY raw)
        LEFT JOIN (SELECT DISTINCT ON (raw) * FROM {described} ORDER BY raw, name) USING (raw)""")
    found: list[tuple[str, str | None, Meaning]] = [
        (raw, name, meaning(raw, name, list(filter(None, parents or [])), measured))
        for raw, name, parents, measured in used.fetchall()
    ]
    table = [{"raw": raw, "name": name, **meant._asdict()} for raw, name, meant in found]
    reasons = sorted({meant.reason for *_, meant in found if meant.reason})
    return source.store(pa.Table.from_pylist(table, _MEANINGS)), reasons


def _visits(source: HospitalTables, marks: str) -> str:
    """Each admission with its discharge: the one with its id, or else the next in time."""
    return source.store(f"""
        WITH admissions AS (
            SELECT patient_id, time AS start, min(visit_id) AS id,
                lead(time) OVER (PARTITION BY patient_id ORDER BY time) AS next_start
            FROM {marks} WHERE role = 'admission' GROUP BY patient_id, time
        ), discharges AS (
            SELECT patient_id, visit_id AS id, died, {last_moment("time")} AS "end"
            FROM {marks} WHERE role = 'discharge'
        ), paired AS (
            SELECT a.patient_id, coalesce(a.id, a.start::VARCHAR) AS visit_id, a.start,
                min(d."end") AS "end", first(d.died ORDER BY d."end", d.died DESC) AS died
            FROM admissions a LEFT JOIN discharges d ON d.patient_id = a.patient_id
                AND coalesce(d.id = a.id, d."end" > a.start
                    AND coalesce(d."end"::DATE <= a.next_start::DATE, true))
            GROUP BY a.patient_id, a.id, a.start
        )
        SELECT DISTINCT ON (patient_id, visit_id) * FROM paired
        ORDER BY patient_id, visit_id, start""")


def _people(source: HospitalTables, rows: Rows, marks: str, visits: str) -> str:
    name = "patient_splits" if source.catalog.has("patient_splits") else "subject_splits"
    splits = source.load(name, {**_SUBJECT, "split": Text("split")})
    subjects = source.store(f"SELECT DISTINCT patient_id FROM {rows}")
    splits = source.extend(
        splits, f"SELECT *, patient_id IN (FROM {subjects}) AS present FROM {splits}"
    )
    source.account(
        splits := splits.drop({**NO_PATIENT, "subject is not in the data": "NOT present"})
    )
    return source.store(f"""
        SELECT patient_id, min(lower(split)) AS split,
            coalesce(min({last_moment("time")}), min("end")) AS death_time
        FROM (FROM {subjects} UNION ALL BY NAME SELECT patient_id, split FROM {splits}
              UNION ALL BY NAME SELECT patient_id, time FROM {marks} WHERE role = 'death'
              UNION ALL BY NAME SELECT patient_id, "end" FROM {visits} WHERE died)
        GROUP BY patient_id""")


def _events(rows: Rows, stays: str) -> str:
    """Events, in the stay that is open at their time unless they name a visit.

    MEDS times are exact by definition, but a billing code at midnight has only a date. One at
    the very moment of a transfer belongs to the stay that ends.
    """
    return f"""
        SELECT e.patient_id, modality, code, billed, time,
            known_time, coalesce(e.visit_id,
                CASE WHEN time <= s."end" OR s."end" IS NULL THEN s.visit_id END) AS visit_id
        FROM (SELECT *, CASE WHEN billed THEN {last_moment("time")}
                  ELSE coalesce(time, {_ALWAYS}) END AS known_time FROM {rows}) e
        ASOF LEFT JOIN {stays} s ON e.patient_id = s.patient_id
            AND e.known_time - to_microseconds(billed::INTEGER) >= s.start"""
