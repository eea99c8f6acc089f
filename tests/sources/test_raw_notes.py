import base64
import json

import pandas as pd
import pyarrow as pa

from phenoloom.sources.raw_notes import raw_notes
from tests.sources.hospital_files import write_tables


def notes_of(source, *columns):
    frame = pa.concat_tables(raw_notes(source)).to_pandas()[list(columns)]
    return [tuple("" if pd.isna(cell) else str(cell) for cell in row) for row in frame.values]


def test_mimic_iii_notes_hold_newlines_and_errors_are_marked(tmp_path):
    write_tables(
        tmp_path,
        ADMISSIONS="SUBJECT_ID,HADM_ID,DISCHTIME\n1,10,2101-01-09 15:00:00\n",
        NOTEEVENTS="""
            SUBJECT_ID,HADM_ID,CHARTDATE,CHARTTIME,STORETIME,CATEGORY,ISERROR,TEXT
            1,10,2101-01-02,2101-01-02 08:00:00,2101-01-02 09:30:00,Nursing,,"Calm.

            No ""pain"", asleep."
            1,10,2101-01-02,,,Discharge summary,,Went home.
            1,,2101-01-03,,,ECG,1,Wrong patient.
            """,
    )
    assert notes_of(tmp_path, "text", "known_time", "dropped") == [
        ('Calm.\n\nNo "pain", asleep.', "2101-01-02 09:30:00", ""),
        ("Went home.", "2101-01-09 15:00:00", ""),
        ("Wrong patient.", "2101-01-03 23:59:59.999999", "marked as an error"),
    ]
    assert len(notes_of(tmp_path / "NOTEEVENTS.csv", "text")) == 3


def test_mimic_iv_and_omop_notes(tmp_path):
    header = "subject_id,hadm_id,note_type,charttime,storetime,text\n"
    write_tables(
        tmp_path,
        iv__note__discharge=f"{header}1,10,DS,2101-01-09 00:00:00,2101-01-11 10:00:00,Home.\n",
        iv__note__radiology=f"{header}2,,RR,2101-01-02 03:00:00,,Clear.\n",
        omop__note="note_id,person_id,note_date,note_text\n1,-5,2020-02-02,Cough.\n",
    )
    assert notes_of(tmp_path / "iv", "patient_id", "visit_id", "known_time") == [
        ("1", "10", "2101-01-11 10:00:00"),
        ("2", "", "2101-01-02 03:00:00"),
    ]
    assert notes_of(tmp_path / "omop", "patient_id", "text", "known_time") == [
        ("-5", "Cough.", "2020-02-02 23:59:59.999999")
    ]


def test_fhir_notes_are_base64_in_their_own_charset(tmp_path):
    def document(identity, kind, data, **fields):
        attachment = {"contentType": kind, "data": base64.b64encode(data).decode()}
        return {
            "resourceType": "DocumentReference",
            "id": identity,
            "subject": {"reference": "urn:uuid:p"},
            "content": [{"attachment": attachment}],
            **fields,
        }

    lines = [
        {"resourceType": "Patient", "id": "p"},
        document("a", "text/plain; charset=latin-1", "Ménière".encode("latin-1"), date="2020-02"),
        document("b", "text/html", b"<b>A &amp; B</b>", status="superseded"),
        document("c", "application/pdf", b"%PDF"),
        document("d", "text/plain", b"Wrong.", status="entered-in-error"),
    ]
    (tmp_path / "mixed.ndjson").write_text("\n".join(map(json.dumps, lines)))
    assert notes_of(tmp_path, "patient_id", "text", "known_time", "dropped") == [
        ("p", "Ménière", "2020-02-29 23:59:59.999999", ""),
        ("p", " A & B ", "", ""),
        ("p", "", "", ""),
        ("p", "Wrong.", "", "marked as an error"),
    ]


def test_other_tables_are_not_hospital_notes(tmp_path):
    write_tables(tmp_path, note="patient_id,text\n1,Cough.\n")
    assert raw_notes(tmp_path) is None
