import pandas as pd
import pytest

import phenoloom as ph
from tests.sources.hospital_files import account, codes, read_raw, rows, write_tables


@pytest.fixture(scope="module")
def events(tmp_path_factory):
    folder = write_tables(
        tmp_path_factory.mktemp("eicu"),
        patient="""
            patientunitstayid,patienthealthsystemstayid,age,hospitaladmittime24,hospitaladmitoffset,hospitaldischargeoffset,hospitaldischargestatus,uniquepid
            1,10,> 89,08:00:00,-60,6000,Alive,002-1
            2,10,> 89,08:00:00,-3060,3000,Alive,002-1
            3,20,> 89,00:00:00,0,5000,Expired,002-1
            4,30,45,12:00:00,-5,2000,,002-2
            """,
        diagnosis="""
            patientunitstayid,diagnosisoffset,diagnosisstring,icd9code
            1,30,renal|failure,"584.9, E930.8, N17.9"
            2,30,toxicology|overdose,"E980.2, 965.00, T40.60"
            3,0,renal|sodium,E87.1
            3,10,infection|HIV,"V08, Z21"
            3,20,endocrine|glucose metabolism|diabetes,
            99,5,renal|failure,584.9
            """,
        medication="""
            patientunitstayid,drugorderoffset,drugstartoffset,drugordercancelled,drugname,drughiclseqno
            1,20,-30,No,5 ML VIAL : DILTIAZEM HCL 25 MG/5ML IV SOLN,182
            1,20,40,No,,182
            1,20,40,Yes,WARFARIN 5 MG PO TABS,2812
            4,20,40,No,ASPIRIN 325 MG PO TABS,
            4,20,40,No,,
            """,
        treatment="patientunitstayid,treatmentoffset,treatmentstring\n4,9,pulmonary|ventilation|PEEP\n",
    )
    return read_raw(folder)


def test_the_patient_is_the_person_and_the_visit_is_the_hospital_stay(events):
    assert set(rows(events, "patient_id", "visit_id")) == {
        *(("002-1", "10"), ("002-1", "20"), ("002-2", "30"))
    }
    assert events.stays["died"].tolist() == [False, True, pd.NA]


def test_a_list_of_codes_is_one_diagnosis(events):
    assert codes(events, "diagnosis") == [
        "ICD10CM/E87.1",
        "ICD9CM/584.9",
        "ICD9CM/965.00",
        "ICD9CM/V08",
        "eICU/endocrine|glucose metabolism|diabetes",
    ]
    assert account(events, "diagnosis") == (5, {"unit stay is not in the patient table": 1})


def test_offsets_count_from_each_units_own_admission(events):
    times = {code: pd.Timestamp(time) for code, time in rows(events, "code", "time")}
    assert times["ICD9CM/965.00"] - times["ICD9CM/584.9"] == pd.Timedelta(minutes=3000)
    assert times["ICD10CM/E87.1"] - times["ICD9CM/584.9"] > pd.Timedelta(days=3650)


def test_drugs_go_by_hicl_and_are_known_once_ordered(events):
    assert rows(events, "code", "name", "known_time", modality="drug") == [
        ("HICL/182", "diltiazem hcl", "2000-01-01 09:20:00"),
        ("HICL/182", "diltiazem hcl", "2000-01-01 09:40:00"),
        ("aspirin", "aspirin", "2000-01-01 12:45:00"),
    ]
    assert account(events, "medication") == (3, {"cancelled": 1, "no code": 1})


def test_a_prediction_never_uses_another_hospital_stay(events):
    cohort = ph.cohort(events, predict_at=24)
    assert cohort.samples["patient_id"].tolist() == ["002-1", "002-1", "002-2"]
    visits = cohort.events.to_pandas().groupby("patient_id")["visit_id"].unique()
    assert [list(own) for own in visits] == [["10"], ["20"], ["30"]]


@pytest.mark.parametrize("outcome", ["readmission-30d", "mortality-30d"])
def test_outcomes_after_discharge_are_refused(events, outcome):
    with pytest.raises(ph.InputError, match="how far apart"):
        ph.cohort(events, outcome=outcome)
