import numpy as np
import pandas as pd
import pytest
from gensim.models import KeyedVectors

import phenoloom as ph


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("embedding")
    icu = ph.simulate("icu", patients=600, out=folder / "icu")
    ph.embed(icu.events, dim=12, min_patients=16).save(folder / "embedding")
    return folder


@pytest.fixture(autouse=True)
def _inside(folder, monkeypatch):
    monkeypatch.chdir(folder)


def test_counting_first_gives_the_same_vectors(cli):
    assert cli("count", "icu/events.parquet", "--out", "counts").code == 0
    assert cli("embed", "counts", "--dim", 12, "--min-patients", 16, "--out", "again").code == 0
    np.testing.assert_array_equal(ph.load("again").vectors, ph.load("embedding").vectors)


def test_neighbors_come_by_modality_and_a_rare_code_is_explained(cli):
    done = cli("neighbors", "embedding", "atrial fibrillation", "--top", 3)
    assert [line.split()[0] for line in done.out.splitlines()[1:]] == ["diagnosis"] * 3 + [
        "drug"
    ] * 3
    rare = ph.load("embedding").excluded["code"][0]
    assert "fewer than 16 patients" in cli("neighbors", "embedding", rare).err
    assert "Did you mean fibrillation" in cli("neighbors", "embedding", "fibrilation").err


def test_exports_hold_every_vector_with_its_code_and_name(cli):
    embedding = ph.load("embedding")
    assert cli("export", "embedding", "--out", "vectors.txt").code == 0
    loaded = KeyedVectors.load_word2vec_format("vectors.txt")
    np.testing.assert_array_equal(loaded.vectors, embedding.vectors)
    assert "diagnosis:ICD9CM/427.31|Atrial_fibrillation" in loaded
    assert cli("export", "embedding", "--out", "vectors.csv").code == 0
    table = pd.read_csv("vectors.csv")
    assert table["name"].tolist() == embedding.features["name"].tolist()
    np.testing.assert_allclose(table.filter(like="dim_"), embedding.vectors, rtol=1e-6)


def test_a_new_patient_is_most_like_the_one_whose_record_they_have(cli):
    events = pd.read_parquet("icu/events.parquet")
    events.query("patient_id == 'P007'").assign(patient_id="new").to_csv("new.csv", index=False)
    done = cli("patients", "embedding", "icu/events.parquet", "new.csv", "--like", "new")
    assert done.out.splitlines()[1].split() == ["P007", "1.000"]


def test_evaluate_scores_known_pairs(cli):
    done = cli("evaluate", "embedding", "--known-pairs", "icu/known_pairs.csv")
    scores = ph.evaluate_embedding("embedding", known_pairs="icu/known_pairs.csv")["known_pairs"]
    assert all(auc > 0.8 and f"{auc:.3f}" in done.out for auc in scores["auc"])


def test_reproduce_claime_has_six_panels_of_six_methods(cli):
    done = cli("reproduce", "claime", "--repetitions", 1, "--scale", 0.005, "--out", "figure")
    errors = pd.read_csv("figure/errors.csv")
    assert done.code == 0 and "figure2.png" in done.out
    assert errors.groupby(["setting", "varied"])["method"].nunique().tolist() == [6] * 6
    assert errors["error"].between(0, 8**0.5).all()
