from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phenoloom.data.assembly import events_from_table
from phenoloom.phenotypes import grouping
from phenoloom.phenotypes.grouping import build_tensor, resolve_pairing
from phenoloom.runtime.errors import InputError, TooLargeError
from tests.builders import events_of, random_frame

MODES = ("diagnosis", "drug", "treatment")
COLUMNS = ("patient_id", "modality", "code", "time", "visit_id")


def enumerated(frame, events, modes, window):
    """The tensor and the number of unpaired events, from every tuple of events in turn."""
    codes = [events.features.query("modality == @mode")["code"].tolist() for mode in modes]
    dense = np.zeros((events.n_patients, *map(len, codes)))
    frame = frame.assign(day=frame["time"].dt.floor("D"))
    frame = frame.assign(token=np.where(frame["day"].isna(), frame.index, -1))
    key = ["patient_id", "modality", "code", "day", "token"] + ["visit_id"] * (window == "visit")
    tokens = frame.assign(rows=1).groupby(key, dropna=False, as_index=False)["rows"].sum()
    paired = set()
    for patient, record in tokens.groupby("patient_id"):
        by_mode = [list(record[record["modality"] == mode].itertuples()) for mode in modes]
        for chosen in product(*by_mode):
            if window == "visit":
                meet = len({token.visit_id for token in chosen}) == 1
            else:
                meet = (
                    window == "patient"
                    or any(pd.isna(token.day) for token in chosen)
                    or all(abs(token.day - chosen[0].day).days <= window for token in chosen)
                )
            if meet:
                cell = [mode.index(token.code) for mode, token in zip(codes, chosen, strict=True)]
                dense[events.patient_ids.get_loc(patient), *cell] += 1
                paired |= {token.Index for token in chosen}
    return dense, tokens[tokens["modality"].isin(modes)].drop(list(paired))["rows"].sum()


@given(
    st.integers(0, 10**6),
    st.sampled_from([MODES[:1], MODES[:2], MODES[1::-1], MODES]),
    st.sampled_from([0, 3, "visit", "patient"]),
    st.sampled_from([0, 0.15]),
)
def test_cells_count_the_tuples_of_events_that_meet(seed, modes, window, undated):
    frame = random_frame(seed, patients=8, codes=3, rows=70, days=12, modalities=MODES)
    frame.loc[np.random.default_rng(seed + 1).random(len(frame)) < undated, "time"] = pd.NaT
    events = events_from_table(frame)
    tensor = build_tensor(events, modes, window=window)
    dense, unpaired = enumerated(frame, events, modes, window)
    np.testing.assert_array_equal(tensor.to_coo().toarray(), dense)
    assert tensor.unpaired == unpaired


def pairs_of(rows, **options):
    events = events_of(rows, COLUMNS)
    tensor = build_tensor(events, MODES[:2], **options)
    a, b = ([*events.features.query("modality == @m")["code"], "*"] for m in MODES[:2])
    cells = tensor.to_coo()
    found = {a[j] + b[k]: n for _, j, k, n in zip(*cells.coords, cells.data, strict=True)}
    return found, tensor.unpaired


def test_events_without_a_visit_id_are_placed_or_counted():
    rows = [
        ("p", "diagnosis", "A", "2020-01-01", "long"),
        ("p", "drug", "a", "2020-01-09", "long"),
        ("p", "diagnosis", "B", "2020-01-03", "short"),
        ("p", "drug", "b", "2020-01-05", None),  # During the long visit, after the short one.
        ("p", "diagnosis", "C", "2020-03-01", None),  # These two share a day.
        ("p", "drug", "c", "2020-03-01", None),
        ("p", "drug", "d", "2020-06-01", None),  # Meets nothing.
        ("p", "drug", "e", None, None),  # Meets the whole record.
        ("q", "drug", "f", "2020-01-05", None),  # Another patient's visit does not hold it.
    ]
    assert pairs_of(rows) == (dict.fromkeys(["Aa", "Ab", "Cc", "Ae", "Be", "Ce"], 1), 2)


def test_a_constant_code_gives_a_slice_to_a_patient_with_one_modality():
    rows = [("p", "diagnosis", "A", None, "v")]
    assert pairs_of(rows, constant=0.5) == ({"A*": 0.5, "**": 0.25}, 0)


def test_an_undated_row_counts_with_its_count_up_to_the_cap():
    rows = [("p", "diagnosis", "A", 3), ("p", "drug", "a", 2), ("p", "drug", "b", 1)]
    events = events_of(rows, ("patient_id", "modality", "code", "count"))
    assert build_tensor(events, MODES[:2]).to_coo().toarray().tolist() == [[[6, 3]]]
    assert build_tensor(events, MODES[:2], cap=4).to_coo().toarray().tolist() == [[[4, 3]]]
    with pytest.raises(InputError, match="--cap"):
        build_tensor(events, MODES[:2], cap=0)


@pytest.mark.parametrize("window", [5, "visit", "patient"])
def test_batches_leave_no_trace(monkeypatch, window):
    events = events_from_table(random_frame(0))
    whole = build_tensor(events, MODES[:2], window=window, cap=2)
    monkeypatch.setattr(grouping, "_EVENTS_A_BATCH", 50)
    batched = build_tensor(events, MODES[:2], window=window, cap=2)
    np.testing.assert_array_equal(batched.to_coo().toarray(), whole.to_coo().toarray())
    assert batched.unpaired == whole.unpaired


def test_the_default_is_visits_then_days_then_the_record():
    frame = random_frame(0)
    frames = frame, frame.drop(columns="visit_id"), frame.drop(columns=["visit_id", "time"])
    found = [resolve_pairing(None, events_from_table(each), MODES[:2]) for each in frames]
    assert found == ["visit", 30, "patient"]
    with pytest.raises(InputError, match="visit_id"):
        resolve_pairing("visit", events_from_table(frames[1]), MODES[:2])


@pytest.mark.parametrize("window", [5, "visit", "patient"])
@pytest.mark.parametrize("patients", [0, 3])
def test_records_without_events_have_empty_slices(window, patients):
    events = events_from_table(random_frame(0)).take_patients(np.arange(patients))
    tensor = build_tensor(
        events.where(np.zeros(len(events), bool)), MODES[:2], window=window, cap=1
    )
    assert (tensor.shape, tensor.squared_norm, tensor.nnz) == ((patients, 8, 8), 0, 0)


def test_a_tensor_that_cannot_fit_is_refused(monkeypatch):
    events = events_from_table(random_frame(0))
    monkeypatch.setattr("phenoloom.runtime.memory._available", lambda: 100)
    with pytest.raises(TooLargeError, match="--window"):
        build_tensor(events, MODES[:2])
