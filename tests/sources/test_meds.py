import json

import meds
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import phenoloom as ph
from phenoloom.sources.meds_codes import meaning
from phenoloom.sources.meds_writing import write_meds
from tests.builders import events_of
from tests.sources.hospital_files import account, codes, person, read_raw, rows

BIG = 2**62 + 1


def write_parquet(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)


def write_shard(path, events, id_column="subject_id"):
    subjects, times, names = zip(*events, strict=True)
    write_parquet(
        path,
        **{id_column: pa.array(subjects, pa.int64())},
        time=pa.array(np.array(times, "datetime64[us]"), from_pandas=True),
        code=names,
        numeric_value=pa.nulls(len(names), pa.float32()),
    )


@pytest.fixture(scope="module")
def events(tmp_path_factory):
    folder = tmp_path_factory.mktemp("meds")
    write_shard(
        folder / "data" / "train" / "0.parquet",
        [
            (BIG, None, "GENDER//F"),
            (BIG, None, "GENOTYPE//APOE4"),
            (BIG, None, "ICD9CM/042"),
            (BIG, "1950-01-01", "MEDS_BIRTH//estimated"),
            (BIG, "2300-01-01T08:00", "HOSPITAL_ADMISSION//URGENT"),
            (BIG, "2300-01-01T09:00", "MEDICATION//START//Heparin"),
            (BIG, "2300-01-01T10:00", "MEDICATION//Senna//Not Given"),
            (BIG, "2300-01-01", "PROCEDURE//ICD//9//9604"),
            (BIG, "2300-01-04T12:00", "DIAGNOSIS//ICD//9//4019"),
            (BIG, "2300-01-04T12:00", "HOSPITAL_DISCHARGE//DIED"),
        ],
    )
    write_shard(
        folder / "data" / "held_out" / "0.parquet",
        [
            (BIG, "2300-01-04T11:00", "MEDS_DEATH//hospital"),
            (2, "2020-01-01T10:00", "ICD9CM/4019"),
            (2, "2020-01-01T10:00", "LAB//1//mg"),
            (2, "2020-01-01T11:00", "LAB//1//mg"),
            (2, "2020-01-01T11:00", "Local/77"),
        ],
    )
    write_parquet(
        folder / "metadata" / "codes.parquet",
        code=["LAB//1//mg", "Local/77"],
        description=["Lactate", "A local drug"],
        parent_codes=[None, ["RxNorm/1191"]],
    )
    write_parquet(
        folder / "metadata" / "subject_splits.parquet",
        subject_id=[BIG, 2, 404],
        split=["train", "held_out", "tuning"],
    )
    return read_raw(folder)


def test_both_spellings_of_a_code_agree_and_outcome_codes_are_no_features(events):
    assert sorted(set(rows(events, "modality", "code"))) == [
        ("diagnosis", "ICD9CM/042"),
        ("diagnosis", "ICD9CM/401.9"),
        ("drug", "Local/77"),
        ("drug", "heparin"),
        ("genotype", "GENOTYPE//APOE4"),
        ("lab", "LAB//1//mg"),
        ("procedure", "ICD9Proc/96.04"),
    ]
    assert dict(rows(events, "code", "name"))["LAB//1//mg"] == "Lactate"
    kept, dropped = account(events, "data")
    assert (kept, kept + sum(dropped.values())) == (8, 15)


def test_stays_deaths_and_splits_are_found_across_shards(events):
    assert events.stays["died"].tolist() == [True]
    assert person(events, str(BIG), "death_time") == "2300-01-04 11:00:00"
    assert events.people.set_index("patient_id")["split"].to_dict() == {
        "2": "held_out",
        str(BIG): "train",
    }
    assert account(events, "subject_splits") == (2, {"subject is not in the data": 1})


def test_static_codes_are_always_known_but_billing_codes_wait(events):
    assert codes(ph.cohort(events, predict_at=24).events) == ["GENOTYPE//APOE4", "heparin"]


def test_meds_labels_have_inclusive_times_and_several_rows_a_subject(events, tmp_path):
    write_parquet(
        tmp_path / "labels.parquet",
        subject_id=[2, 2],
        prediction_time=np.array(["2020-01-01T10:00", "2020-01-01T11:00"], "datetime64[us]"),
        boolean_value=[False, True],
    )
    cohort = ph.cohort(events.take_patients(np.array([0])), labels_of(tmp_path))
    assert np.diff(cohort.events.offsets).tolist() == [2, 3]


def labels_of(folder):
    labels = ph.read_labels(folder / "labels.parquet")
    assert labels.table["outcome"].tolist() == [0, 1]
    return labels


def test_the_old_id_column_and_a_lone_file_are_read(tmp_path):
    write_shard(tmp_path / "old.parquet", [(1, "2020-01-01", "ICD10CM/I10")], "patient_id")
    events = read_raw(tmp_path / "old.parquet")
    assert (events.provenance.formats, codes(events, "diagnosis")) == (("MEDS",), ["ICD10CM/I10"])


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("DIAGNOSIS//ICD//10//V270", ("diagnosis", "ICD10CM/V27.0")),
        ("DIAGNOSIS//ICD9CM//V270", ("diagnosis", "ICD9CM/V27.0")),
        ("PROCEDURE//ICD//10//0BH17EZ", ("procedure", "ICD10PCS/0BH17EZ")),
        ("MEDICATION//amLODIPine//Administered", ("drug", "amlodipine")),
        ("MEDICATION//STOP//Heparin", (None, None)),
        ("LOINC/2524-7", ("lab", "LOINC/2524-7")),
        ("SNOMED/38341003", ("diagnosis", "SNOMED/38341003")),
        ("anything", ("other", "anything")),
    ],
)
def test_conventional_codes(code, expected):
    assert meaning(code, None, [], measured=False)[:2] == expected


@pytest.fixture
def own():
    time = pd.Timestamp
    return events_of(
        [
            (
                "007",
                "diagnosis",
                "ICD9CM/401.9",
                "Pressure",
                "2020-01-01",
                "2020-01-05T10:00",
                "v",
                2,
            ),
            ("007", "drug", "ICD9CM/401.9", "Pill", "2020-01-02T09:00", None, "v", 1),
            ("7", "Odd kind", "MEDS_DEATH", None, None, None, None, 1),
            ("a b", "lab", "x//y", None, "2300-01-01T01:00", None, None, 1),
        ],
        ("patient_id", "modality", "code", "name", "time", "known_time", "visit_id", "count"),
        patient_ids=["nothing"],
        stays=pd.DataFrame(
            [("007", "v", time("2020-01-01 08:00"), time("2020-01-05 10:00"), True)],
            columns=["patient_id", "visit_id", "start", "end", "died"],
        ),
        people=pd.DataFrame(
            {"patient_id": ["007"], "death_time": [time("2020-01-05 10:00")], "split": ["train"]}
        ),
    )


def test_written_data_sets_pass_the_standards_own_schemas(own, tmp_path):
    write_meds([own.take_patients(np.array([0, 1])), own.take_patients(np.array([2, 3]))], tmp_path)
    shards = [pq.read_table(path) for path in sorted((tmp_path / "data").iterdir())]
    for shard in shards:
        meds.DataSchema.validate(shard)
        frame = shard.to_pandas()
        in_order = frame.sort_values(["subject_id", "time"], na_position="first", kind="stable")
        assert in_order.index.is_monotonic_increasing
    described = pq.read_table(tmp_path / meds.code_metadata_filepath)
    meds.CodeMetadataSchema.validate(described)
    meds.SubjectSplitSchema.validate(pq.read_table(tmp_path / meds.subject_splits_filepath))
    meds.DatasetMetadataSchema.validate(
        json.loads((tmp_path / meds.dataset_metadata_filepath).read_text())
    )
    data = pa.concat_tables(shards).to_pandas().set_index("code")
    assert sorted(data.index) == sorted(described["code"].to_pylist())
    assert data["subject_id"].nunique() == 3
    assert data.loc["Odd kind_//MEDS_DEATH", "subject_id"] == 7
    assert data.loc["ICD9CM/401.9", "time"] == pd.Timestamp("2020-01-05 10:00")
    assert {"MEDS_DEATH", "HOSPITAL_DISCHARGE//DIED"} < set(data.index)


def test_writing_and_reading_back_loses_nothing(own, tmp_path):
    for _ in range(2):  # The second write replaces the first.
        write_meds([own], tmp_path / "meds")
    back = read_raw(tmp_path / "meds")
    pd.testing.assert_frame_equal(back.to_pandas(), own.to_pandas(), check_like=True)
    assert back.patient_ids.equals(own.patient_ids)
    assert back.stays[own.stays.columns].values.tolist() == own.stays.values.tolist()
    assert person(back, "007", "death_time") == "2020-01-05 10:00:00"
