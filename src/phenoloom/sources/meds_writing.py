"""Writes Events as a MEDS 0.4 data set, and reads such a data set back without loss.

A MEDS time says when an event may be used, so it is the time at which the event became known.
What MEDS has no place for (text ids, modalities, the clinical time, stays) goes in further
columns and metadata files, which the standard allows.
"""

import hashlib
import json
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from phenoloom.data.atomic import MANIFEST, StrPath, atomic_folder
from phenoloom.data.events import Events
from phenoloom.data.features import union
from phenoloom.runtime.errors import InputError
from phenoloom.runtime.version import __version__
from phenoloom.sources.hospital_tables import HospitalTables
from phenoloom.sources.meds_codes import ADMISSION, DEATH, DISCHARGE, meaning
from phenoloom.sources.reading import Reading
from phenoloom.tables.columns import Id, Raw, Text
from phenoloom.tables.table import Table

MEDS_VERSION = "0.4.1"
OWN_PEOPLE, _OWN_STAYS = "phenoloom_people", "phenoloom_stays"
_TIME = pa.timestamp("us")
_DATA = pa.schema(
    {
        "subject_id": pa.int64(),
        "time": _TIME,
        "code": pa.string(),
        "numeric_value": pa.float32(),
        "text_value": pa.large_string(),
        "event_time": _TIME,
        "known_time": _TIME,
        "visit_id": pa.string(),
        "count": pa.int32(),
        "source_row": pa.int32(),
    }
)
_CODES = pa.schema(
    dict.fromkeys(("code", "description"), pa.string())
    | {"parent_codes": pa.list_(pa.string())}
    | dict.fromkeys(("modality", "feature"), pa.string())
)
_PEOPLE = pa.schema(
    {"subject_id": pa.int64()}
    | dict.fromkeys(("patient_id", "split"), pa.string())
    | dict.fromkeys(("death_time", "observed_until"), _TIME)
)
_STAYS = pa.schema(
    dict.fromkeys(("patient_id", "visit_id"), pa.string())
    | dict.fromkeys(("start", "end", "earliest"), _TIME)
    | {"died": pa.bool_()}
)


def write_meds(batches: Iterable[Events], out: StrPath) -> None:
    """Write a shard for each batch of whole patients into the folder `out`."""
    with atomic_folder(out, "meds") as folder:
        (folder / "data").mkdir()
        (metadata := folder / "metadata").mkdir()
        features, people, stays, marks, billed = [], [], [], set(), set()
        for number, events in enumerate(batches):
            people.append(_people(events))
            stays.append(_typed(events.stays, _STAYS))
            markers = _markers(people[-1].to_pandas(), stays[-1].to_pandas())
            data = pa.concat_tables([_rows(events, people[-1]["subject_id"].to_numpy()), markers])
            static_first = pa.table(
                {
                    "subject": data["subject_id"],
                    "time": data["time"].cast(pa.int64()).fill_null(-(2**63)),
                }
            )
            data = data.take(
                pc.sort_indices(static_first, [("subject", "ascending"), ("time", "ascending")])
            )
            pq.write_table(data, folder / "data" / f"{number}.parquet", compression="zstd")
            features.append(events.features)
            marks |= set(markers["code"].unique().to_pylist())
            billed |= set(events.provenance.discharge_modalities)
        everybody = pa.concat_tables(people)
        if len(everybody["subject_id"].unique()) < len(everybody):
            raise InputError("Two patients would get one MEDS subject_id. Give whole-number ids.")
        pq.write_table(everybody, metadata / f"{OWN_PEOPLE}.parquet")
        pq.write_table(pa.concat_tables(stays), metadata / f"{_OWN_STAYS}.parquet")
        pq.write_table(_codes(union(features), sorted(marks)), metadata / "codes.parquet")
        if len(splits := everybody.select(["subject_id", "split"]).drop_null()):
            pq.write_table(splits, metadata / "subject_splits.parquet")
        _describe(folder, sorted(billed))


def read_own(source: HospitalTables, data: Table) -> Reading:
    """A data set that `write_meds` made."""
    as_stored = ("event_time", "known_time", "count", "source_row")
    wanted = {"subject": Id("subject_id"), "raw": Text("code"), "visit_id": Text("visit_id")}
    rows = source.workspace.load(data, {**wanted, **{name: Raw(name) for name in as_stored}})
    codes = source.load(
        "codes", {name: Text(name) for name in ("code", "description", "modality", "feature")}
    )
    people = source.load(OWN_PEOPLE, {name: Raw(name) for name in _PEOPLE.names})
    stays = source.load(_OWN_STAYS, {name: Raw(name) for name in _STAYS.names})
    rows = source.extend(
        rows,
        f"""SELECT r.*, patient_id, modality, feature, description
            FROM {rows} r LEFT JOIN {codes} c ON c.code = r.raw
            LEFT JOIN {people} p ON p.subject_id::VARCHAR = r.subject""",
    )
    rows = rows.drop(
        {
            "subject is not in the metadata": "patient_id IS NULL",
            "admission, discharge or death: used for outcomes": "modality IS NULL",
        }
    )
    source.add(
        rows,
        f"""SELECT patient_id, modality, feature AS code, description AS name, visit_id,
            event_time::TIMESTAMP AS time, known_time::TIMESTAMP AS known_time,
            count::INTEGER AS count, source_row::INTEGER AS source_row FROM {rows}""",
    )
    billed: list[str] = []
    for member in source.catalog.members:
        if member.name.endswith("dataset.json"):
            with member.open() as stream:
                billed = json.load(stream).get("discharge_modalities", [])
    return source.reading(
        "MEDS",
        stays=f"SELECT * EXCLUDE (row) FROM {stays}",
        people=f"SELECT * EXCLUDE (row, subject_id) FROM {people}",
        discharge_modalities=tuple(billed),
    )


def _subject_id(patient_id: str) -> int:
    """The id itself if it is a plain 64-bit number, else a hash that is the same on every run."""
    if re.fullmatch(r"0|-?[1-9][0-9]{0,18}", patient_id) and abs(int(patient_id)) < 2**63:
        return int(patient_id)
    return int.from_bytes(hashlib.blake2b(patient_id.encode(), digest_size=8).digest()) >> 1


def _meds_codes(features: pd.DataFrame) -> list[str]:
    """A code stays as it is where its system tells the modality; else the modality goes first."""
    return [
        code
        if "/" in code
        and "//" not in code
        and meaning(code, None, [], False)[:2] == (modality, code)
        else f"{modality.upper() if modality.islower() else modality + '_'}//{code}"
        for modality, code in zip(features["modality"], features["code"], strict=True)
    ]


def _typed(frame: pd.DataFrame | None, schema: pa.Schema) -> pa.Table:
    if frame is None:
        return schema.empty_table()
    columns = [
        pa.array(frame[field.name], from_pandas=True).cast(field.type)
        if field.name in frame and frame[field.name].notna().any()
        else pa.nulls(len(frame), field.type)
        for field in schema
    ]
    return pa.table(columns, schema=schema)


def _people(events: Events) -> pa.Table:
    people = pd.DataFrame({"patient_id": events.patient_ids})
    if events.people is not None:
        people = people.merge(events.people, how="left", on="patient_id")
    return _typed(people.assign(subject_id=[*map(_subject_id, events.patient_ids)]), _PEOPLE)


def _rows(events: Events, subjects: np.ndarray) -> pa.Table:
    flat = events.to_arrow()
    given = {name: flat[name] for name in flat.column_names if name in _DATA.names}
    given["subject_id"] = pa.array(subjects[events.patient])
    given["code"] = pa.array(_meds_codes(events.features), pa.string()).take(events.feature)
    times = [column for column in (events.time, events.known_time) if column is not None]
    if events.time is not None:
        given["event_time"] = given["time"]
    if times:
        given["time"] = pa.array(np.fmax(times[0], times[-1]), from_pandas=True)
    columns = [given.get(field.name, pa.nulls(len(events))).cast(field.type) for field in _DATA]
    return pa.table(columns, schema=_DATA)


def _markers(people: pd.DataFrame, stays: pd.DataFrame) -> pa.Table:
    """The rows by which other MEDS tools know of stays and deaths."""
    stays = stays.merge(people[["patient_id", "subject_id"]])
    ending = np.where(stays["died"].eq(True), f"{DISCHARGE}//DIED", DISCHARGE)
    frames = [
        stays.assign(time=stays["start"], code=ADMISSION),
        stays.assign(time=stays["end"], code=ending),
        people.assign(time=people["death_time"], code=DEATH),
    ]
    return pa.concat_tables(_typed(frame.dropna(subset="time"), _DATA) for frame in frames)


def _codes(features: pd.DataFrame, markers: list[str]) -> pa.Table:
    described = features.rename(columns={"code": "feature", "name": "description"})
    described["code"] = _meds_codes(features)
    others = pd.DataFrame({"code": markers})
    return pa.concat_tables([_typed(described, _CODES), _typed(others, _CODES)])


def _describe(folder: Path, discharge_modalities: list[str]) -> None:
    dataset = {
        "etl_name": "phenoloom",
        "etl_version": __version__,
        "meds_version": MEDS_VERSION,
        "other_extension_columns": _DATA.names[5:],
        "discharge_modalities": discharge_modalities,
    }
    (folder / "metadata" / "dataset.json").write_text(json.dumps(dataset, indent=2))
    manifest = {
        "kind": "meds",
        "format_version": 1,
        "phenoloom_version": __version__,
        "files": ["data", "metadata"],
    }
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2))
