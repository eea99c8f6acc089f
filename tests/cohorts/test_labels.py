from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import phenoloom as ph
from phenoloom.data.assembly import events_from_table
from phenoloom.data.cohort import Labels
from tests.builders import events_of, random_frame

EVENTS = events_from_table(random_frame(0))
DAY = pd.Timestamp("1970-01-15")


def labels(ids, outcome, **columns):
    return Labels(pd.DataFrame({"patient_id": list(ids), "outcome": outcome, **columns}))


def test_the_labelled_without_events_and_the_unlabelled_both_stay():
    events = events_of([("b", "drug", "x"), ("d", "drug", "y"), ("e", "drug", "x")])
    given = replace(labels("dcb", [1, 1, 0], age=[4.0, 3.0, 2.0]), covariates=("age",))
    cohort = ph.cohort(events, given)
    assert (
        cohort.events.patient_ids.tolist() == cohort.samples["patient_id"].tolist() == list("bcde")
    )
    assert np.diff(cohort.events.offsets).tolist() == [1, 0, 1, 1]
    np.testing.assert_equal(cohort.outcome, [0, 1, 1, np.nan])
    np.testing.assert_equal(cohort.samples["age"].to_numpy(), [2, 3, 4, np.nan])
    assert cohort.samples["fold"].iloc[-1] == -1
    assert ph.cohort(cohort) is cohort


@given(st.integers(0, 1000), st.integers(2, 6))
def test_folds_keep_people_whole_spread_cases_and_ignore_row_order(seed, folds):
    rng = np.random.default_rng(seed)
    table = labels(
        [f"p{i}" for i in rng.integers(0, 30, 90)],
        (np.arange(90) % 7 == 0).astype(int),
        prediction_time=DAY + pd.to_timedelta(np.arange(90), "h"),
    ).table
    cohort = ph.cohort(EVENTS, Labels(table), folds=folds, seed=seed)
    shuffled = ph.cohort(EVENTS, Labels(table.iloc[::-1]), folds=folds, seed=seed)
    pd.testing.assert_frame_equal(cohort.samples, shuffled.samples)
    people = cohort.samples[cohort.labelled].groupby("person_id")
    assert (people["fold"].nunique() == 1).all()
    cases = np.bincount(people["fold"].first(), people["outcome"].max())
    assert len(cases) == folds and np.ptp(cases) <= 1
    train, test = cohort.split(0)
    assert not set(train.samples["person_id"]) & set(test.samples["person_id"])


@pytest.mark.parametrize(
    ("given", "expected", "held_out"),
    [
        (["3", "1", "3.0", "10"], [3, 1, 3, 10], False),
        (["B", "a", "b", None], [1, 0, 1, -1], False),
        (["train", "Test", "validation", "test"], [-1, 0, -1, 0], True),
    ],
)
def test_the_labels_own_folds(given, expected, held_out):
    ids = ["p0", "p1", "p2", "p3"]
    cohort = ph.cohort(EVENTS, labels(ids, [0, 1, 1, 0], fold=given))
    assert cohort.samples.set_index("patient_id")["fold"][ids].tolist() == expected
    assert cohort.for_fitting().labelled.sum() == (2 if held_out else 4)


def test_meds_splits_hold_out_their_test_set():
    people = pd.DataFrame({"patient_id": EVENTS.patient_ids})
    people["split"] = np.resize(["train", "tuning", "held_out"], 30)
    cohort = ph.cohort(replace(EVENTS, people=people), labels(EVENTS.patient_ids, [0, 1] * 15))
    held_out = people["patient_id"][people["split"] == "held_out"].tolist()
    assert cohort.folds == [0]
    assert cohort.split(0)[1].samples["patient_id"].tolist() == held_out
    assert not cohort.for_fitting().samples["patient_id"].isin(held_out).any()


def test_records_of_one_person_share_a_fold():
    people = pd.DataFrame({"patient_id": EVENTS.patient_ids, "person_id": list("uvwxyz") * 5})
    cohort = ph.cohort(EVENTS, people.assign(outcome=[0, 1] * 15)[:-1])
    assert cohort.samples.groupby("person_id")["fold"].nunique().tolist() == [1] * 6
    # The record that is not listed could be a tested person's.
    assert cohort.events.patient_ids.tolist() == people["patient_id"][:-1].tolist()
    assert cohort.statement.accounts[1].dropped == {"person not in the labels": 1}


def test_an_exact_repeat_counts_once():
    cohort = ph.cohort(EVENTS, labels(["p1", "p2", "p1"], [1, 0, 1]))
    assert cohort.labelled.sum() == 2
    assert cohort.statement.accounts[0].dropped == {"repeats another row": 1}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (labels(["x", "y"], [0, 1]), r"No patient_id .*'x'.* matches .*'p0'"),
        (labels(["p1", "P2", "P3", "P4"], [0, 1, 0, 1]), "spelled differently"),
        (labels(["p1", "p2"], [1, 1]), "only one class"),
        (labels(["p1", "p2", "p1"], [0, 1, 1]), r"'p1' has rows that disagree on outcome"),
        (labels(["p1", "p2"], [0, 1], fold=["1", "1"]), "one fold"),
        (
            labels(["p1", "p2"], [0, 1], prediction_time=[DAY, pd.NaT]),
            "'p2' has no prediction_time",
        ),
        (labels(["p1", "p2"], [0, 1], prediction_time=pd.Timestamp("1900")), "No event was known"),
        (
            labels(
                ["p1", "p1"], [0, 1], prediction_time=[DAY, DAY.replace(day=20)], fold=["1", "2"]
            ),
            "person 'p1' in folds 1 and 2",
        ),
    ],
)
def test_unusable_labels_are_refused(given, message):
    with pytest.raises(ph.InputError, match=message):
        ph.cohort(EVENTS, given)


def test_markers_of_death_are_left_out_and_likely_stand_ins_are_flagged():
    ids = [f"p{i:02}" for i in range(80)]
    rows = [(one, "drug", "common", None) for one in ids]
    rows += [(one, "other", "HOSPITAL_DISCHARGE//DIED", None) for one in ids[:20]]
    rows += [(one, "drug", "giveaway", None) for one in ids[:15]]
    rows += [(one, "diagnosis", "V66.7", "Palliative care") for one in [*ids[:6], *ids[-2:]]]
    rows += [(one, "diagnosis", "risky", None) for one in ids[10:30]]
    events = events_of(rows, ("patient_id", "modality", "code", "name"))
    given = labels(ids, [1] * 20 + [0] * 60)
    cohort = ph.cohort(events, given)
    assert "HOSPITAL_DISCHARGE//DIED" not in cohort.events.features["code"].tolist()
    assert "HOSPITAL_DISCHARGE//DIED" in cohort.statement.prediction_time
    assert "predicting it: giveaway, V66.7 (Palliative care)." in cohort.statement.cautions[0]
    clean = ph.cohort(events, given, drop_code=["giveaway", "palliative"])
    assert clean.events.features["code"].tolist() == ["risky", "common"]
    assert not any("restate" in caution for caution in clean.statement.cautions)
