"""Synthetic extracts with the layout and proportions of MIMIC-IV, as CSV, MEDS and FHIR.

Codes are drawn at random, so they serve to measure time and memory only.
"""

from pathlib import Path

import duckdb

# MIMIC-IV 3.1 has about 158M lab rows for 546,000 stays. These figures are rows a stay.
_LABS, _DRUGS, _DIAGNOSES, _PROCEDURES = 290, 37, 12, 2


def _skewed(size, *key):
    """SQL for a whole number below `size`, of which the small ones are far more common."""
    return f"floor(pow({size}, (hash({', '.join(map(str, key))}) % 100000) / 1e5))::INTEGER - 1"


def _rows(per_stay, columns):
    """`per_stay` rows for each stay, with a `moment` during it."""
    return f"""SELECT subject_id, hadm_id, {columns} FROM (
        SELECT *, admittime + to_minutes((hash(hadm_id, k) % minutes)::BIGINT) AS moment
        FROM stays, range({per_stay}) AS numbers(k))"""


def _hospital(lab_rows):
    """A connection with MIMIC-IV's tables as views."""
    connection = duckdb.connect(config={"threads": 1, "memory_limit": "1GB"})
    connection.execute("SET enable_progress_bar = false")
    # A stay starts a new patient with chance 0.4, which gives MIMIC-IV's 2.5 stays a patient.
    connection.execute(f"""
        CREATE TABLE stays AS SELECT *, admittime + to_minutes(minutes) AS dischtime,
            lead(subject_id) OVER (ORDER BY hadm_id) > subject_id AND hash(hadm_id, 1) % 20 = 0
                AS died
        FROM (SELECT *, TIMESTAMP '2150-01-01 08:30' + to_days(
                45 * row_number() OVER (PARTITION BY subject_id ORDER BY hadm_id)::INTEGER
                + (hash(subject_id) % 9000)::INTEGER) AS admittime
            FROM (SELECT 20000000 + i AS hadm_id, 600 + (hash(i, 2) % 12000)::BIGINT AS minutes,
                    10000000 + sum((hash(i) % 5 < 2)::INTEGER) OVER (ORDER BY i)::BIGINT
                        AS subject_id
                FROM range({lab_rows // _LABS}) AS numbers(i)))""")
    views = {
        "admissions": """SELECT subject_id, hadm_id, admittime, dischtime,
            CASE WHEN died THEN dischtime END AS deathtime FROM stays""",
        "patients": """SELECT subject_id, max(dischtime::DATE) FILTER (died) AS dod
            FROM stays GROUP BY subject_id""",
        "diagnoses_icd": _rows(
            _DIAGNOSES,
            f"dischtime, (10000 + {_skewed(20000, 'hadm_id', 'k', 3)})::VARCHAR AS icd_code, "
            "9 AS icd_version",
        ),
        "procedures_icd": _rows(
            _PROCEDURES,
            f"moment::DATE AS chartdate, (1000 + {_skewed(8000, 'hadm_id', 'k', 4)})::VARCHAR "
            "AS icd_code, 9 AS icd_version",
        ),
        "prescriptions": _rows(
            _DRUGS,
            "moment AS starttime, CASE WHEN k % 5 = 0 THEN 'BASE' ELSE 'MAIN' END AS drug_type, "
            f"'Drug ' || ({_skewed(9000, 'hadm_id', 'k', 5)}) AS drug, '00338004904' AS ndc",
        ),
        "labevents": _rows(
            _LABS,
            f"""hadm_id * 1000 + k AS labevent_id,
            50800 + {_skewed(900, "hadm_id", "k", 6)} AS itemid, moment AS charttime,
            moment + INTERVAL 75 MINUTE AS storetime, k / 10 AS valuenum, 'mg/dL' AS valueuom,
            0.5 AS ref_range_lower, 11.2 AS ref_range_upper,
            CASE WHEN k % 3 = 0 THEN 'abnormal' END AS flag, 'ROUTINE' AS priority""",
        ),
    }
    for name, query in views.items():
        connection.execute(f"CREATE VIEW {name} AS {query}")
    return connection, list(views)


def write_mimic(lab_rows: int, folder: Path) -> int:
    """Gzipped CSV files, as PhysioNet has them. Each writer returns the rows it wrote."""
    connection, tables = _hospital(lab_rows)
    return sum(_copy(connection, f"FROM {name}", folder / f"{name}.csv.gz") for name in tables)


def write_meds(lab_rows: int, folder: Path) -> int:
    connection, _ = _hospital(lab_rows)
    parts = [
        "admittime, 'HOSPITAL_ADMISSION//URGENT', NULL FROM stays",
        "dischtime, 'HOSPITAL_DISCHARGE//' || if(died, 'DIED', 'HOME'), NULL FROM stays",
        "dischtime, 'DIAGNOSIS//ICD//9//' || icd_code, NULL FROM diagnoses_icd",
        "chartdate, 'PROCEDURE//ICD//9//' || icd_code, NULL FROM procedures_icd",
        "starttime, 'MEDICATION//START//' || drug, NULL FROM prescriptions",
        "charttime, 'LAB//' || itemid || '//mg/dL', valuenum::FLOAT FROM labevents",
    ]
    rows = " UNION ALL ".join(f"SELECT subject_id, {part}" for part in parts)
    query = f"FROM ({rows}) AS events(subject_id, time, code, numeric_value)"
    return _copy(connection, query, folder / "data" / "0.parquet")


def write_fhir(lab_rows: int, folder: Path) -> int:
    connection, _ = _hospital(lab_rows)

    def concept(system, code):
        return f"{{'coding': [{{'system': '{system}', 'code': ({code})::VARCHAR}}]}}"

    def instant(time):
        return f"strftime({time}, '%Y-%m-%dT%H:%M:%S-05:00')"

    subject = "{'reference': 'Patient/' || md5(subject_id::VARCHAR)} AS subject"
    in_stay = f"""md5(row_number() OVER ()::VARCHAR) AS id, {subject},
        {{'reference': 'Encounter/' || md5(hadm_id::VARCHAR)}} AS encounter"""
    resources = {
        "Patient": "md5(subject_id::VARCHAR) AS id, dod AS deceasedDateTime FROM patients",
        "Encounter": f"""md5(hadm_id::VARCHAR) AS id, {subject}, {{'code': 'IMP'}} AS class,
            {{'start': {instant("admittime")}, 'end': {instant("dischtime")}}} AS period
            FROM stays""",
        "Condition": f"""{in_stay},
            {concept("http://hl7.org/fhir/sid/icd-9-cm", "icd_code")} AS code FROM diagnoses_icd""",
        "MedicationRequest": f"""{in_stay}, {instant("starttime")} AS authoredOn,
            {{'text': drug}} AS medicationCodeableConcept FROM prescriptions""",
        "Observation": f"""{in_stay}, {concept("http://loinc.org", "itemid")} AS code,
            {instant("charttime")} AS effectiveDateTime, {instant("storetime")} AS issued,
            [{concept("", "if(flag IS NULL, 'N', 'A')")}] AS interpretation FROM labevents""",
    }
    return sum(
        _copy(connection, f"SELECT '{kind}' AS resourceType, {rest}", folder / f"{kind}.ndjson.gz")
        for kind, rest in resources.items()
    )


def _copy(connection, query, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    kind = {".csv": "csv", ".ndjson": "json", ".parquet": "parquet"}[path.suffixes[0]]
    copy = f"COPY ({query}) TO $path (FORMAT {kind})"
    return connection.execute(copy, {"path": str(path)}).fetchone()[0]
