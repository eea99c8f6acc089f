import sqlite3

import pandas as pd
import pytest

import phenoloom as ph
from tests.sources.hospital_files import account, codes, person, read_raw, rows, write_tables

BIG = "-9007199254740993"  # Not a float.
TABLES = {
    "PERSON": f"PERSON_ID\n{BIG}\n2\n3\n",
    "death": "person_id,death_date,death_datetime\n2,2020-03-09,\n",
    "observation_period": f"person_id,observation_period_end_date\n"
    f"{BIG},2021-01-01\n77,2021-01-01\n",
    "visit_occurrence": f"""
        visit_occurrence_id,person_id,visit_concept_id,visit_start_date,visit_start_datetime,visit_end_date,visit_end_datetime
        1,{BIG},9201,2020-01-01,2020-01-01 08:00:00,2020-01-06,2020-01-06 12:00:00
        2,2,9201,2020-03-01,,2020-03-09,
        3,2,9202,2020-02-01,,2020-02-04,
        """,
    "condition_occurrence": f"""
        person_id,condition_concept_id,condition_start_date,condition_start_datetime,visit_occurrence_id,condition_source_value
        {BIG},100,2020-01-01,2020-01-01 08:00:00,1,
        2,100,2020-03-02,,,
        2,555,2019-05-05,,,4019
        2,0,2020-03-02,,2,junk
        """,
    "drug_exposure": f"""
        person_id,drug_concept_id,drug_exposure_start_date,drug_exposure_start_datetime,visit_occurrence_id,drug_type_concept_id
        {BIG},200,2020-01-01,2020-01-01 09:00:00,1,32838
        2,201,2020-03-02,,2,32810
        """,
    "procedure_occurrence": """
        person_id,procedure_concept_id,procedure_date,visit_occurrence_id,procedure_type_concept_id
        2,300,2020-03-02,2,32833
        2,300,2020-03-03,2,32821
        """,
    "device_exposure": "person_id,device_concept_id,device_exposure_start_date\n3,700,2018-01-01\n",
    "observation": "person_id,observation_concept_id,observation_date\n3,100,2018-01-01\n",
    "measurement": """
        person_id,measurement_concept_id,measurement_date,value_as_number,range_low,range_high
        3,400,2018-01-01,9,1,5
        3,400,2018-01-01,8,1,5
        3,400,2018-01-02,3,1,5
        3,400,2018-01-03,3,,
        """,
    "note": 'note_id,person_id,note_date,note_text\n5,3,2018-01-04,"No fever.\nCough."\n',
    "note_nlp": """
        note_id,note_nlp_concept_id,nlp_date,term_exists
        5,100,2024-01-01,Y
        5,100,2024-01-01,T
        5,100,2024-01-01,1
        5,100,2024-01-01,
        5,100,2024-01-01,N
        5,100,2024-01-01,F
        5,100,2024-01-01,0
        6,100,2024-01-01,Y
        """,
    "concept_ancestor": """
        ancestor_concept_id,descendant_concept_id
        201.0,200
        202.0,200
        203.0,200
        """,
}
CONCEPTS = [
    ("concept_id", "concept_name", "vocabulary_id", "concept_class_id", "concept_code"),
    ("100", '"Walking" pneumonia', "SNOMED", "Clinical Finding", "0123"),
    ("200", 'Alpha and beta, 2" patch', "RxNorm", "Clinical Drug", "20"),
    ("201", "alpha", "RxNorm", "Ingredient", "21"),
    ("202", "beta", "RxNorm", "Ingredient", "22"),
    ("203", "A class of drugs", "ATC", "ATC 4th", "N02B"),
    ("300", '"Unclosed quote', "SNOMED", "Procedure", "30"),
    ("400", "Lactate", "LOINC", "Lab Test", "2524-7"),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    athena = "".join("\t".join(row) + "\n" for row in CONCEPTS)
    return write_tables(tmp_path_factory.mktemp("omop"), **TABLES, CONCEPT=athena)


@pytest.fixture(scope="module")
def events(folder):
    return read_raw(folder)


def test_every_domain_is_read_and_concept_zero_is_no_feature(events):
    assert sorted(set(rows(events, "modality", "code"))) == [
        ("diagnosis", "OMOP/555"),
        ("diagnosis", "SNOMED/0123"),
        ("drug", "RxNorm/20"),
        ("drug", "RxNorm/21"),
        ("lab", "LOINC/2524-7"),
        ("lab", "LOINC/2524-7/abnormal"),
        ("note", "SNOMED/0123"),
        ("procedure", "OMOP/700"),
        ("procedure", "SNOMED/30"),
    ]
    assert account(events, "condition_occurrence") == (3, {"unmapped (concept 0)": 1})
    dropped = {"normal result": 1, "same code earlier that day": 1}
    assert account(events, "measurement") == (2, dropped)
    assert events.patient_ids.tolist() == [BIG, "2", "3"]


def test_athena_names_keep_their_stray_quotes(events):
    names = dict(rows(events, "code", "name"))
    assert names["SNOMED/0123"] == '"Walking" pneumonia'
    assert names["SNOMED/30"] == '"Unclosed quote'
    assert names["RxNorm/20"] == 'Alpha and beta, 2" patch'
    assert "hypertension" in names["OMOP/555"]


def test_what_may_be_billed_is_known_when_the_stay_ends(events):
    known = {(code, time[:10]): at for code, time, at in rows(events, "code", "time", "known_time")}
    second_stay_end = "2020-03-09 23:59:59.999999"
    assert known["SNOMED/0123", "2020-01-01"] == "2020-01-06 12:00:00"
    assert known["SNOMED/0123", "2020-03-02"] == second_stay_end  # It names no visit.
    assert known["OMOP/555", "2019-05-05"] == "2019-05-05 23:59:59.999999"
    assert known["RxNorm/20", "2020-01-01"] == "2020-01-01 09:00:00"
    assert known["RxNorm/21", "2020-03-02"] == second_stay_end  # A claim.
    assert known["SNOMED/30", "2020-03-02"] == "2020-03-02 23:59:59.999999"  # An order.
    assert known["SNOMED/30", "2020-03-03"] == second_stay_end


def test_a_combination_gives_each_ingredient_from_one_source_row(folder):
    events = ph.read(folder, threads=1)
    drugs = rows(events, "patient_id", "name", "source_row", modality="drug")
    assert [row[:2] for row in drugs] == [(BIG, "alpha"), (BIG, "beta"), ("2", "alpha")]
    assert drugs[0][2] == drugs[1][2] != ""


def test_note_concepts_take_person_and_date_from_the_note(events):
    assert rows(events, "patient_id", "time", modality="note") == [("3", "2018-01-04 00:00:00")] * 4
    assert account(events, "note_nlp") == (4, {"its note is missing": 1, "negated": 3})


def test_stays_are_inpatient_visits_and_end_in_death_by_the_death_table(events):
    assert events.stays[["visit_id", "died"]].values.tolist() == [["1", False], ["2", True]]
    assert person(events, "2", "death_time") == "2020-03-09 23:59:59.999999"
    assert person(events, BIG, "observed_until") == "2021-01-01 23:59:59.999999"


def test_one_table_without_a_vocabulary_is_enough(tmp_path):
    events = read_raw(write_tables(tmp_path, drug_exposure=TABLES["drug_exposure"]))
    assert codes(events) == ["OMOP/200", "OMOP/201"]


def test_a_database_and_its_ordinary_csv_export_give_the_same_events(folder, events, tmp_path):
    write_tables(tmp_path / "export", **TABLES)
    concept = pd.DataFrame(CONCEPTS[1:], columns=CONCEPTS[0])
    concept.to_csv(tmp_path / "export" / "concept.csv", index=False)
    with sqlite3.connect(tmp_path / "cdm.db") as database:
        for path in (tmp_path / "export").iterdir():
            table = pd.read_csv(path, dtype={"concept_code": str}, dtype_backend="numpy_nullable")
            table.to_sql(path.stem, database, index=False)
    for source in (tmp_path / "export", f"sqlite:///{tmp_path / 'cdm.db'}"):
        found = read_raw(source)
        pd.testing.assert_frame_equal(found.to_pandas(), events.to_pandas())
        pd.testing.assert_frame_equal(found.stays, events.stays)
