"""The readers on the open sample extracts."""

import gzip
import json
from collections import Counter
from functools import cache

import pytest

import phenoloom as ph
from tests.sources.hospital_files import read_raw, rows

read_once = cache(read_raw)


@pytest.mark.parametrize(
    ("name", "patients", "stays", "deaths", "table", "table_rows"),
    [
        ("mimic-iii-demo", 100, 129, 40, "prescriptions", 10_398),
        ("mimic-iv-demo", 100, 275, 15, "labevents", 107_727),
        ("mimic-iv-demo-omop", 100, 248, 14, "drug_exposure", 18_229),
        ("mimic-iv-demo-fhir", 100, 275, 15, "MedicationRequest", 17_552),
        ("mimic-iv-demo-meds", 100, 275, 15, "data", 916_166),
        ("eicu-demo", 1841, 2174, 182, "medication", 75_604),
        ("eunomia-gibleed", 2694, 1037, 0, "condition_occurrence", 65_332),
        ("synthea-bulk-fhir-10", 13, 51, 0, "Procedure", 2056),
    ],
)
def test_each_extract_is_read_whole(shared_data, name, patients, stays, deaths, table, table_rows):
    events = read_once(shared_data / name)
    found = events.n_patients, len(events.stays), events.stays["died"].sum()
    assert found == (patients, stays, deaths)
    assert {one.table: one.read for one in events.provenance.accounts}[table] == table_rows
    assert {"diagnosis", "drug"} <= set(events.modalities)
    if deaths:
        assert ph.cohort(events, outcome="mortality").folds == [0, 1, 2, 3, 4]
    else:
        with pytest.raises(ph.InputError, match="deaths"):
            ph.cohort(events, outcome="mortality")


def test_mimic_iv_has_the_same_diagnoses_as_csv_meds_and_fhir(shared_data):
    def diagnoses(name, *more):
        return rows(
            read_once(shared_data / name), "patient_id", "code", *more, modality="diagnosis"
        )

    def resources(kind):
        with gzip.open(shared_data / f"mimic-iv-demo-fhir/fhir/Mimic{kind}.ndjson.gz") as lines:
            return [json.loads(line) for line in lines]

    subject = {patient["id"]: patient["identifier"][0]["value"] for patient in resources("Patient")}
    emergency = {encounter["id"] for encounter in resources("EncounterED")}
    fhir = diagnoses("mimic-iv-demo-fhir", "visit_id")
    in_hospital = sorted(
        (subject[one], code) for one, code, visit in fhir if visit not in emergency
    )
    assert len(in_hospital) == 4506
    assert diagnoses("mimic-iv-demo") == diagnoses("mimic-iv-demo-meds") == in_hospital


def test_mimic_iv_has_the_same_mortality_cohort_as_csv_and_meds(shared_data):
    cohorts = [
        ph.cohort(read_once(shared_data / name), outcome="mortality")
        for name in ("mimic-iv-demo", "mimic-iv-demo-meds")
    ]
    assert cohorts[0].samples.equals(cohorts[1].samples)
    for modality in ("diagnosis", "procedure"):
        csv, meds = (rows(one.events, "patient_id", "code", modality=modality) for one in cohorts)
        # The MEDS form also has the procedures that were charted in intensive care.
        billed = Counter(row for row in meds if row[1].startswith("ICD"))
        # It names no stays, so the one procedure of the day before an admission is in none.
        assert billed >= Counter(csv)
        assert billed.total() - len(csv) == (modality == "procedure")
