import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from phenoloom.data.assembly import events_from_table
from tests.builders import events_of, random_frame

ORDER = ["patient_id", "time", "visit_id", "modality", "code"]


def flat(events):
    return events.to_pandas()[ORDER]


@given(seed=st.integers(0, 10_000), patients=st.sampled_from([1, 3, 50]))
def test_rows_in_any_order_come_out_sorted(seed, patients):
    frame = random_frame(seed, patients=patients, days=3)
    rng = np.random.default_rng(seed)
    frame["time"] = frame["time"].dt.floor("D").mask(rng.random(len(frame)) < 0.1)
    frame["visit_id"] = frame["visit_id"].mask(rng.random(len(frame)) < 0.1)
    expected = frame.sort_values(ORDER, na_position="first", ignore_index=True)[ORDER]
    pd.testing.assert_frame_equal(flat(events_from_table(frame)), expected)


@given(seed=st.integers(0, 10_000))
def test_selections_equal_those_of_the_flat_table(seed):
    events = events_from_table(random_frame(seed), patient_ids=["without events"])
    frame, rng = flat(events), np.random.default_rng(seed)

    def assert_rows(selected, keep):
        pd.testing.assert_frame_equal(flat(selected), frame[keep].reset_index(drop=True))

    rows = rng.random(len(events)) < 0.5
    assert_rows(events.where(rows), rows)
    patients = rng.random(events.n_patients) < 0.5
    chosen = frame["patient_id"].isin(events.patient_ids[patients])
    assert_rows(events.take_patients(patients), chosen)
    drugs = events.features[events.features["modality"] == "drug"]
    assert_rows(events.with_features(drugs), frame["modality"] == "drug")
    distinct = frame.groupby(["modality", "code"])["patient_id"].nunique()
    assert events.patients_per_feature().tolist() == distinct.tolist()


def test_a_feature_is_a_modality_and_a_code_with_one_name():
    rows = [("1", "drug", "042", "b"), ("2", "drug", "042", "a"), ("1", "diagnosis", "042", None)]
    features = events_of(rows, ("patient_id", "modality", "code", "name")).features
    assert features.fillna("").to_numpy().tolist() == [
        ["diagnosis", "042", ""],
        ["drug", "042", "a"],
    ]
