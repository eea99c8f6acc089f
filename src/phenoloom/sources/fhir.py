"""FHIR R4 bulk exports: conditions, procedures, medications, immunizations and observations."""

from dataclasses import replace

import pyarrow as pa

from phenoloom.sources.fhir_concepts import MIMIC_DRUG_NAME, choose_code
from phenoloom.sources.fhir_resources import (
    CONCEPT,
    PERIOD,
    REFERENCE,
    TEXT,
    export_files,
    holds_resources,
    id_sql,
    load_resources,
    patient_sql,
)
from phenoloom.sources.hospital_tables import NO_PATIENT, HospitalTables
from phenoloom.sources.reading import Reading, ReadOptions
from phenoloom.sources.timing import known_at_discharge, stays_with_deaths
from phenoloom.tables.catalog import Catalog
from phenoloom.tables.columns import Column, PeriodEnd, Raw, Time
from phenoloom.tables.table import open_table
from phenoloom.tables.workspace import Rows, Workspace

_MODALITIES = {
    "Condition": "diagnosis",
    "Procedure": "procedure",
    "MedicationRequest": "drug",
    "MedicationAdministration": "drug",
    "MedicationDispense": "drug",
    "MedicationStatement": "drug",
    "Immunization": "drug",
    "Observation": "lab",
}
_VOID = ("entered-in-error", "not-done", "not-taken", "cancelled", "declined", "draft")
_NOT_YET = ("preparation", "intended", "planned")
_HAPPENED = (
    *("onsetDateTime", "onsetPeriod.start", "performedDateTime", "performedPeriod.start"),
    *("effectiveDateTime", "effectivePeriod.start", "effectiveInstant", "occurrenceDateTime"),
    *("authoredOn", "whenHandedOver", "period.start", "deceasedDateTime"),
)
_RECORDED = (
    "recordedDate",
    "issued",
    "dateAsserted",
    "recorded",
    "performedPeriod.end",
    "period.end",
)
_INGREDIENTS = [{"itemCodeableConcept": CONCEPT, "itemReference": REFERENCE}]
_FIELDS = {
    **{path.split(".")[0]: PERIOD if "." in path else TEXT for path in _HAPPENED + _RECORDED},
    **dict.fromkeys(("subject", "patient", "encounter", "context", "partOf"), REFERENCE),
    **dict.fromkeys(
        ("code", "vaccineCode", "medicationCodeableConcept", "verificationStatus"), CONCEPT
    ),
    "medicationReference": {"reference": TEXT, "display": TEXT},
    "contained": [{"id": TEXT, "code": CONCEPT}],
    "ingredient": _INGREDIENTS,
    "identifier": [{"system": TEXT, "value": TEXT}],
    "category": [CONCEPT],
    "interpretation": [CONCEPT],
    "doNotPerform": "BOOLEAN",
    "class": {"code": TEXT},
    "hospitalization": {"dischargeDisposition": CONCEPT},
}


def _codes(concepts: str) -> str:
    return f"flatten([[lower(c.code) FOR c IN one.coding] FOR one IN {concepts}])"


# MIMIC names a Medication in an identifier, and marks hospital stays in one.
_COLUMNS = f"""
    {patient_sql("coalesce(subject.reference, patient.reference)")} AS patient_id,
    {id_sql("coalesce(encounter.reference, context.reference)")} AS encounter,
    coalesce({", ".join(_HAPPENED)}) AS happened, coalesce({", ".join(_RECORDED)}) AS recorded,
    to_json(CASE WHEN resourceType = 'Medication' THEN {{
        'coding': list_concat(code.coding, [{{'system': i.system, 'code': i.value, 'display': NULL}}
            FOR i IN identifier IF i.system = '{MIMIC_DRUG_NAME}']), 'text': code.text}}
        ELSE coalesce(medicationCodeableConcept, vaccineCode, code,
            [c.code FOR c IN contained IF '#' || c.id = medicationReference.reference][1])
        END)::VARCHAR AS concept,
    {id_sql("medicationReference.reference")} AS medication,
    medicationReference.display AS medication_name,
    [{{'concept': to_json(i.itemCodeableConcept)::VARCHAR,
        'id': {id_sql("i.itemReference.reference")}}} FOR i IN ingredient] AS ingredients,
    {_codes("[verificationStatus]")} AS verified, doNotPerform AS forbidden,
    list_contains({_codes("category")}, 'problem-list-item') AS listed_problem,
    {_codes("interpretation")} AS interpreted,
    upper(class.code) AS class, {id_sql("partOf.reference")} AS part_of,
    len([i FOR i IN identifier IF ends_with(i.system, '/encounter-hosp')]) > 0 AS hospital_stay,
    {_codes("[hospitalization.dischargeDisposition]")} AS went"""
# Discharge dispositions: FHIR's, MIMIC's, the UB-04's and SNOMED's.
_EXPIRED = "['exp', 'expired', 'died', '20', '371828006']"
_NO_ID = {"no id": "id IS NULL"}
_ABNORMAL = "['a', 'aa', 'h', 'hh', 'hu', 'l', 'll', 'lu']"


def recognises(catalog: Catalog) -> bool:
    return any(map(holds_resources, export_files(catalog)))


def read(catalog: Catalog, workspace: Workspace, options: ReadOptions) -> Reading:
    source = HospitalTables(catalog, workspace)
    resources = load_resources(source, _FIELDS, _COLUMNS)
    present = dict(
        workspace.sql(f"SELECT type, count(*) FROM {resources} GROUP BY 1 ORDER BY 1").fetchall()
    )

    def of_type(kind: str) -> Rows:
        present.pop(kind, None)
        return source.part(resources, f"type = '{kind}'", kind)

    patients = source.account(_dated(source, of_type("Patient").drop(_NO_ID), "id"))
    encounters = of_type("Encounter")
    visits, lag = _visits(source, encounters), _minutes_behind_utc(source, encounters)
    people = source.store(f"""
        SELECT patient_id, coalesce(min(death), min("end")) AS death_time
        FROM (SELECT id AS patient_id, known_time AS death FROM {patients}
              UNION ALL BY NAME SELECT patient_id, "end" FROM {visits} WHERE died)
        GROUP BY patient_id""")
    stays = source.store(stays_with_deaths(f"(FROM {visits} WHERE is_stay)", people))
    medications = source.account(of_type("Medication"))
    for kind, modality in _MODALITIES.items():
        if kind in present and options.wants(modality):
            _add_events(source, of_type(kind), medications, visits, stays, lag, options)
    unread = {f"{kind[:40]} is not read": lines for kind, lines in present.items()}
    source.tally(replace(resources.account, kept=0, dropped=resources.account.dropped | unread))
    return source.reading(
        "FHIR",
        stays=f"FROM {stays}",
        people=f"FROM {people}",
        discharge_modalities=("diagnosis", "procedure"),
        remarks=[
            "Encounter diagnoses and billed procedures count as known when the encounter ends."
        ],
    )


def _minutes_behind_utc(source: HospitalTables, encounters: Rows) -> int:
    """Times are in UTC, where a date given west of Greenwich ends this much after midnight."""
    return source.workspace.sql(f"""
        SELECT coalesce(max(60 * happened[-5:-4]::INTEGER + happened[-2:]::INTEGER), 0)
        FROM {encounters} WHERE regexp_matches(happened, 'T.*-[0-9]{{2}}:[0-9]{{2}}$')
    """).fetchall()[0][0]


def _dated(source: HospitalTables, rows: Rows, *kept: str, lag: int = 0) -> Rows:
    """The `kept` columns, with time, known_time, and start and stop as the two times were given."""
    times = source.workspace.sql(f"""
        SELECT DISTINCT text FROM (SELECT happened AS text FROM {rows}
            UNION ALL SELECT recorded FROM {rows}) WHERE text IS NOT NULL""").to_arrow_table()
    wanted: dict[str, Column] = {
        "text": Raw("text"),
        "first": Time("text"),
        "last": PeriodEnd("text"),
    }
    table = open_table(times.rename_columns(["text"]), name=f"The dates of {rows.account.table}")
    parsed = source.workspace.load(table, wanted)
    last_a, last_b = (f"coalesce({t}.last + to_minutes({lag}), {t}.first)" for t in "ab")
    return source.extend(
        rows,
        f"""SELECT {", ".join(f"r.{column}" for column in kept)},
                coalesce(a.first, b.first) AS time,
                greatest({last_a}, {last_b}) AS known_time,
                a.first AS start, b.first AS stop, {last_b} AS "end"
            FROM {rows} r LEFT JOIN {parsed} a ON a.text::VARCHAR = r.happened
            LEFT JOIN {parsed} b ON b.text::VARCHAR = r.recorded""",
    )


def _void(rows: Rows) -> Rows:
    """Without the resources that say that nothing happened."""
    reasons = {status.replace("-", " "): f"status = '{status}'" for status in _VOID}
    reasons["entered in error"] += " OR list_contains(verified, 'entered-in-error')"
    return rows.drop(
        {
            **reasons,
            "not begun": f"status IN {_NOT_YET}",
            "refuted": "list_contains(verified, 'refuted')",
            "not to be performed": "forbidden",
            **NO_PATIENT,
        }
    )


def _visits(source: HospitalTables, rows: Rows) -> str:
    """Each encounter's patient_id, visit_id, start, end, died, is_stay, and the stay it is in."""
    kept = ("id", "patient_id", "class", "part_of", "hospital_stay", "went")
    rows = source.account(_dated(source, _void(rows).drop(_NO_ID), *kept))
    return source.store(f"""
        WITH encounters AS (
            SELECT *, coalesce(class IN ('IMP', 'ACUTE', 'NONAC', 'OBSENC', 'SS') OR hospital_stay
                OR class = 'EMER' AND stop > start + INTERVAL 1 DAY, false) AS inpatient
            FROM {rows})
        SELECT e.patient_id, e.id AS visit_id, e.start, e."end",
            CASE WHEN len(e.went) > 0 THEN list_has_any(e.went, {_EXPIRED}) END AS died,
            e.inpatient AND whole.id IS NULL AS is_stay,
            CASE WHEN e.class IS DISTINCT FROM 'EMER' THEN whole.id END AS stay
        FROM encounters e LEFT JOIN encounters whole ON whole.id = e.part_of AND whole.inpatient""")


def _add_events(
    source: HospitalTables,
    rows: Rows,
    medications: Rows,
    visits: str,
    stays: str,
    lag: int,
    options: ReadOptions,
) -> None:
    modality = _MODALITIES[rows.account.table]
    rows = _void(rows).drop({"normal result": "list_contains(interpreted, 'n')"})
    rows, codes = _coded(source, rows, medications, modality, options.drug_codes)
    rows = rows.drop(
        {
            "its Medication is not in the export": "codes IS NULL AND unresolved",
            "no code": "codes IS NULL",
        }
    )
    kept = (
        "id",
        "patient_id",
        "encounter",
        "codes",
        "listed_problem",
        "interpreted",
        "recorded",
        "billing",
    )
    rows = _dated(source, rows, *kept, lag=lag)
    # A problem list says when each entry was made; other diagnoses may be coded at discharge.
    billed = "billing"
    if modality == "diagnosis":
        billed = "NOT coalesce(listed_problem AND recorded IS NOT NULL, false)"
    suffix = f"CASE WHEN list_has_any(interpreted, {_ABNORMAL}) THEN '/abnormal' ELSE '' END"
    events = f"""
        SELECT r.patient_id, coalesce(v.stay, r.encounter) AS visit_id, time, known_time,
            {billed} AS billed, codes, {suffix} AS suffix,
            CASE WHEN len(codes) > 1 THEN row_number() OVER (ORDER BY r.id)::INTEGER
                END AS source_row
        FROM {rows} r
        LEFT JOIN {visits} v ON v.patient_id = r.patient_id AND v.visit_id = r.encounter"""
    (source.add_daily if modality == "lab" else source.add)(
        rows,
        f"""SELECT patient_id, '{modality}' AS modality, unnest(codes) || suffix AS code, visit_id,
                time, known_time, source_row
            FROM ({known_at_discharge(events, visits, stays, "billed")})""",
    )
    names = f"SELECT '{modality}' AS modality, code, name FROM {codes}"
    source.add_names(names)
    if modality == "lab":
        source.add_names(f"""
            SELECT modality, code || '/abnormal' AS code, name || ', abnormal' AS name
            FROM ({names})""")


def _coded(
    source: HospitalTables, rows: Rows, medications: Rows, modality: str, drug_codes: str
) -> tuple[Rows, str]:
    """The rows with their list of `codes` (several for a mixture), and a table of the codes."""
    if modality != "drug":
        medications = source.extend(medications, f"FROM {medications} LIMIT 0")
    named = "json_object('text', medication_name)::VARCHAR"
    parts = source.view(
        f"SELECT id AS whole, unnest(ingredients, recursive := true) FROM {medications}"
    )
    concepts = source.workspace.sql(f"""
        SELECT DISTINCT concept FROM (
            SELECT concept FROM {rows} UNION ALL SELECT {named} FROM {rows}
            UNION ALL SELECT concept FROM {medications} UNION ALL SELECT concept FROM {parts})
        WHERE concept IS NOT NULL""").fetchall()
    chosen = [
        {"concept": text, **choose_code(text, modality, drug_codes)._asdict()}
        for (text,) in concepts
    ]
    schema = pa.schema(
        dict.fromkeys(("concept", "code", "name"), pa.string()) | {"billing": pa.bool_()}
    )
    codes = source.store(pa.Table.from_pylist([row for row in chosen if row["code"]], schema))
    products = source.store(f"""
        SELECT m.id, CASE WHEN c.code IS NOT NULL THEN [c.code] ELSE mixed.codes END AS codes
        FROM {medications} m LEFT JOIN {codes} c USING (concept) LEFT JOIN (
            SELECT whole, list(DISTINCT c.code) AS codes
            FROM {parts} p LEFT JOIN {medications} item ON item.id = p.id
            JOIN {codes} c ON c.concept = coalesce(p.concept, item.concept) GROUP BY whole
        ) mixed ON mixed.whole = m.id""")
    query = f"""
        SELECT r.*, coalesce(c.billing, false) AS billing,
            r.medication IS NOT NULL AND p.id IS NULL AS unresolved,
            CASE WHEN c.code IS NOT NULL THEN [c.code] WHEN p.codes IS NOT NULL THEN p.codes
                 WHEN shown.code IS NOT NULL THEN [shown.code] END AS codes
        FROM {rows} r LEFT JOIN {codes} c USING (concept)
        LEFT JOIN {products} p ON p.id = r.medication
        LEFT JOIN {codes} shown ON shown.concept = {named}"""
    return source.extend(rows, query), codes
