"""The OMOP Common Data Model, 5.3 and 5.4, from files or a database."""

from dataclasses import dataclass

from phenoloom.sources.hospital_tables import NO_PATIENT, HospitalTables, has_columns
from phenoloom.sources.omop_concepts import (
    code_names,
    ingredients,
    load_concepts,
    unknown_code,
    used_concepts,
)
from phenoloom.sources.reading import Reading, ReadOptions
from phenoloom.sources.timing import known_at_discharge, last_moment, stays_with_deaths
from phenoloom.tables.catalog import Catalog
from phenoloom.tables.columns import Column, Key, Number, Text, Time
from phenoloom.tables.workspace import Rows, Workspace

_PERSON = {"patient_id": Key("person_id")}
_VISIT = Key("visit_occurrence_id")
# Visit concepts: inpatient, emergency then inpatient, inpatient hospital, intensive care.
_INPATIENT = "(9201, 262, 8717, 32037, 581379, 581383, 581384)"
# Outpatient, office, clinic, home, pharmacy, laboratory, telehealth and long-term care. Any other
# visit is a stay if it lasts over a day, as emergency and observation stays do.
_NOT_A_STAY = """(9202, 8756, 581477, 38004207, 581476, 581458, 32036, 5083, 722455, 42898160,
    8863, 8676, 8546)"""
_DISCHARGED_DEAD = "(4216643, 44814686)"
# Type concepts: an order or a lab report, which is recorded as it happens.
_CHARTED = "coalesce(type IN (32833, 38000275, 32856, 32818), false)"
# Type concepts: claims, billing and discharge records.
_CLAIMED = """coalesce(type IN (32810, 32812, 32821, 32823, 32824, 32844, 32845, 32846, 32852,
    32853, 32854, 32855, 32871, 32872, 32873, 38000179), false)"""
_DIAGNOSIS_CODE = "coalesce(source_vocabulary IN ('ICD9CM', 'ICD10CM', 'ICD10'), false)"
_PROCEDURE_CODE = "coalesce(source_vocabulary IN ('ICD9Proc', 'ICD10PCS', 'CPT4', 'HCPCS'), false)"
_BILLING = f"{_CLAIMED} OR {_DIAGNOSIS_CODE} OR {_PROCEDURE_CODE}"
_OBSERVED = f"""CASE
    WHEN {_DIAGNOSIS_CODE} OR kind IN ('Clinical Finding', 'Disorder', 'Context-dependent')
        THEN 'diagnosis'
    WHEN {_PROCEDURE_CODE} OR kind = 'Procedure' THEN 'procedure' ELSE 'lab' END"""


@dataclass(frozen=True)
class _Domain:
    table: str
    prefix: str  # Of its concept and source columns.
    date: str  # Its date column; the datetime column adds "time".
    modality: str | None  # None: it depends on the concept.
    # SQL: the row may have been coded at discharge. ETLs date those to the admission.
    billed: str


_DOMAINS = (
    _Domain("condition_occurrence", "condition", "condition_start_date", "diagnosis", "true"),
    _Domain("drug_exposure", "drug", "drug_exposure_start_date", "drug", _BILLING),
    _Domain(
        "procedure_occurrence",
        "procedure",
        "procedure_date",
        "procedure",
        f"NOT {_CHARTED} OR {_PROCEDURE_CODE}",
    ),
    _Domain(
        "device_exposure", "device", "device_exposure_start_date", "procedure", f"NOT {_CHARTED}"
    ),
    _Domain("measurement", "measurement", "measurement_date", "lab", _BILLING),
    _Domain("observation", "observation", "observation_date", None, f"NOT {_CHARTED}"),
)


def recognises(catalog: Catalog) -> bool:
    return any(
        has_columns(catalog, domain.table, "person_id", f"{domain.prefix}_concept_id")
        for domain in _DOMAINS
    ) or has_columns(catalog, "note_nlp", "note_nlp_concept_id")


def read(catalog: Catalog, workspace: Workspace, options: ReadOptions) -> Reading:
    source = HospitalTables(catalog, workspace)
    people = _people(source)
    visits = _visits(source)
    stays = source.store(stays_with_deaths(f"(FROM {visits} WHERE is_stay)", people))
    concepts = load_concepts(source)
    maps = {}
    for domain in _DOMAINS:
        if not catalog.has(domain.table) or (
            domain.modality and not options.wants(domain.modality)
        ):
            continue
        rows, used = _coded_rows(source, domain, concepts)
        events = known_at_discharge(f"FROM {rows}", visits, stays, domain.billed)
        (source.add_daily if domain.modality == "lab" else source.add)(
            rows, f"SELECT patient_id, modality, code, visit_id, time, known_time FROM ({events})"
        )
        source.add_names(code_names(source, rows))
        if domain.modality == "drug" and catalog.has("concept_ancestor"):
            maps["ingredient"] = workspace.sql(
                f"FROM {source.store(ingredients(source, concepts, used))}"
            )
    if catalog.has("note_nlp") and options.wants("note"):
        _note_concepts(source, concepts)
    remarks = ["Conditions and billed procedures count as known at the end of their visit."]
    if not catalog.has("concept"):
        remarks.append(
            "There is no concept table, so codes are concept ids, named by source values."
        )
    return source.reading(
        "OMOP",
        stays=f"FROM {stays}",
        people=f"FROM {people}",
        maps=maps,
        discharge_modalities=("diagnosis", "procedure"),
        remarks=remarks,
    )


def dated(name: str, date: str) -> dict[str, Column]:
    """OMOP gives most times twice: a required date, and an optional datetime."""
    return {f"{name}_day": Time(date), f"{name}_clock": Time(f"{date}time")}


def time_sql(name: str) -> str:
    return f"coalesce({name}_clock, {name}_day)"


def _people(source: HospitalTables) -> str:
    person = source.load("person", _PERSON)
    death = source.load("death", _PERSON, **dated("death", "death_date"))
    periods = source.load("observation_period", _PERSON, until=Time("observation_period_end_date"))
    if person.account.kept:
        listed = (
            f"SELECT *, patient_id IN (SELECT patient_id FROM {person}) AS listed FROM {periods}"
        )
        periods = source.extend(periods, listed).drop({"not in the person table": "NOT listed"})
    tables = [source.account(rows.drop(NO_PATIENT)) for rows in (person, death, periods)]
    return source.store(f"""
        SELECT patient_id, min({last_moment(time_sql("death"))}) AS death_time,
            max({last_moment("until")}) AS observed_until
        FROM ({" UNION ALL BY NAME ".join(f"FROM {rows}" for rows in tables)})
        GROUP BY patient_id""")


def _visits(source: HospitalTables) -> str:
    rows = source.load(
        "visit_occurrence",
        {**_PERSON, "visit_id": _VISIT},
        kind=Number("visit_concept_id"),
        went=Number("discharged_to_concept_id|discharge_to_concept_id"),
        **dated("start", "visit_start_date"),
        **dated("end", "visit_end_date"),
    )
    source.account(rows := rows.drop({**NO_PATIENT, "no visit id": "visit_id IS NULL"}))
    start, end = time_sql("start"), time_sql("end")
    return source.store(f"""
        SELECT patient_id, visit_id, min({start}) AS start, max({last_moment(end)}) AS "end",
            bool_or(nullif(went, 0) IN {_DISCHARGED_DEAD}) AS died,
            bool_or(kind IN {_INPATIENT} OR coalesce(kind, 0) NOT IN {_NOT_A_STAY}
                AND {end} > {start} + INTERVAL 1 DAY) AS is_stay
        FROM {rows} GROUP BY patient_id, visit_id""")


def _coded_rows(source: HospitalTables, domain: _Domain, concepts: str) -> tuple[Rows, str]:
    """A domain's rows with their modality, code and times, and the concepts that they use."""
    prefix = domain.prefix
    rows = source.load(
        domain.table,
        {**_PERSON, "concept": Number(f"{prefix}_concept_id")},
        visit_id=_VISIT,
        type=Number(f"{prefix}_type_concept_id"),
        source_concept=Number(f"{prefix}_source_concept_id"),
        source_value=Text(f"{prefix}_source_value"),
        value=Number("value_as_number"),
        low=Number("range_low"),
        high=Number("range_high"),
        **dated("event", domain.date),
    )
    abnormal = "coalesce(value < low OR value > high, false)"
    rows = rows.drop(
        {
            **NO_PATIENT,
            "unmapped (concept 0)": "coalesce(concept, 0) = 0",
            "normal result": "value BETWEEN low AND high",
        }
    )
    used = used_concepts(source, concepts, f"SELECT concept FROM {rows}")
    origins = used_concepts(source, concepts, f"SELECT source_concept FROM {rows}")
    time = time_sql("event")
    modality = f"'{domain.modality}'" if domain.modality else _OBSERVED
    query = f"""
        SELECT *, {modality} AS modality FROM (
            SELECT patient_id, nullif(visit_id, '0') AS visit_id, type, c.kind,
                {time} AS time, {last_moment(time)} AS known_time,
                coalesce(c.code, {unknown_code("concept")})
                    || CASE WHEN {abnormal} THEN '/abnormal' ELSE '' END AS code,
                coalesce(c.name, o.name, source_value)
                    || CASE WHEN {abnormal} THEN ', abnormal' ELSE '' END AS name,
                o.vocabulary AS source_vocabulary
            FROM {rows} LEFT JOIN {used} c ON c.id = concept
            LEFT JOIN {origins} o ON o.id = source_concept)"""
    return source.extend(rows, query), used


def _note_concepts(source: HospitalTables, concepts: str) -> None:
    """note_nlp has no person and no clinical date: both come from the note."""
    note = {"note": Key("note_id")}
    notes = source.load("note", {**note, **_PERSON}, visit_id=_VISIT, **dated("note", "note_date"))
    rows = source.load(
        "note_nlp", {**note, "concept": Number("note_nlp_concept_id")}, stated=Text("term_exists")
    )
    used = used_concepts(source, concepts, f"SELECT concept FROM {rows}")
    rows = source.extend(
        rows,
        f"""SELECT r.*, patient_id, visit_id, {time_sql("note")} AS time, code, name
            FROM {rows} r LEFT JOIN {used} c ON c.id = concept LEFT JOIN (
                SELECT DISTINCT ON (note) * FROM {notes} ORDER BY note, patient_id, note_day
            ) USING (note)""",
    )
    rows = rows.drop(
        {
            "its note is missing": "patient_id IS NULL",
            "unmapped (concept 0)": "coalesce(concept, 0) = 0",
            "negated": "lower(stated) IN ('n', 'no', 'f', 'false', '0', '0.0')",
        }
    )
    source.add(
        rows,
        f"""SELECT patient_id, 'note' AS modality, name,
            coalesce(code, {unknown_code("concept")}) AS code, visit_id, time,
            {last_moment("time")} AS known_time FROM {rows}""",
    )
