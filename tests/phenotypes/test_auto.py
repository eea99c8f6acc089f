from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import phenoloom as ph
from phenoloom.data.assembly import events_from_table
from phenoloom.data.cohort import Labels
from phenoloom.data.features import locate
from phenoloom.evaluation.recovery import match_phenotypes
from phenoloom.phenotypes import fitting, sampling
from phenoloom.phenotypes.distinct import MOST_CODES
from phenoloom.simulation.icu import simulate_icu
from tests.builders import random_frame

ICU = simulate_icu(seed=5)
NEW = simulate_icu(seed=6)


@pytest.fixture(scope="module")
def model():
    return ph.Phenotyper().fit(ICU.events, ICU.labels)


def test_defaults_find_the_planted_phenotypes_and_call_them_stable(model):
    assert model.rank == 10
    assert (match_phenotypes(model.phenotypes, ICU.planted)["cosine"] >= 0.9).all()
    assert (model.summary["stability"] > 0.9).all()


def test_phenotypes_of_noise_are_called_unstable():
    events = events_from_table(random_frame(0, patients=600, codes=60, rows=9000))
    assert ph.Phenotyper(rank=5).fit(events).summary["stability"].max() < 0.6


def test_the_listed_codes_and_their_points_are_the_whole_model(model):
    assert model.phenotypes.groupby(["phenotype", "modality"]).size().max() <= MOST_CODES
    codes = NEW.events.to_pandas()[["patient_id", "modality", "code"]].drop_duplicates()
    listed = codes.merge(model.phenotypes)
    sums = listed.pivot_table("points", "patient_id", "phenotype", "sum", fill_value=0)
    sums = sums.reindex(NEW.events.patient_ids, fill_value=0)
    by_hand = model.facts["intercept"] + sums / (1 + sums) @ model.summary["coefficient"].to_numpy()
    np.testing.assert_allclose(model.predict_proba(NEW.events), 1 / (1 + np.exp(-by_hand)), 1e-5)


def test_neither_other_codes_nor_the_background_touch_the_risk(model):
    is_listed = locate(NEW.events.features, model.phenotypes.drop_duplicates("code")) >= 0
    stripped = NEW.events.where(is_listed[NEW.events.feature])
    bare = replace(model, background=model.background.head(0))
    assert len(stripped) < len(NEW.events)
    assert bare.predict_proba(stripped).equals(model.predict_proba(NEW.events))


def test_routine_drugs_are_left_to_the_background(model):
    routine = model.background.query("modality == 'drug'").nlargest(3, "weight")["code"]
    assert not set(routine) & set(model.phenotypes.query("weight > 0.25")["code"])


def test_one_modality_is_enough_for_a_membership(model):
    is_drug = (NEW.events.features["modality"] == "drug").to_numpy()
    risk = model.predict_proba(NEW.events.where(is_drug[NEW.events.feature]))
    assert roc_auc_score(NEW.labels.table["outcome"], risk) > 0.7


def test_risks_of_new_patients_are_calibrated(model):
    many = simulate_icu(20_000, seed=7)
    risk, outcome = model.predict_proba(many.events).to_numpy(), many.labels.table["outcome"]
    by_quarter = pd.DataFrame({"risk": risk, "rate": outcome}).groupby(pd.qcut(risk, 4)).mean()
    np.testing.assert_allclose(by_quarter["risk"], by_quarter["rate"], atol=0.03)


def test_labels_bring_in_a_code_that_the_tensor_ignores():
    frame = ICU.events.to_pandas()
    rng = np.random.default_rng(0)
    ill = frame.loc[frame["code"] == "vancomycin", "patient_id"].unique()
    marked = rng.choice(ill, 60, replace=False)
    rare = pd.DataFrame({"patient_id": marked, "modality": "diagnosis", "code": "rare"})
    events = events_from_table(pd.concat([frame[list(rare)], rare]))
    ids = events.patient_ids
    outcome = (ids.isin(marked) | (rng.random(len(ids)) < 0.03)).astype(int)
    labels = Labels(pd.DataFrame({"patient_id": ids, "outcome": outcome}))
    risk = ph.Phenotyper(resamples=0).fit(events, labels).predict_proba(events)
    assert risk[marked].min() > risk.drop(marked).quantile(0.99)


def test_odds_ratios_of_shuffled_labels_cover_one():
    table = ICU.labels.table
    shuffled = table.assign(outcome=np.random.default_rng(0).permutation(table["outcome"]))
    summary = ph.Phenotyper(rank=30, resamples=0).fit(ICU.events, Labels(shuffled)).summary
    assert ((summary["odds_low"] < 1) & (summary["odds_high"] > 1)).mean() >= 0.85


def test_a_large_cohort_is_sampled_and_still_counted_whole(model, monkeypatch):
    monkeypatch.setattr(fitting, "MOST_SURVEYED", 2000)
    monkeypatch.setattr(sampling, "_MOST_OF_A_CLASS", 1000)
    sampled = ph.Phenotyper(resamples=1).fit(ICU.events, ICU.labels)
    assert sampled.features.equals(model.features)
    assert (match_phenotypes(sampled.phenotypes, ICU.planted)["cosine"] >= 0.9).sum() >= 9
    mean_risk = sampled.predict_proba(ICU.events).mean()
    assert mean_risk == pytest.approx(ICU.labels.table["outcome"].mean(), abs=0.01)


@settings(max_examples=25)
@given(
    seed=st.integers(0, 10_000),
    patients=st.integers(4, 40),
    codes=st.integers(1, 20),
    modalities=st.sampled_from([("a", "b"), ("a", "b", "c")]),
    cases=st.integers(1, 3),
    window=st.sampled_from([None, 3, "patient"]),
    rank=st.sampled_from([None, 1, 2]),
)
def test_any_small_extract_gives_a_sound_model(
    seed, patients, codes, modalities, cases, window, rank
):
    events = events_from_table(random_frame(seed, patients, codes, 300, modalities=modalities))
    outcome = (np.arange(events.n_patients) < cases).astype(int)
    labels = Labels(pd.DataFrame({"patient_id": events.patient_ids, "outcome": outcome}))
    model = ph.Phenotyper(rank=rank, window=window, resamples=1).fit(events, labels)
    assert set(model.modes) == set(modalities)
    assert len(model.phenotypes.groupby(["phenotype", "modality"])) == model.rank * len(modalities)
    assert np.isfinite(model.score(events)).all(axis=None)
    assert (np.diff(model.history["objective"]) <= 1e-5).all()
