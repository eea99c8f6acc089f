import pandas as pd
import pytest

import phenoloom as ph
from phenoloom.cohorts import building
from phenoloom.data.assembly import events_from_table
from phenoloom.data.cohort import Labels
from phenoloom.data.provenance import Provenance


def day(number):
    return None if number is None else pd.Timestamp("2020-01-01 06:00") + pd.Timedelta(days=number)


def hospital(patients, with_stays=True, follow_up=True):
    """Each patient is (stays as (start, end, died), death, observed until), in days.

    Five each of deaths, readmissions and uneventful stays come with them. Every stay has a drug
    at its start and a diagnosis at its end.
    """
    for i in range(5):
        patients = patients | {
            f"x-dead{i}": ([(0, 5, True)], 5, 5),
            f"x-back{i}": ([(0, 5, False), (10, 15, False)], None, 900),
            f"x-well{i}": ([(0, 5, False), (800, 805, False)], None, 2000),
        }
    stays = pd.DataFrame(
        [
            (one, str(start), day(start), day(end), died)
            for one, (own, *_) in patients.items()
            for start, end, died in own
        ],
        columns=["patient_id", "visit_id", "start", "end", "died"],
    ).astype({"died": "boolean"})
    people = pd.DataFrame(
        [(one, day(death), day(until)) for one, (_, death, until) in patients.items()],
        columns=["patient_id", "death_time", "observed_until"],
    )
    events = pd.concat(
        [
            stays.assign(modality="drug", code="drug " + stays["visit_id"], time=stays["start"]),
            stays.assign(modality="diagnosis", code="dx " + stays["visit_id"], time=stays["end"]),
            stays[stays["died"].fillna(False)].assign(
                modality="diagnosis", code="ICD10CM/G93.82", time=stays["start"]
            ),
        ]
    )
    return events_from_table(
        events[["patient_id", "modality", "code", "time"]].reset_index(drop=True),
        stays=stays if with_stays else None,
        people=people if follow_up else people.drop(columns="observed_until"),
        provenance=Provenance(discharge_modalities=("diagnosis",)),
    )


def outcomes(cohort):
    own = cohort.samples[~cohort.samples["patient_id"].str.startswith("x-")]
    return own.groupby("patient_id")["outcome"].agg(list).to_dict()


def record(cohort, position):
    frame = cohort.events.to_pandas()
    return sorted(frame["code"][frame["patient_id"] == cohort.events.patient_ids[position]])


IN_HOSPITAL = {
    "a twice": ([(0, 3, False), (50, 53, True)], 53, 53),
    "brief": ([(0, 0.5, False)], None, 900),
    "early death": ([(0, 0.5, True)], 0.5, 0.5),
    "donor": ([(0, 3, True)], 0.9, 3),
    "unknown": ([(0, 3, None)], None, 900),
}


def test_mortality_is_predicted_after_a_day_among_open_stays_with_earlier_codes():
    cohort = ph.cohort(hospital(IN_HOSPITAL), outcome="mortality")
    assert outcomes(cohort) == {"a twice": [0, 1]}
    assert cohort.samples["prediction_time"][:2].tolist() == [day(1), day(51)]
    assert record(cohort, 0) == ["drug 0"]
    assert record(cohort, 1) == ["drug 0", "drug 50", "dx 0"]
    assert cohort.statement.accounts[0].dropped == {
        "over by the prediction time": 2,
        "dead by the prediction time": 1,
        "outcome not recorded": 1,
    }
    assert "24 hours after admission" in cohort.statement.prediction_time
    assert not cohort.statement.uses_discharge_codes


def test_the_protocol_at_discharge_says_that_it_uses_discharge_codes():
    cohort = ph.cohort(hospital(IN_HOSPITAL), outcome="mortality", predict_at="discharge")
    assert outcomes(cohort) == {"a twice": [0, 1], "brief": [0], "donor": [1], "early death": [1]}
    assert record(cohort, 1) == ["drug 0", "drug 50", "dx 0", "dx 50"]
    assert cohort.statement.uses_discharge_codes
    assert "assigned at discharge" in cohort.statement.prediction_time
    assert "no forecast" in cohort.statement.cautions[0]


def test_labels_without_times_can_be_predicted_during_the_first_stay():
    table = pd.DataFrame({"patient_id": ["a twice", "brief", "unknown"], "outcome": [1, 0, 0]})
    cohort = ph.cohort(hospital(IN_HOSPITAL), Labels(table), predict_at="24h")
    assert outcomes(cohort) == {"a twice": [1], "unknown": [0]}
    assert record(cohort, 0) == ["drug 0"]


def test_thirty_day_mortality_leaves_out_the_censored():
    patients = {
        "day 30": ([(0, 3, False)], 30.5, 30.5),
        "day 31": ([(0, 3, False)], 31, 31),
        "lost": ([(0, 3, False)], None, 20),
        "followed": ([(0, 3, False)], None, 31),
    }
    cohort = ph.cohort(hospital(patients), outcome="mortality-30d")
    assert outcomes(cohort) == {"day 30": [1], "day 31": [0], "followed": [0]}


def test_readmission_is_among_those_discharged_alive():
    patients = {
        "day 30": ([(0, 3, False), (33, 34, True)], 34, 34),
        "day 31": ([(0, 3, False), (34, 35, False)], None, 40),
        "died at home": ([(0, 3, False)], 10, 10),
        "transferred": ([(0, 3, False), (3, 6, False)], None, 900),
    }
    cohort = ph.cohort(hospital(patients), outcome="readmission-30d")
    expected = {"day 30": [1], "day 31": [0], "died at home": [0], "transferred": [0, 0]}
    assert outcomes(cohort) == expected
    assert cohort.statement.accounts[0].dropped["not followed long enough"] == 1


def test_near_the_end_of_the_data_cases_and_controls_go_alike():
    patients = {
        "case": ([(1000, 1003, False)], 1010, None),
        "control": ([(1000, 1003, False)], None, None),
    }
    cohort = ph.cohort(hospital(patients, follow_up=False), outcome="mortality-30d")
    assert outcomes(cohort) == {}


def test_without_stays_mortality_is_death_within_a_year_of_a_yearly_contact():
    patients = {"a": ([(0, 3, False), (400, 403, False)], 500, 500)}
    cohort = ph.cohort(hospital(patients, with_stays=False), outcome="mortality")
    assert outcomes(cohort) == {"a": [0, 1]}
    assert str(cohort.samples["prediction_time"][0]) == "2020-01-01 23:59:59.999999"
    assert "death within 365 days" in cohort.statement.cautions[-1]


def test_too_few_deaths_are_refused():
    events = hospital({})
    fewer = events.take_patients(events.patient_ids.to_numpy() != "x-dead0")
    with pytest.raises(ph.InputError, match=r"Too few deaths.*4 patients"):
        ph.cohort(fewer, outcome="mortality")


def test_a_huge_cohort_looks_back_a_shorter_way_and_says_so(monkeypatch):
    monkeypatch.setattr(building, "MOST_ROWS", 36)
    cohort = ph.cohort(hospital({}), outcome="mortality")
    assert len(cohort.events) == 35
    assert "Only the 730 days" in cohort.statement.prediction_time
