"""Results of synthetic patients as version 0.1.0 saved them. They are never made again."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import phenoloom as ph

SAVED = Path(__file__).with_name("format-1")
RESULTS = [
    manifest.parent.relative_to(SAVED).as_posix()
    for manifest in sorted(SAVED.rglob("manifest.json"))
    if manifest.parent.name != "meds"
]


@pytest.mark.parametrize("name", RESULTS)
def test_every_table_comes_through_loading_and_saving_whole(name, tmp_path):
    ph.load(SAVED / name).save(tmp_path / "again")
    tables = list((SAVED / name).rglob("*.parquet"))
    assert tables
    for table in tables:
        old, new = map(
            pd.read_parquet, (table, tmp_path / "again" / table.relative_to(SAVED / name))
        )
        pd.testing.assert_frame_equal(new[old.columns], old, check_dtype=False)


@pytest.mark.parametrize("model", ["run", "kim", "share-model"])
@pytest.mark.parametrize("events", ["events.parquet", "meds"])
def test_models_give_the_risks_that_they_gave(model, events):
    risks = ph.predict(SAVED / model, SAVED / events, SAVED / "ages.csv")["risk"]
    np.testing.assert_allclose(risks, pd.read_csv(SAVED / "risks.csv")[model], atol=1e-4)


@pytest.mark.parametrize(
    ("share", "merged"), [("share-embedding", "merged-embedding"), ("share-exact", "merged-counts")]
)
def test_shares_and_merges_still_merge(share, merged):
    assert ph.merged_sites(ph.merge(SAVED / share, SAVED / merged))["site"].tolist() == ["a", "b"]


def test_a_run_still_draws_its_report(tmp_path):
    page = ph.report(shutil.copytree(SAVED / "run", tmp_path / "run")).read_text("utf-8")
    assert "The records of 400 patients were read." in page
