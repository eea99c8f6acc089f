import shutil

import pandas as pd
import pytest

import phenoloom as ph
from tests.sources.hospital_files import account, codes, person, read_raw, rows, write_tables

FOURTH = {
    "hosp__admissions": """
        subject_id,hadm_id,admittime,dischtime,deathtime,hospital_expire_flag
        1,11,2290-01-01 08:00:00,2290-01-05 14:00:00,,0
        2,21,2150-03-01 09:00:00,2150-03-04 00:00:00,2150-03-04 06:30:00,1
        """,
    "hosp__patients": """
        subject_id,anchor_age,dod
        1,91,2290-06-01
        2,50,2150-03-04
        3,40,
        """,
    "hosp__diagnoses_icd": """
        subject_id,hadm_id,icd_code,icd_version
        1,11,V270   ,9
        1,11,V270,10
        1,11,042,9
        1,11,0420,9
        2,21,E9308,9
        2,21,,9
        2,21,4019,
        """,
    "hosp__d_icd_diagnoses": """
        icd_code,icd_version,long_title
        V270,9,A birth
        V270,10,A motorcycle injury
        """,
    "hosp__procedures_icd": """
        subject_id,hadm_id,chartdate,icd_code,icd_version
        1,11,2290-01-01,9604,9
        1,11,2290-01-05,0BH17EZ,10
        """,
    "hosp__prescriptions": """
        subject_id,hadm_id,starttime,drug_type,drug,ndc
        1,11,2290-01-01 10:00:00,MAIN,amLODIPine,0
        1,11,2290-01-02 10:00:00,MAIN,Amlodipine,00069153041
        1,11,2290-01-01 10:00:00,BASE,D5W,00338001702
        1,11,,MAIN,None,
        2,21,2150-03-01 10:00:00,MAIN,,0
        """,
    "hosp__labevents": """
        subject_id,hadm_id,itemid,charttime,storetime,flag
        1,11,50912,2290-01-01 18:00:00,2290-01-01 19:00:00,abnormal
        1,11,50912,2290-01-01 09:00:00,2290-01-01 11:00:00,abnormal
        1,11,50912,2290-01-02 09:00:00,2290-01-02 11:00:00,
        1,,50912,2290-02-02 09:00:00,,abnormal
        """,
    "hosp__d_labitems": "itemid,label,fluid\n50912,Creatinine,Blood\n",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_tables(tmp_path_factory.mktemp("mimic"), **FOURTH)


@pytest.fixture(scope="module")
def events(folder):
    return read_raw(folder)


def test_icd_codes_keep_their_version_and_zeros_and_get_their_dots(events):
    assert events.provenance.formats == ("MIMIC-IV",)
    assert codes(events, "diagnosis") == [
        *("ICD10CM/V27.0", "ICD9CM/042", "ICD9CM/042.0", "ICD9CM/E930.8", "ICD9CM/V27.0")
    ]
    assert codes(events, "procedure") == ["ICD10PCS/0BH17EZ", "ICD9Proc/96.04"]
    names = dict(rows(events, "code", "name"))
    assert (names["ICD9CM/V27.0"], names["ICD10CM/V27.0"]) == ("A birth", "A motorcycle injury")
    assert account(events, "diagnoses_icd") == (5, {"no code": 1, "no ICD version": 1})


def test_billing_codes_are_known_at_discharge_even_past_2262(events):
    assert set(rows(events, "visit_id", "time", "known_time", modality="diagnosis")) == {
        ("11", "2290-01-05 14:00:00", "2290-01-05 14:00:00"),
        ("21", "2150-03-04 23:59:59.999999", "2150-03-04 23:59:59.999999"),
    }
    assert rows(events, "time", "known_time", modality="procedure") == [
        ("2290-01-01 00:00:00", "2290-01-05 14:00:00"),
        ("2290-01-05 00:00:00", "2290-01-05 14:00:00"),
    ]
    assert events.provenance.discharge_modalities == ("diagnosis", "procedure")


def test_prescriptions_lose_carriers_and_undated_ones_wait_for_discharge(events):
    assert rows(events, "code", "known_time", modality="drug") == [
        ("amlodipine", "2290-01-01 10:00:00"),
        ("amlodipine", "2290-01-02 10:00:00"),
        ("none", "2290-01-05 14:00:00"),
    ]
    assert account(events, "prescriptions") == (3, {"carrier fluid": 1, "no code": 1})


def test_ndc_zero_is_no_code_when_drugs_go_by_ndc(folder, tmp_path):
    products = tmp_path / "product.txt"
    products.write_text(
        "PRODUCTID\tPRODUCTNDC\tPROPRIETARYNAME\tSUBSTANCENAME\n1\t0069-1530\tBrand\tMADEUPINE\n"
    )
    drugs = codes(ph.read(folder, rollup=f"drug={products}", threads=1), "drug")
    assert [code.lower().split("/")[-1] for code in drugs].count("madeupine") == 1
    assert "amlodipine" in drugs


def test_labs_are_each_days_first_abnormal_result(events):
    assert rows(events, "name", "time", "known_time", modality="lab") == [
        ("Creatinine (blood), abnormal", "2290-01-01 09:00:00", "2290-01-01 11:00:00"),
        ("Creatinine (blood), abnormal", "2290-02-02 09:00:00", "2290-02-02 09:00:00"),
    ]
    dropped = {"normal result": 1, "same code earlier that day": 1}
    assert account(events, "labevents") == (2, dropped)


def test_deathtime_comes_before_dod_and_follow_up_ends_a_year_after_discharge(events):
    assert person(events, "2", "death_time") == "2150-03-04 06:30:00"
    assert person(events, "1", "death_time") == "2290-06-01 23:59:59.999999"
    assert person(events, "1", "observed_until") == "2291-01-05 14:00:00"
    assert events.stays["died"].tolist() == [False, True]
    assert events.patient_ids.tolist() == ["1", "2", "3"]


@pytest.mark.parametrize("form", ["zip", "gzip", "parquet"])
def test_zips_gzip_and_parquet_give_the_same_events(form, folder, events, tmp_path):
    source = shutil.make_archive(tmp_path / "mimic", "zip", folder) if form == "zip" else tmp_path
    for path in folder.rglob("*.csv") if form != "zip" else ():
        table = pd.read_csv(path, dtype=str, keep_default_na=False)
        if form == "gzip":
            table.to_csv(tmp_path / f"{path.name}.gz", index=False)
        else:
            table.to_parquet(tmp_path / f"{path.stem}.parquet")
    pd.testing.assert_frame_equal(read_raw(source).to_pandas(), events.to_pandas())


def test_mimic_iii_has_upper_case_names_and_dates_without_times(tmp_path):
    write_tables(
        tmp_path,
        ADMISSIONS="""
            "ROW_ID","SUBJECT_ID","HADM_ID","ADMITTIME","DISCHTIME","DEATHTIME"
            1,7,70,2101-10-20 19:08:00,2101-10-31 13:58:00,
            """,
        PATIENTS="ROW_ID,SUBJECT_ID,DOB,DOD\n1,7,1801-10-20 00:00:00,\n",
        DIAGNOSES_ICD='ROW_ID,SUBJECT_ID,HADM_ID,ICD9_CODE\n1,7,70,"25010"\n2,7,70,"2501"\n',
        PRESCRIPTIONS="ROW_ID,SUBJECT_ID,HADM_ID,STARTDATE,DRUG\n"
        "1,7,70,2101-10-21 00:00:00,Senna\n",
    )
    events = read_raw(tmp_path)
    assert events.provenance.formats == ("MIMIC-III",)
    assert rows(events, "code", "known_time") == [
        ("ICD9CM/250.1", "2101-10-31 13:58:00"),
        ("ICD9CM/250.10", "2101-10-31 13:58:00"),
        ("senna", "2101-10-21 23:59:59.999999"),
    ]
    assert events.stays["died"].tolist() == [False]


def test_billing_codes_without_their_stay_are_never_known(tmp_path):
    kept = {name: FOURTH[name] for name in ("hosp__diagnoses_icd", "hosp__procedures_icd")}
    events = read_raw(write_tables(tmp_path, **kept))
    times = pd.DataFrame({"patient_id": ["1"], "prediction_time": ["2400-01-01"]})
    assert len(events) == 7
    assert len(ph.cohort(events, prediction_times=times).events) == 0


@pytest.mark.parametrize(
    ("table", "text", "message"),
    [
        ("hosp__diagnoses_icd", "subject_id,hadm_id,icd_code\n1,11,V270\n", "icd_version"),
        (
            "hosp__admissions",
            "subject_id,hadm_id,admittime,dischtime\n1,11,2290-01-01 08:00:00,soon\n",
            "admissions.csv, row 2.*soon",
        ),
    ],
)
def test_a_guess_is_refused(table, text, message, tmp_path):
    with pytest.raises(ph.InputError, match=message):
        read_raw(write_tables(tmp_path, **(FOURTH | {table: text})))


def test_ids_that_pandas_saved_with_a_point_still_join(tmp_path):
    write_tables(
        tmp_path,
        admissions="subject_id,hadm_id,admittime,dischtime\n7,70,2150-01-01,2150-01-09 12:00:00\n",
        diagnoses_icd="subject_id,hadm_id,icd_code,icd_version\n7.0,70.0,250.0,9.0\n",
    )
    found = rows(read_raw(tmp_path), "patient_id", "visit_id", "code", "time")
    assert found == [("7", "70", "ICD9CM/250.0", "2150-01-09 12:00:00")]
