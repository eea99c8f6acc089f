"""What every method's model promises."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import phenoloom as ph
from phenoloom.data.assembly import events_from_table
from phenoloom.data.cohort import Labels
from phenoloom.phenotypes.model import COLUMNS, PhenotypeModel
from phenoloom.phenotypes.settings import METHODS
from phenoloom.simulation.icu import simulate_icu
from tests.builders import events_of

ICU = simulate_icu(400, seed=1)
NEW = simulate_icu(300, seed=2)


def fit(method, events=ICU.events, **options):
    options = {"rank": 6, "resamples": 1, "threads": 1} | options
    return ph.Phenotyper(method=method, **options).fit(events, ICU.labels)


def assert_same_model(first, second):
    for name in COLUMNS:
        pd.testing.assert_frame_equal(getattr(first, name), getattr(second, name), check_exact=True)
    assert first.facts == second.facts


@pytest.fixture(scope="module", params=METHODS)
def model(request):
    return fit(request.param)


def test_tables_hold_positive_unit_weights_and_true_counts(model):
    for name, columns in COLUMNS.items():
        assert set(columns) <= set(getattr(model, name))
    table = model.phenotypes
    assert (table["weight"] > 0).all()
    lengths = (table["weight"] ** 2).groupby([table["phenotype"], table["modality"]]).sum()
    np.testing.assert_allclose(lengths, 1, atol=1e-5)
    counted = ICU.events.to_pandas().groupby(["modality", "code"])["patient_id"].nunique()
    keys = pd.MultiIndex.from_frame(table[["modality", "code"]])
    assert table["patients"].tolist() == counted[keys].tolist()
    assert model.summary["lambda"].is_monotonic_decreasing
    assert model.summary["title"].is_unique
    assert model.summary["stability"].between(0, 1).all()
    np.testing.assert_allclose(np.diag(model.overlap), 1, atol=1e-6)


def test_the_objective_never_rises(model):
    assert (np.diff(model.history["objective"]) <= 1e-6).all()


def test_every_patient_gets_memberships_and_a_risk_that_they_explain(model):
    member, risk = model.transform(NEW.events), model.predict_proba(NEW.events)
    assert member.index.tolist() == NEW.events.patient_ids.tolist()
    assert member.shape[1] == 6 and (member >= 0).all(axis=None)
    assert risk.between(0, 1, inclusive="neither").all() and risk.nunique() > 100
    np.testing.assert_allclose(expit(model.explain(NEW.events).sum(axis=1)), risk)


def test_a_patient_is_scored_alike_alone_or_among_others(model):
    frame = NEW.events.to_pandas()
    ids = NEW.events.patient_ids[[3, 40]]
    few = events_from_table(frame[frame["patient_id"].isin(ids)])
    expected = model.predict_proba(NEW.events)[ids]
    np.testing.assert_allclose(model.predict_proba(few), expected, rtol=1e-5)


def test_a_saved_model_is_the_same_model_and_holds_no_patient(model, tmp_path):
    model.save(tmp_path / "model")
    loaded = ph.load(tmp_path / "model")
    assert_same_model(loaded, model)
    assert loaded.predict_proba(NEW.events).equals(model.predict_proba(NEW.events))
    text = (tmp_path / "model" / "manifest.json").read_text()
    text += "".join(pd.read_parquet(f).to_csv() for f in (tmp_path / "model").glob("*.parquet"))
    assert not any(patient in text for patient in ICU.events.patient_ids)


def test_row_order_and_threads_change_nothing(model):
    shuffled = events_from_table(ICU.events.to_pandas().sample(frac=1, random_state=0))
    assert_same_model(fit(model.method, shuffled, threads=3), model)


def test_data_of_another_vocabulary_are_refused(model):
    with pytest.raises(ph.InputError, match="share no code"):
        model.transform(events_of([("a", "diagnosis", "X1"), ("a", "drug", "X2")]))


def test_the_tensorly_form_is_the_projection(model):
    tensorly = pytest.importorskip("tensorly")
    few = NEW.events.take_patients(np.arange(30))
    observed = model.design.tensor(few).to_coo().toarray()
    error = ((observed - tensorly.cp_to_tensor(model.to_tensorly(few))) ** 2).sum()
    assert 1 - error / (observed**2).sum() == pytest.approx(model.explained_variance(few), abs=1e-4)


def test_codes_can_be_withdrawn_and_phenotypes_renamed(model):
    gone = model.phenotypes.head(1)
    smaller = model.without(gone).rename({2: "Shock"})
    assert gone["code"][0] not in {*smaller.features["code"], *smaller.phenotypes["code"]}
    assert not smaller.summary["title"].str.contains(gone["name"][0], regex=False).any()
    assert smaller.summary["title"][1] == "Shock"
    assert np.isfinite(smaller.predict_proba(NEW.events)).all()


@pytest.mark.parametrize("method", ["auto", "cp", "similarity"])
def test_without_labels_there_are_memberships_and_no_risks(method):
    model = ph.Phenotyper(rank=4, method=method, resamples=0).fit(ICU.events)
    assert model.summary[["odds_ratio", "coefficient", "stability"]].isna().all(axis=None)
    scores = model.score(NEW.events)
    assert scores["risk"].isna().all() and (scores.drop(columns="risk").sum() > 0).all()
    with pytest.raises(ph.InputError, match="without an outcome"):
        model.predict_proba(NEW.events)


@pytest.mark.parametrize("method", ["auto", "cp"])
def test_restarts_keep_the_best(method):
    one, three = (fit(method, restarts=n, resamples=0).history.iloc[-1] for n in (1, 3))
    assert three["relative_error"] <= one["relative_error"]


def test_a_covariate_is_used_and_must_be_given_again():
    table = ICU.labels.table
    noise = np.random.default_rng(0).standard_normal(len(table))
    table = table.assign(score=expit(2 * table["outcome"] + noise - 2))
    model = ph.Phenotyper(rank=4, resamples=0).fit(ICU.events, Labels(table, ("score",)))
    assert model.covariates["transform"].tolist() == ["logit"]
    low, high = (model.predict_proba(ICU.events, table.assign(score=s)) for s in (0.01, 0.9))
    assert (high > low).all()
    assert np.isfinite(model.predict_proba(ICU.events, table.head(5))).all()
    with pytest.raises(ph.InputError, match="covariates score"):
        model.predict_proba(ICU.events)


def test_damaged_models_are_refused(model, tmp_path):
    replace(model, features=model.features.tail(3)).save(tmp_path / "a")
    with pytest.raises(ph.InputError, match="do not belong together"):
        PhenotypeModel.load(tmp_path / "a")
    model.save(tmp_path / "b")
    manifest = tmp_path / "b" / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"facts": {}}))
    with pytest.raises(ph.InputError, match="intercept"):
        PhenotypeModel.load(tmp_path / "b")
