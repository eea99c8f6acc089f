import numpy as np
import pandas as pd
import pytest

import phenoloom as ph
from phenoloom.simulation.icu import simulate_icu


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("phenotype")
    icu = simulate_icu(300, seed=0)
    frame = icu.events.to_pandas()
    frame.to_csv(folder / "events.csv", index=False)
    frame[frame["modality"] == "drug"].to_csv(folder / "drugs.csv", index=False)
    frame.assign(code="x" + frame["code"]).to_csv(folder / "other.csv", index=False)
    labels = icu.labels.table.assign(age=np.arange(300) % 50 + 30)
    labels.to_csv(folder / "labels.csv", index=False)
    labels.drop(columns="outcome").head(200).to_csv(folder / "ages.csv", index=False)
    labels.assign(outcome=0).to_csv(folder / "one-class.csv", index=False)
    labels.assign(patient_id="z" + labels["patient_id"]).to_csv(folder / "others.csv", index=False)
    ph.Phenotyper(rank=4, resamples=0).fit(icu.events, icu.labels).save(folder / "model")
    return folder


@pytest.fixture(autouse=True)
def _inside(folder, monkeypatch):
    monkeypatch.chdir(folder)


def test_phenotype_writes_the_model_that_python_fits(cli, tmp_path):
    done = cli("phenotype", "events.csv", "--labels", "labels.csv", "--rank", 4, "--out", tmp_path)
    assert done.code == 0 and "odds_ratio" in done.out
    written = pd.read_parquet(tmp_path / "phenotypes.parquet")
    pd.testing.assert_frame_equal(written, ph.load("model").phenotypes)


def test_predict_has_a_row_for_every_patient(cli, tmp_path):
    stranger = pd.DataFrame({"patient_id": ["007"], "modality": "lab", "code": "unknown"})
    pd.concat([pd.read_csv("drugs.csv"), stranger]).to_csv(tmp_path / "new.csv", index=False)
    out = tmp_path / "risks.csv"
    assert cli("predict", "model", tmp_path / "new.csv", "--out", out).code == 0
    table = pd.read_csv(out, dtype={"patient_id": str})
    assert list(table) == ["patient_id", "risk", *(f"phenotype_{n}" for n in range(1, 5))]
    assert set(table["patient_id"]) == {"007", *pd.read_csv("drugs.csv")["patient_id"]}
    assert table["risk"].between(0, 1).all() and table.iloc[0, 2:].sum() == 0


def test_covariates_go_from_fit_to_prediction_and_explanation(cli, tmp_path):
    model, out = tmp_path / "model", tmp_path / "risks.parquet"
    fitting = "--labels", "labels.csv", "--covariate", "age", "--resamples", 0
    assert cli("phenotype", "events.csv", *fitting, "--out", model).code == 0
    assert "covariates age" in cli("predict", model, "events.csv", "--out", out).err
    done = cli("predict", model, "events.csv", "--labels", "ages.csv", "--explain", "--out", out)
    table = pd.read_parquet(out)
    assert done.code == 0 and len(table) > 290 and table["log_odds_covariate_age"].nunique() > 9
    log_odds = table.filter(like="log_odds_").sum(axis=1)
    np.testing.assert_allclose(1 / (1 + np.exp(-log_odds)), table["risk"])


def test_predict_honours_prediction_times():
    times = pd.DataFrame({"patient_id": "P001", "prediction_time": ["1990-01-01", "2090-01-01"]})
    table = ph.predict("model", "events.csv", times).filter(like="phenotype")
    assert table.iloc[0].sum() == 0
    assert table.iloc[1].equals(ph.predict("model", "events.csv").filter(like="phenotype").iloc[0])


def test_new_data_get_the_models_roll_up():
    model = ph.Phenotyper(rank=4, resamples=0).fit("events.csv", "labels.csv", rollup="icd3")
    expected = model.predict_proba(ph.read("events.csv", rollup="icd3"))
    assert model.predict_proba(ph.read("events.csv")).equals(expected)
    assert ph.predict(model, "events.csv")["risk"].tolist() == expected.tolist()


def test_evaluate_cross_validates_or_tests_a_saved_model(cli, tmp_path):
    options = "--labels", "labels.csv", "--folds", 2, "--out", tmp_path
    done = cli("evaluate", "events.csv", "--rank", 3, *options)
    assert done.code == 0 and "logistic regression" in done.out
    assert ph.load(tmp_path).facts["protocol"] == "cross-validation"
    assert cli("evaluate", "model", "drugs.csv", *options).code == 0
    facts = ph.load(tmp_path).facts
    assert (facts["protocol"], facts["left_out"]) == ("frozen model", ["plain CP"])


def test_evaluate_scores_an_embedding(cli, tmp_path):
    ph.embed("events.csv", dim=8).save(tmp_path / "embedding")
    simulate_icu(1).known_pairs.to_csv(tmp_path / "pairs.csv", index=False)
    done = cli("evaluate", tmp_path / "embedding", "--known-pairs", tmp_path / "pairs.csv")
    assert done.code == 0 and "may treat" in done.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("phenotype drugs.csv", "two modalities"),
        ("phenotype events.csv --rank 900", "Lower --rank"),
        ("phenotype events.csv --modes diagnosis,lab", "Choose from diagnosis, drug"),
        ("phenotype events.csv --method nmf", "Choose from auto"),
        ("phenotype events.csv --method kim", "needs an outcome"),
        ("phenotype events.csv --cap 1", "no part in --method auto"),
        ("phenotype events.csv --min-patients 9999", "Lower --min-patients"),
        ("phenotype events.csv --labels one-class.csv", "one class"),
        ("phenotype events.csv --labels others.csv", "patient"),
        ("predict model other.csv", "share no code"),
        ("predict missing events.csv", "does not exist"),
        ("evaluate events.csv", "needs outcomes"),
        ("evaluate model events.csv --labels labels.csv --rank 3", "Leave out --rank"),
    ],
)
def test_mistakes_get_a_message_and_no_output(cli, tmp_path, arguments, message):
    done = cli(*arguments.split(), "--out", tmp_path / "out")
    assert done.code == 1 and message in done.err
    assert not any(tmp_path.iterdir())


def test_predict_does_not_write_over_its_input(cli):
    assert "is an input" in cli("predict", "model", "events.csv", "--out", "events.csv").err


def test_a_phenotyper_stands_for_its_model_once_fitted():
    phenotyper = ph.Phenotyper(rank=3, resamples=0)
    with pytest.raises(AttributeError, match="Call fit first"):
        phenotyper.transform  # noqa: B018
    events = ph.read("events.csv")
    model = phenotyper.fit(events)
    assert phenotyper.transform(events).equals(model.transform(events))
