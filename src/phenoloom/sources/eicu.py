"""The eICU Collaborative Research Database. A patient is a `uniquepid`, a visit a hospital stay.

eICU has no dates, only minutes from each unit admission, and nothing orders a person's hospital
stays. Each is put on a made-up date, decades from the others, so that no window spans two.
"""

from collections.abc import Mapping

from phenoloom.sources.hospital_tables import HospitalTables, has_columns
from phenoloom.sources.reading import Reading, ReadOptions
from phenoloom.tables.catalog import Catalog
from phenoloom.tables.columns import Column, Flag, Id, Key, Number, Text
from phenoloom.tables.workspace import Rows, Workspace
from phenoloom.vocabulary import spelling

_YEARS_APART = 20
_UNIT = {"unit": Key("patientunitstayid")}
# The codes of a diagnosis, most telling first. An external cause (E930.8) only explains another.
_ICD_CHOICES = (
    (spelling.ICD9_DIAGNOSIS, r"\d{3}(?:\.\d{1,2})?"),
    (spelling.ICD10_DIAGNOSIS, r"[A-U]\d\w(?:\.\w{1,4})?"),
    (spelling.ICD9_DIAGNOSIS, r"V\d\d(?:\.\d{1,2})?|E\d{3}(?:\.\d)?"),
    (spelling.ICD10_DIAGNOSIS, r"[V-Z]\d\w(?:\.\w{1,4})?"),
)
# What surrounds a drug's name in "5 ML VIAL : DILTIAZEM HCL 25 MG/5ML IV SOLN".
_PACKAGE = r"^\d.*?(?::|\s-\s)\s*"
_DOSE_AND_FORM = (
    r"(?:\s*\(|\s+\d|\s+(?:po|iv|ij|inj|injection|tabs?|tablet|caps?|soln|ud|ivpb)\b).*"
)


def recognises(catalog: Catalog) -> bool:
    return has_columns(catalog, "patient", "patientunitstayid")


def read(catalog: Catalog, workspace: Workspace, options: ReadOptions) -> Reading:
    source = _Units(catalog, workspace)
    if options.wants("diagnosis"):
        _diagnoses(source)
    if options.wants("drug"):
        _drugs(source)
    if options.wants("treatment"):
        rows = source.timed("treatment", "treatmentoffset", path=Text("treatmentstring"))
        source.add_events(rows, "treatment", "'eICU/' || path", _last_parts("path"))
    if options.wants("lab"):
        rows = source.timed("lab", "labresultoffset", "labresultrevisedoffset", lab=Text("labname"))
        source.add_events(rows, "lab", "lab", daily=True)
    return source.reading(
        "eICU",
        stays=f"""
            SELECT patient_id, visit_id, min(admitted) AS start, max(discharged) AS "end",
                bool_or(died) AS died, min(anchor) - INTERVAL {_YEARS_APART // 2} YEAR AS earliest
            FROM {source.units} GROUP BY patient_id, visit_id""",
        people=f"SELECT DISTINCT patient_id FROM {source.units}",
        remarks=[
            "eICU has no dates: each hospital stay is on a made-up date, far from the person's "
            "other stays, and a prediction uses its own stay only.",
            "A stay starts at its first admission to intensive care.",
        ],
    )


class _Units(HospitalTables):
    """Knows whose each unit stay is, and when it began."""

    def __init__(self, catalog: Catalog, workspace: Workspace) -> None:
        super().__init__(catalog, workspace)
        rows = self.load(
            "patient",
            {**_UNIT, "patient_id": Id("uniquepid")},
            stay=Key("patienthealthsystemstayid"),
            clock=Text("hospitaladmittime24"),
            arrived=Number("hospitaladmitoffset"),
            gone=Number("hospitaldischargeoffset"),
            status=Text("hospitaldischargestatus"),
        )
        rows = self.account(rows.drop({"no patient id": "patient_id IS NULL OR unit IS NULL"}))
        self.units = self.store(f"""
            SELECT unit, patient_id, coalesce(stay, unit) AS visit_id,
                DATE '2000-01-01' + to_years({_YEARS_APART} * (dense_rank() OVER (
                    PARTITION BY patient_id ORDER BY visit_id)::INTEGER - 1))
                    + to_seconds(coalesce(epoch(try_cast(clock AS TIME)), 0)) AS anchor,
                anchor - {_minutes("coalesce(arrived, 0)")} AS admitted,
                admitted + {_minutes("gone")} AS discharged,
                CASE lower(status) WHEN 'expired' THEN true WHEN 'alive' THEN false END AS died
            FROM (SELECT DISTINCT ON (unit) * FROM {rows} ORDER BY unit, patient_id, stay)""")

    def timed(self, name: str, offset: str, entered: str | None = None, **columns: Column) -> Rows:
        """A table's rows with patient_id, visit_id, time and known_time."""
        rows = self.load(
            name, _UNIT, minute=Number(offset), entered=Number(entered or offset), **columns
        )
        return self.extend(
            rows,
            f"""SELECT r.*, patient_id, visit_id,
                    admitted + {_minutes("coalesce(minute, entered)")} AS time,
                    admitted + {_minutes("greatest(minute, entered)")} AS known_time
                FROM {rows} r LEFT JOIN {self.units} USING (unit)""",
        )

    def add_events(
        self,
        rows: Rows,
        modality: str,
        code: str,
        name: str = "NULL",
        drop: Mapping[str, str] | None = None,
        daily: bool = False,
    ) -> Rows:
        rows = self.extend(rows, f"SELECT *, {code} AS code FROM {rows}")
        unknown = {"unit stay is not in the patient table": "patient_id IS NULL"}
        rows = rows.drop({**unknown, **(drop or {}), "no code": "code IS NULL"})
        (self.add_daily if daily else self.add)(
            rows,
            f"""SELECT patient_id, '{modality}' AS modality, code, ({name})::VARCHAR AS name,
                visit_id, time, known_time FROM {rows}""",
        )
        return rows


def _minutes(number: str) -> str:
    return f"to_minutes(({number})::BIGINT)"


def _last_parts(path: str) -> str:
    return f"array_to_string(string_split({path}, '|')[-2:], ': ')"


def _diagnoses(source: _Units) -> None:
    rows = source.timed(
        "diagnosis", "diagnosisoffset", listed=Text("icd9code"), path=Text("diagnosisstring")
    )
    # The list spells one diagnosis in several codes and both ICD versions, so one is chosen.
    choices = ", ".join(
        spelling.spell_sql(
            f"'{system}'",
            f"nullif(regexp_extract(upper(listed), '(?:^|,)\\s*({form})\\s*(?:,|$)', 1), '')",
        )
        for system, form in _ICD_CHOICES
    )
    codes = source.store(
        f"SELECT listed, coalesce({choices}) AS icd FROM (SELECT DISTINCT listed FROM {rows})"
    )
    rows = source.extend(rows, f"FROM {rows} LEFT JOIN {codes} USING (listed)")
    name = f"CASE WHEN icd IS NULL THEN {_last_parts('path')} END"
    source.add_events(rows, "diagnosis", "coalesce(icd, 'eICU/' || path)", name)

    answers = "answer to a form's question"
    rows = source.timed("admissiondx", "admitdxenteredoffset", path=Text("admitdxpath"))
    source.add_events(
        rows,
        "diagnosis",
        "'eICU/' || path",
        "'admitted for: ' || split_part(path, '|', -1)",
        {answers: "split_part(path, '|', 2) != 'All Diagnosis'"},
    )
    rows = source.timed(
        "pasthistory",
        "pasthistoryoffset",
        "pasthistoryenteredoffset",
        path=Text("pasthistorypath"),
        value=Text("pasthistoryvalue"),
    )
    source.add_events(
        rows,
        "diagnosis",
        "'eICU/' || replace(path, 'notes/Progress Notes/', '')",
        "'history: ' || split_part(path, '/', 6) || coalesce(', ' || value, '')",
        {answers: "contains(path, 'Obtain Options')"},
    )


def _drugs(source: _Units) -> None:
    drug = {"given": Text("drugname"), "hicl": Number("drughiclseqno")}
    cancelled = {"cancelled": "cancelled"}
    tables = [
        ("medication", "drugstartoffset", "drugorderoffset"),
        ("admissiondrug", "drugoffset", "drugenteredoffset"),
        ("infusiondrug", "infusionoffset", None),
    ]
    named = []
    for table, offset, entered in tables:
        rows = source.timed(table, offset, entered, **drug, cancelled=Flag("drugordercancelled"))
        unpacked = f"regexp_replace(lower(given), '{_PACKAGE}', '')"
        plain = f"regexp_replace({unpacked}, '{_DOSE_AND_FORM}', '')"
        drugs = source.store(
            f"SELECT given, coalesce(nullif(trim({plain}), ''), lower(given)) AS drug "
            f"FROM (SELECT DISTINCT given FROM {rows})"
        )
        rows = source.extend(rows, f"FROM {rows} LEFT JOIN {drugs} USING (given)")
        # The HICL number stands for the ingredients, whatever the dose, form or spelling.
        code = "coalesce('HICL/' || nullif(hicl, 0)::BIGINT, drug)"
        rows = source.add_events(rows, "drug", code, drop=cancelled, daily=table == "infusiondrug")
        named.append(f"SELECT code, drug FROM {rows} WHERE drug IS NOT NULL")
    source.add_names(f"""
        SELECT 'drug' AS modality, code, first(drug ORDER BY uses DESC, drug) AS name
        FROM (SELECT *, count(*) AS uses FROM ({" UNION ALL ".join(named)}) GROUP BY ALL)
        GROUP BY code""")
