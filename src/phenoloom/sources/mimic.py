"""MIMIC-III and MIMIC-IV: diagnoses, procedures, prescriptions and abnormal lab results."""

from phenoloom.runtime.errors import InputError
from phenoloom.sources.hospital_tables import NO_PATIENT, HospitalTables, has_columns
from phenoloom.sources.reading import Reading, ReadOptions
from phenoloom.sources.timing import NEVER, last_moment
from phenoloom.tables.catalog import Catalog
from phenoloom.tables.columns import Column, Flag, Id, Key, Number, Text, Time
from phenoloom.tables.workspace import Rows, Workspace
from phenoloom.vocabulary import spelling

_PATIENT = {"patient_id": Key("subject_id")}
_VISIT = Key("hadm_id")
_ICD = {
    "diagnosis": ("diagnoses", spelling.ICD9_DIAGNOSIS, spelling.ICD10_DIAGNOSIS),
    "procedure": ("procedures", spelling.ICD9_PROCEDURE, spelling.ICD10_PROCEDURE),
}
_SIGNS = {
    "diagnoses_icd": ("subject_id", "hadm_id"),
    "procedures_icd": ("subject_id", "hadm_id"),
    "prescriptions": ("subject_id", "hadm_id", "drug"),
    "labevents": ("subject_id", "itemid", "charttime"),
}
# How long after the last discharge the death registries were searched.
_FOLLOW_UP_DAYS = {"MIMIC-III": 90, "MIMIC-IV": 365}


def recognises(catalog: Catalog) -> bool:
    return any(has_columns(catalog, name, *headers) for name, headers in _SIGNS.items())


def read(catalog: Catalog, workspace: Workspace, options: ReadOptions) -> Reading:
    source = HospitalTables(catalog, workspace)
    admissions = source.load(
        "admissions",
        {**_PATIENT, "visit_id": _VISIT, "start": Time("admittime"), "end": Time("dischtime")},
        death=Time("deathtime"),
        died=Flag("hospital_expire_flag"),
    )
    source.account(admissions := admissions.drop({**NO_PATIENT, "no stay id": "visit_id IS NULL"}))
    otherwise = "false" if has_columns(catalog, "admissions", "deathtime") else "NULL"
    stays = source.store(f"""
        SELECT patient_id, visit_id, min(start) AS start, max({last_moment('"end"')}) AS "end",
            bool_or(death IS NOT NULL OR coalesce(died, {otherwise})) AS died
        FROM {admissions} GROUP BY patient_id, visit_id""")
    for modality in filter(options.wants, _ICD):
        _billed(source, modality, stays)
    remarks = ["Diagnoses and procedures are billing codes, known at discharge."]
    if options.wants("drug"):
        _prescriptions(source, stays, options.drug_codes)
    if options.wants("lab") and catalog.has("labevents"):
        _labs(source)
        remarks.append("Lab events are the abnormal results, each test at most once a day.")
    if not catalog.has("admissions"):
        remarks.append("There is no admissions table, so billing codes have no time.")
    version = "MIMIC-III" if _is_third(catalog) else "MIMIC-IV"
    return source.reading(
        version,
        stays=f"FROM {stays}",
        people=_people(source, admissions, stays, version),
        discharge_modalities=tuple(_ICD),
        remarks=remarks,
    )


def _is_third(catalog: Catalog) -> bool:
    return any(
        catalog.table(name).find("icd9_code", "startdate", "row_id")
        for name in _SIGNS
        if catalog.has(name)
    )


def _people(source: HospitalTables, admissions: Rows, stays: str, version: str) -> str:
    patients = source.account(source.load("patients", _PATIENT, dod=Time("dod")).drop(NO_PATIENT))
    followed = _FOLLOW_UP_DAYS[version] if patients.account.kept else 0
    return f"""
        SELECT patient_id, coalesce(min({last_moment("death")}), min("end") FILTER (died),
                min({last_moment("dod")})) AS death_time,
            max("end") + INTERVAL {followed} DAY AS observed_until
        FROM (SELECT patient_id, dod FROM {patients}
              UNION ALL BY NAME SELECT patient_id, death FROM {admissions}
              UNION ALL BY NAME FROM {stays})
        GROUP BY patient_id"""


def _icd_rows(source: HospitalTables, name: str, modality: str, /, **columns: Column) -> Rows:
    """A table of ICD codes with `code` spelled in full, or null if the version is not 9 or 10."""
    catalog, (_, ninth, tenth) = source.catalog, _ICD[modality]
    required: dict[str, Column] = {"icd": Id("icd_code|icd9_code")}
    third = catalog.has(name) and has_columns(catalog, name, "icd9_code")
    if catalog.has(name) and not third and not has_columns(catalog, name, "icd_version"):
        raise InputError(
            f"{name} has neither icd9_code nor icd_version, and without dots some codes are "
            "valid in both ICD-9 and ICD-10. Export the table with its icd_version column."
        )
    if "patient_id" in columns:
        required["patient_id"] = columns.pop("patient_id")
    rows = source.load(name, required, version=Number("icd_version"), **columns)
    system = f"CASE {9 if third else 'version'} WHEN 9 THEN '{ninth}' WHEN 10 THEN '{tenth}' END"
    return source.extend(rows, f"SELECT *, {spelling.spell_sql(system, 'icd')} AS code FROM {rows}")


def _billed(source: HospitalTables, modality: str, stays: str) -> None:
    plural = _ICD[modality][0]
    rows = _icd_rows(
        source, f"{plural}_icd", modality, **_PATIENT, visit_id=_VISIT, day=Time("chartdate")
    )
    rows = rows.drop({**NO_PATIENT, "no code": "icd IS NULL", "no ICD version": "code IS NULL"})
    # A procedure's date does not say when it was coded; without its stay, nothing does.
    source.add(
        rows,
        f"""SELECT patient_id, '{modality}' AS modality, code, visit_id,
                coalesce(day, "end") AS time,
                CASE WHEN "end" IS NOT NULL THEN greatest(day, "end")
                     WHEN day IS NOT NULL THEN {NEVER} END AS known_time
            FROM {rows} LEFT JOIN {stays} USING (patient_id, visit_id)""",
    )
    titles = _icd_rows(source, f"d_icd_{plural}", modality, name=Text("long_title|short_title"))
    source.add_names(f"""
        SELECT '{modality}' AS modality, code, name FROM {titles}
        WHERE icd IN (SELECT icd FROM {rows})""")


def drug_name(name: str) -> str:
    """A drug's name as its code. MIMIC writes one drug in several cases, as in "amLODIPine"."""
    return " ".join(name.lower().split())


def _drug_name_sql(name: str) -> str:
    return f"lower(regexp_replace(trim({name}), '\\s+', ' ', 'g'))"


def _prescriptions(source: HospitalTables, stays: str, drug_codes: str) -> None:
    rows = source.load(
        "prescriptions",
        {**_PATIENT, "drug": Text("drug")},
        visit_id=_VISIT,
        given=Time("starttime|startdate"),
        kind=Text("drug_type"),
        ndc=Text("ndc"),
    )
    # NDC 0 means that there is none. A copy that went through numbers has lost leading zeros.
    ndc = "CASE WHEN regexp_full_match(ndc, '0*[1-9]\\d*') THEN 'NDC/' || lpad(ndc, 11, '0') END"
    choices = [ndc, "name"] if drug_codes == "ndc" else ["name", ndc]
    rows = source.extend(
        rows,
        f"SELECT *, {_drug_name_sql('drug')} AS name, coalesce({', '.join(choices)}) AS code "
        f"FROM {rows}",
    )
    rows = rows.drop(
        {**NO_PATIENT, "carrier fluid": "upper(kind) = 'BASE'", "no code": "code IS NULL"}
    )
    source.add(
        rows,
        f"""SELECT patient_id, 'drug' AS modality, code, name, visit_id,
                coalesce(given, "end") AS time,
                coalesce({last_moment("given")}, "end") AS known_time
            FROM {rows} LEFT JOIN {stays} USING (patient_id, visit_id)""",
    )


def _labs(source: HospitalTables) -> None:
    rows = source.load(
        "labevents",
        {**_PATIENT, "item": Key("itemid"), "time": Time("charttime")},
        visit_id=_VISIT,
        stored=Time("storetime"),
        flag=Text("flag"),
    )
    reasons = {**NO_PATIENT, "no code": "item IS NULL"}
    code, suffix = "'MIMIC/' || item", ""
    if has_columns(source.catalog, "labevents", "flag"):
        reasons["normal result"] = "lower(flag) IS DISTINCT FROM 'abnormal'"
        code, suffix = f"{code} || '/abnormal'", ", abnormal"
    rows = rows.drop(reasons)
    source.add_daily(
        rows,
        f"""SELECT patient_id, 'lab' AS modality, {code} AS code, visit_id, time,
                CASE WHEN stored IS NULL THEN {last_moment("time")}
                     ELSE greatest(stored, time) END AS known_time
            FROM {rows}""",
    )
    items = source.load(
        "d_labitems", {"item": Key("itemid")}, label=Text("label"), fluid=Text("fluid")
    )
    source.add_names(f"""
        SELECT 'lab' AS modality, {code} AS code,
            label || coalesce(' (' || lower(fluid) || ')', '') || '{suffix}' AS name
        FROM {items}""")
