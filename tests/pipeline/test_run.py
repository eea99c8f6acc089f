import json
import subprocess
import sys

import pandas as pd
import pytest

import phenoloom as ph
from phenoloom.simulation.icu import simulate_icu

QUICK = ["--rank", 4, "--resamples", 0, "--folds", 2]


@pytest.fixture(scope="module")
def icu(tmp_path_factory):
    folder, cohort = tmp_path_factory.mktemp("icu"), simulate_icu(patients=600)
    for name, table in {"events": cohort.events.to_pandas(), "labels": cohort.labels.table}.items():
        named = table.assign(patient_id="MRN-" + table["patient_id"])
        named.to_csv(folder / f"{name}.csv", index=False)
    cohort.known_pairs.to_csv(folder / "pairs.csv", index=False)
    return folder


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*.*")}


def test_the_demo_recovers_its_planted_phenotypes(cli, tmp_path):
    finished = cli("demo", "--out", tmp_path / "demo")
    assert finished.out.splitlines()[-1] == str(tmp_path / "demo" / "report.html")
    metrics = json.loads((tmp_path / "demo" / "metrics.json").read_text())
    assert metrics["planted_phenotypes"]["recognisable"] >= 9
    assert metrics["prediction"]["auroc"] > 0.7
    assert metrics["embedding"]["known_pairs"]["may treat"]["auc"] > 0.9
    assert ph.load(tmp_path / "demo").model.rank == metrics["phenotypes"]["rank"]


def test_row_order_and_threads_change_no_byte_of_a_run(cli, icu, tmp_path):
    for name in ("events.csv", "labels.csv", "pairs.csv"):
        rows = pd.read_csv(icu / name, dtype=str)
        rows.sample(frac=1, random_state=0).to_csv(tmp_path / name, index=False)
    for folder, threads in ((icu, 1), (tmp_path, 3)):
        inputs = ["--labels", folder / "labels.csv", "--known-pairs", folder / "pairs.csv"]
        out = ["--threads", threads, "--out", tmp_path / f"run{threads}"]
        assert cli("run", folder / "events.csv", *inputs, *QUICK, *out).code == 0
    first, second = contents(tmp_path / "run1"), contents(tmp_path / "run3")
    assert [name for name in first if first[name] != second[name]] == []


def test_a_run_holds_no_patient_id_or_path(cli, icu, tmp_path):
    cli(
        "run", icu / "events.csv", "--labels", icu / "labels.csv", *QUICK, "--out", tmp_path / "run"
    )
    files = list((tmp_path / "run").rglob("*.*"))
    text = "".join(
        pd.read_parquet(file).to_csv() if file.suffix == ".parquet" else file.read_text("utf-8")
        for file in files
    )
    ids = pd.read_csv(icu / "labels.csv", dtype=str)["patient_id"]
    assert len(files) > 10
    assert [private for private in [*ids, str(icu)] if private in text] == []


def test_one_modality_without_labels_gives_an_embedding_alone(icu, tmp_path):
    result = ph.run(icu / "events.csv", modalities="drug", out=tmp_path / "run")
    assert result.model is None
    assert set(result.embedding.features["modality"]) == {"drug"}
    assert "No phenotypes were sought" in result.report.read_text("utf-8")


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda e, y: (e.drop(columns="code"), y), [], "code"),
        (lambda e, y: (e[:0], y), [], "no events"),
        (lambda e, y: (e[e["modality"] == "drug"], y), [], "two modalities"),
        (lambda e, y: (e, y.assign(outcome=0)), [], "outcome"),
        (lambda e, y: (e, y.assign(patient_id=y["patient_id"] + "x")), [], "patient"),
        (lambda e, y: (e, y), ["--rank", 5000], "--rank"),
        (lambda e, y: (e, y), ["--dim", 5000], "--dim"),
        (lambda e, y: (e, y), ["--known-pairs", "absent.csv"], "absent.csv"),
    ],
)
def test_bad_input_is_explained_and_writes_nothing(cli, icu, tmp_path, change, options, cause):
    tables = (pd.read_csv(icu / name, dtype=str) for name in ("events.csv", "labels.csv"))
    events, labels = change(*tables)
    events.to_csv(tmp_path / "e.csv", index=False)
    labels.to_csv(tmp_path / "y.csv", index=False)
    inputs = [tmp_path / "e.csv", "--labels", tmp_path / "y.csv"]
    finished = cli("run", *inputs, *options, "--out", tmp_path / "out")
    assert finished.code == 1
    assert cause in finished.err.split("Error: ")[1]
    assert sorted(file.name for file in tmp_path.iterdir()) == ["e.csv", "y.csv"]


def test_a_run_that_is_killed_while_writing_leaves_the_earlier_one_whole(cli, icu, tmp_path):
    arguments = [
        "run",
        str(icu / "events.csv"),
        "--modalities",
        "drug",
        "--out",
        str(tmp_path / "r"),
    ]
    cli(*arguments)
    before = contents(tmp_path / "r")
    dying = (
        "import os, sys; from phenoloom.pipeline import run_result; from phenoloom.cli import app;"
        "run_result.write_json = lambda *_: os._exit(9); app.main(sys.argv[1:])"
    )
    killed = subprocess.run([sys.executable, "-c", dying, *arguments, "--dim", "3"], check=False)
    assert killed.returncode == 9
    assert contents(tmp_path / "r") == before
    assert cli(*arguments, "--dim", 3).code == 0
    assert ph.load(tmp_path / "r").embedding.dim == 3
    assert [file.name for file in tmp_path.iterdir()] == ["r"]
