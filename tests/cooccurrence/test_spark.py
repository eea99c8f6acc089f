import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import phenoloom as ph
from phenoloom.cooccurrence import spark as spark_engine
from tests.builders import assert_same_counts, random_frame


@given(
    lengths=st.lists(st.integers(1, 9), min_size=1, max_size=12),
    batch=st.integers(1, 7),
    rows=st.integers(1, 12),
)
def test_no_patient_is_cut_between_tables(lengths, batch, rows):
    ids = np.repeat([f"p{i:02d}" for i in range(len(lengths))], lengths)
    batches = pa.table({"patient_id": ids}).to_batches(batch)
    tables = [t["patient_id"].to_pylist() for t in spark_engine.whole_patients(batches, rows)]
    assert [patient for table in tables for patient in table] == ids.tolist()
    assert sum(len(set(table)) for table in tables) == len(lengths)


@pytest.fixture(scope="module")
def spark():
    sql = pytest.importorskip("pyspark.sql", reason="needs the spark extra and Java")
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.sql.execution.arrow.maxRecordsPerBatch": 7,
        "spark.sql.shuffle.partitions": 3,
        "spark.sql.adaptive.enabled": False,
        "spark.sql.session.timeZone": "Asia/Tokyo",
        "spark.ui.enabled": False,
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setattr(spark_engine, "BATCH_ROWS", 40)
        session = sql.SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
        yield session
        session.stop()


@pytest.mark.parametrize("window", [None, "visit", "patient"])
def test_spark_equals_one_machine(spark, window):
    frame = random_frame(0, codes=40, rows=500).rename(columns={"patient_id": "Subject_ID"})
    frame.loc[::9, "Subject_ID"] += " "
    frame.loc[::31, "code"] = ""
    frame.loc[::17, "time"] = pd.NaT
    options = {"window": window, "min_patients": 4}
    found = ph.count(spark.createDataFrame(frame), **options)
    assert len(found.excluded)
    assert_same_counts(found, ph.count(frame, **options))


def test_roll_ups_are_chosen_once_for_all_partitions(spark):
    frame = random_frame(1, rows=200).assign(modality="diagnosis", code="ICD9CM/401.9")
    frame.loc[::2, "code"] = "ICD9CM/250.00"
    frame.loc[0, "code"] = "ICD10CM/I10"
    expected = ph.count(frame)
    assert expected.rollups
    assert_same_counts(ph.count(spark.createDataFrame(frame)), expected)


@pytest.mark.parametrize("name", ["events.parquet", "events.csv"])
def test_the_command_counts_a_file_on_spark(spark, cli, tmp_path, name):
    frame = random_frame(2)
    getattr(frame, f"to_{name.split('.')[1]}")(tmp_path / name, index=False)
    assert cli("count", tmp_path / name, "--engine", "spark", "--out", tmp_path / "out").code == 0
    assert_same_counts(ph.load(tmp_path / "out"), ph.count(frame))


def test_a_fault_on_a_worker_is_a_plain_message(spark):
    frame = random_frame(3).astype("str")
    frame.loc[300, "time"] = "yesterday"
    with pytest.raises(ph.InputError, match="yesterday") as fault:
        ph.count(spark.createDataFrame(frame))
    assert "Traceback" not in str(fault.value)
    with pytest.raises(ph.InputError, match="code"):
        ph.count(spark.createDataFrame(frame.drop(columns="code")))
