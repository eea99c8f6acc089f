from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import phenoloom as ph
from phenoloom.data.assembly import events_from_table
from phenoloom.data.cohort import Labels
from tests.builders import events_of, random_frame

TIMED = ("patient_id", "modality", "code", "time", "known_time")
START = pd.Timestamp("1969-12-01")


def at(*predictions):
    table = pd.DataFrame(predictions, columns=["patient_id", "prediction_time"])
    times = pd.to_datetime(table["prediction_time"], format="ISO8601")
    return Labels(table.assign(prediction_time=times, outcome=np.nan))


def records(cohort):
    codes, offsets = cohort.events.features["code"].to_numpy(), cohort.events.offsets
    return [sorted(codes[cohort.events.feature[a:b]]) for a, b in pairwise(offsets)]


def messy_frame(seed):
    """Events with clock times, dates alone, no time, and a later time of becoming known."""
    rng = np.random.default_rng(seed)
    frame = random_frame(seed, patients=6, rows=120, days=20)
    kind = rng.integers(0, 5, len(frame))
    frame["known_time"] = (frame["time"] + pd.Timedelta(days=3)).where(kind < 1)
    frame["time"] = frame["time"].where(kind != 2, frame["time"].dt.normalize()).where(kind != 3)
    return frame


def known_at(row):
    if pd.notna(row.known_time):
        return row.known_time
    if pd.notna(row.time) and row.time == row.time.normalize():
        return row.time + pd.Timedelta(days=1) - pd.Timedelta(microseconds=1)
    return row.time


@given(st.integers(0, 1000), st.sampled_from([None, 1, 5]))
def test_records_match_a_row_by_row_oracle(seed, look_back):
    frame, rng = messy_frame(seed), np.random.default_rng(seed)
    asked = {
        (f"p{rng.integers(7)}", START + pd.Timedelta(hours=6 * i)) for i in rng.integers(0, 90, 9)
    }
    cohort = ph.cohort(events_from_table(frame), at(*sorted(asked)), look_back=look_back)
    expected = [
        sorted(
            row.code
            for row in frame[frame["patient_id"] == sample.patient_id].itertuples()
            if known_at(row) <= sample.prediction_time
            and not (
                look_back
                and row.time < (sample.prediction_time - pd.Timedelta(days=look_back)).normalize()
            )
        )
        for sample in cohort.samples.itertuples()
    ]
    assert records(cohort) == expected
    assert cohort.events.patient_ids.is_monotonic_increasing and cohort.events.patient_ids.is_unique
    assert cohort.statement.accounts[-1].kept == len(cohort.events)


@given(st.integers(0, 1000))
def test_the_future_and_the_row_order_leave_no_trace(seed):
    frame, cut = messy_frame(seed), START + pd.Timedelta(days=10, hours=7)
    labels = Labels(
        pd.DataFrame(
            {"patient_id": ["p0", "p1", "p2"], "outcome": [0, 1, 0], "prediction_time": cut}
        )
    )
    later = np.array([not known_at(row) <= cut for row in frame.itertuples()])
    changed = frame.assign(code=frame["code"].where(~later, "new")).sample(frac=1, random_state=0)
    one, other = (ph.cohort(events_from_table(rows), labels) for rows in (frame, changed))
    pd.testing.assert_frame_equal(one.events.to_pandas(), other.events.to_pandas())
    pd.testing.assert_frame_equal(one.events.features, other.events.features)
    pd.testing.assert_frame_equal(one.samples, other.samples)


@pytest.fixture
def events():
    return events_of(
        [
            ("a", "diagnosis", "ICD9CM/714.0", "2020-01-01T09:00", None),
            ("a", "drug", "warfarin", "2020-03-01T09:00", None),
            ("b", "diagnosis", "ICD9CM/714.0", "2020-01-01T09:00", "2020-06-01T12:00"),
            ("b", "drug", "warfarin", "2020-03-01", None),
            ("c", "diagnosis", "ICD9CM/7140.1", None, None),
        ],
        TIMED,
    )


def test_a_date_alone_is_known_at_the_end_of_its_day(events):
    labels = at(("b", "2020-03-01T23:00"), ("b", "2020-03-02"))
    assert records(ph.cohort(events, labels))[1:3] == [[], ["warfarin"]]


def test_a_required_code_must_be_known_by_then_but_may_be_older_than_the_look_back(events):
    labels = at(("a", "2020-03-05"), ("b", "2020-03-05"))
    cohort = ph.cohort(events, labels, with_code="714", look_back=10)
    assert (cohort.samples["patient_id"].tolist(), records(cohort)) == (["a"], [["warfarin"]])
    assert "ICD9CM/714.0" in cohort.statement.prediction_time


@pytest.mark.parametrize(
    ("pattern", "patients"),
    [
        ("714", "ab"),
        ("7140", "c"),
        ("icd9cm/714.0", "ab"),
        ("714*", "abc"),
        ("drug:WARF", "ab"),
        (["7140.1", "warfarin"], "abc"),
    ],
)
def test_ways_to_name_a_code(events, pattern, patients):
    assert "".join(ph.cohort(events, with_code=pattern).samples["patient_id"]) == patients


def test_without_prediction_times_the_look_back_ends_at_the_last_event(events):
    assert records(ph.cohort(events, look_back=7))[:2] == [["warfarin"], ["warfarin"]]


def test_one_date_serves_everybody_who_has_been_seen(events):
    cohort = ph.cohort(events, predict_at="2020-02-01")
    assert (cohort.samples["patient_id"].tolist(), records(cohort)) == (
        ["a", "b"],
        [["ICD9CM/714.0"], []],
    )


def test_prediction_times_alone_give_a_sample_a_row(events, tmp_path):
    path = tmp_path / "times.csv"
    path.write_text("patient_id,prediction_time\na,2020-04-01\na,2020-02-01\n")
    cohort = ph.cohort(events, prediction_times=path)
    assert [len(record) for record in records(cohort)] == [1, 2]
    assert not cohort.labelled.any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"with_code": "715"}, "--with-code '715' matches no code"),
        ({"drop_code": "diagnosis:warfarin"}, "--drop-code"),
        ({"look_back": 0}, "--look-back"),
        ({"predict_at": "noon"}, "--predict-at"),
        ({"predict_at": 24}, "no hospital stays"),
        ({"outcome": "sepsis"}, "Choose from mortality"),
        ({"outcome": "mortality"}, "records no deaths"),
        ({"outcome": "mortality", "labels": "x.csv"}, "not both"),
        ({"folds": 1}, "--folds"),
    ],
)
def test_mistakes_name_the_option(events, options, message):
    with pytest.raises(ph.InputError, match=message):
        ph.cohort(events, **options)


def test_prediction_times_need_dated_events():
    with pytest.raises(ph.InputError, match="events have no times"):
        ph.cohort(events_of([("a", "drug", "x")]), at(("a", "2020-01-01")))
