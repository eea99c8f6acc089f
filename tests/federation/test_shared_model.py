from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import phenoloom as ph
from phenoloom.phenotypes.model import COLUMNS
from tests.federation.sites import clustered_frame, folder_text


def site(seed):
    """Cluster 0 dies often and cluster 1 never. Five patients are marked as frail."""
    frame, rng = clustered_frame(seed, patients=1500), np.random.default_rng(seed)
    cluster = (
        frame["code"].str[0].groupby(frame["patient_id"]).agg(lambda c: max(c, key=list(c).count))
    )
    risk = cluster.map({"0": 0.7, "1": 0.0}).fillna(0.2).to_numpy()
    labels = pd.DataFrame({"patient_id": cluster.index, "outcome": rng.random(len(risk)) < risk})
    rare = pd.DataFrame({"patient_id": cluster.index[cluster == "0"][:8], "modality": "drug"})
    labels = labels.assign(frail=(labels.index < 5) * 1.0, age=rng.normal(60, 9, len(risk)))
    labels.loc[::7, "age"] = np.nan
    return pd.concat([frame, rare.assign(code="RARE")]), labels


@pytest.fixture(scope="module", params=["auto", "cp"])
def model(request):
    return ph.Phenotyper(rank=6, method=request.param, min_patients=2, resamples=0).fit(*site(0))


def test_another_site_predicts_and_evaluates_with_a_shared_model(cli, model, tmp_path):
    model.save(tmp_path / "own")
    sent, events, labels = tmp_path / "sent", tmp_path / "e.csv", tmp_path / "l.csv"
    assert cli("share", tmp_path / "own", "--out", sent).code == 0
    assert "RARE" in folder_text(tmp_path / "own") and "RARE" not in folder_text(sent)
    for table, file in zip(site(1), (events, labels), strict=True):
        table.to_csv(file, index=False)
    assert cli("predict", sent, events, "--out", tmp_path / "risk.csv").code == 0
    risk = pd.read_csv(tmp_path / "risk.csv")["risk"]
    assert np.corrcoef(risk, ph.predict(model, events)["risk"])[0, 1] > 0.99
    metrics = ph.evaluate(events, labels, model=sent).metrics
    assert metrics.query("metric == 'auroc'")["value"].iloc[0] > 0.6
    assert "phenotype" in ph.load(sent)._repr_html_()

    (sent / "summary.parquet").write_bytes((tmp_path / "own" / "summary.parquet").read_bytes())
    assert "is refused" in cli("predict", sent, events, "--out", tmp_path / "risk.csv").err
    assert "own model" in cli("share", tmp_path / "own", "--out", tmp_path / "own").err


def test_small_groups_leave_no_figure(model):
    shared = ph.share(model).model
    few_cases = model.summary["cases"] < 11
    assert few_cases.any() and not shared.summary["cases"].isna().all()
    assert shared.summary[few_cases].filter(regex="cases|outcome|odds").isna().all(axis=None)
    for table in (shared.features, shared.phenotypes, shared.summary):
        assert (table["patients"] % 11 == 0).all() and table["patients"].min() >= 11
    assert shared.facts["cases"] % 100 == 0 and shared.history.empty


def test_a_phenotype_of_few_members_is_emptied(model):
    members = model.summary["patients"].where(model.summary["phenotype"] != 2, 10)
    model = replace(model, summary=model.summary.assign(patients=members))
    shared = ph.share(model.rename({3: "Mine"})).model
    assert 2 not in set(shared.phenotypes["phenotype"])
    assert shared.summary["title"][1] == "Withheld" and np.isnan(shared.summary["patients"][1])
    scores = ph.predict(shared, site(1)[0])
    assert (scores["phenotype_2"] == 0).all() and scores["risk"].between(0, 1).all()


def test_covariate_means_are_hidden_and_risks_are_unchanged():
    frame, labels = site(0)
    phenotyper = ph.Phenotyper(rank=6, min_patients=11, resamples=0)
    model = phenotyper.fit(frame, labels, covariates=["frail", "age"])
    shared = ph.share(phenotyper).model
    assert model.covariates["centre"][0] == 5 / 1500 and shared.covariates["centre"][0] == 0
    risks = [ph.predict(each, frame, labels)["risk"] for each in (model, shared)]
    np.testing.assert_allclose(*risks, rtol=1e-6)


def test_risks_that_rest_on_few_cases_are_refused(model):
    with pytest.raises(ph.InputError, match="without --labels"):
        ph.share(replace(model, facts=model.facts | {"cases": 7}))


def test_every_saved_column_has_been_judged_for_small_cells():
    counted = {"patients", "prevalence", "cases", "outcome_rate", "centre"}
    counted |= {"odds_ratio", "odds_low", "odds_high"}
    fitted = {"weight", "points", "lambda", "stability", "selected", "threshold", "scale"}
    fitted |= {"coefficient", "missing_coefficient", "transform"}
    names = {"phenotype", "modality", "code", "name", "title", "covariate"}
    assert {column for table in COLUMNS.values() for column in table} == counted | fitted | names
