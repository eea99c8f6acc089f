import numpy as np
import pandas as pd
import pytest

import phenoloom as ph


@pytest.fixture(scope="module")
def icu():
    return ph.simulate("icu", patients=500)


def test_four_models_under_two_protocols_beside_a_clinical_score(icu, cli, tmp_path):
    labels = icu.labels.table.eval("apache_ii = 20 * outcome + index % 15")
    labels.to_csv(tmp_path / "labels.csv", index=False)
    ph.convert(icu.events, tmp_path / "events.parquet")
    options = "--labels", tmp_path / "labels.csv", "--rank", 6, "--out", tmp_path / "study"
    done = cli("reproduce", "phenotyping", tmp_path / "events.parquet", *options)
    assert done.code == 0 and "10 folds by person" in done.err
    table = pd.read_csv(tmp_path / "study" / "comparison.csv")
    assert table["model"].tolist() == ["cp", "supervised", "similarity", "kim"] * 2 + ["apache_ii"]
    assert table["auc"][:8].between(0.6, 0.9).all() and table["auc"][8] == 1


def test_no_test_label_reaches_either_protocol(icu):
    noise = icu.labels.table.assign(outcome=np.random.default_rng(0).integers(0, 2, 500))
    table = ph.reproduce_phenotyping(icu.events, noise, rank=6, folds=3, supervision=1.0)
    assert table["auc"].between(0.4, 0.6).all()
