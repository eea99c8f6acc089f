import numpy as np
import pandas as pd
import pytest

import phenoloom as ph
from phenoloom.data.assembly import events_from_table
from phenoloom.data.cohort import Labels
from phenoloom.evaluation import validation
from phenoloom.phenotypes import fitting
from phenoloom.simulation.icu import simulate_icu
from tests.phenotypes.test_model_contract import assert_same_model

ICU = simulate_icu(900, seed=3)
TABLE = ICU.labels.table.assign(fold=(np.arange(900) % 3).astype(str))


@pytest.fixture(scope="module")
def performance():
    return ph.evaluate(ICU.events, Labels(TABLE), threads=1)


def test_cross_validation_scores_the_model_beside_both_baselines(performance):
    models = ["phenotypes", "plain CP", "logistic regression"]
    assert performance.metrics["model"].unique().tolist() == models
    assert all(performance.value("auroc", model) > 0.6 for model in models)
    assert performance.value("overlap") < performance.value("overlap", "plain CP") / 2
    bounded = performance.metrics.dropna()
    assert bounded["value"].between(bounded["low"], bounded["high"]).all()
    facts = performance.facts
    assert (facts["folds"], facts["samples"], facts["people_in_training_and_test"]) == (3, 900, 0)


def test_it_is_saved_whole_and_threads_change_nothing(performance, tmp_path):
    ph.evaluate(ICU.events, Labels(TABLE), threads=3).save(tmp_path / "result")
    loaded = ph.load(tmp_path / "result")
    pd.testing.assert_frame_equal(loaded.metrics, performance.metrics, check_exact=True)
    pd.testing.assert_frame_equal(loaded.curves, performance.curves, check_exact=True)
    assert loaded.facts == performance.facts


@pytest.mark.parametrize("method", ["auto", "kim"])
def test_held_out_patients_leave_no_trace_in_model_vocabulary_or_graph(method, monkeypatch):
    def first_fold(events, table):
        trainings, models = [], []

        def recording(function, results):
            return lambda *args, **options: (
                results.append(function(*args, **options)) or results[-1]
            )

        with monkeypatch.context() as patch:
            patch.setattr(fitting, "prepare", recording(fitting.prepare, trainings))
            patch.setattr(validation, "fit_model", recording(fitting.fit_model, models))
            rank = None if method == "auto" else 4
            ph.evaluate(events, Labels(table, ("age",)), method=method, rank=rank, threads=1)
        return trainings[0].graphs, models[:2]

    table = TABLE.assign(age=np.arange(900.0) % 70, fold=np.where(TABLE["fold"] == "0", "0", "-1"))
    tested = table["fold"] == "0"
    frame = ICU.events.to_pandas()
    theirs = frame["patient_id"].isin(table["patient_id"][tested])
    rng = np.random.default_rng(0)
    scrambled = frame[theirs].assign(patient_id=rng.permutation(frame["patient_id"][theirs]))
    invented = scrambled.assign(code="0 new " + scrambled["code"], name=None)
    other_events = events_from_table(pd.concat([frame[~theirs], scrambled, invented]))
    other_table = table.assign(
        outcome=table["outcome"].mask(tested, 1 - table["outcome"]),
        age=table["age"].mask(tested, 1e6),
    )

    graphs, models = first_fold(ICU.events, table)
    other_graphs, other_models = first_fold(other_events, other_table)
    for graph, other in zip(graphs, other_graphs, strict=True):
        assert graph.nnz > graph.shape[0] and (graph != other).nnz == 0
    for model, other in zip(models, other_models, strict=True):
        assert_same_model(model, other)


def test_shuffled_labels_score_about_a_half():
    icu = simulate_icu(2500, seed=4)
    table = icu.labels.table
    shuffled = table.assign(outcome=np.random.default_rng(0).permutation(table["outcome"]))
    metrics = ph.evaluate(icu.events, Labels(shuffled), folds=3).metrics
    np.testing.assert_allclose(metrics.query("metric == 'auroc'")["value"], 0.5, atol=0.05)


def test_events_after_the_prediction_time_are_not_learned_from():
    frame = ICU.events.to_pandas()
    died = TABLE.loc[TABLE["outcome"] == 1, ["patient_id"]]
    later = died.assign(modality="drug", code="giveaway", time=pd.Timestamp("2100-06-01"))
    events = events_from_table(pd.concat([frame, later]))
    labels = Labels(TABLE.assign(prediction_time=np.datetime64("2100-01-01", "us")))
    model = ph.Phenotyper(rank=5, resamples=0).fit(events, labels)
    assert "giveaway" not in set(model.features["code"])
    assert ph.evaluate(events, labels, rank=5).metrics.query("metric == 'auroc'").value.max() < 0.85


def test_a_frozen_model_is_tested_as_it_is_with_its_coverage():
    model = ph.Phenotyper(resamples=0).fit(ICU.events, ICU.labels)
    site = simulate_icu(600, seed=9)
    frame = site.events.to_pandas()
    events = events_from_table(
        frame.assign(code=frame["code"].str.replace("^[a-f]", "?", regex=True))
    )
    result = ph.evaluate(events, site.labels, model=model, folds=2)
    brier = ((model.predict_proba(events).to_numpy() - site.labels.table["outcome"]) ** 2).mean()
    assert result.value("brier") == pytest.approx(brier)
    known = events.to_pandas()["code"].isin(model.features["code"]).mean()
    assert result.facts["coverage"]["events"] == pytest.approx(known)
    assert result.facts["coverage"]["model_codes"] < 0.9
    assert result.metrics["model"].nunique() == 3
    with pytest.warns(UserWarning, match="was fitted on"):
        ph.evaluate(ICU.events, ICU.labels, model=model, folds=2)


def test_eicu_gains_on_apache(shared_data):
    task = shared_data / "tasks" / "eicu"
    labels = task / "labels.csv.gz"
    result = ph.evaluate(task / "events.csv.gz", labels, covariates="apache_iva")
    assert result.value() > result.value("auroc", "covariates alone") > 0.85
