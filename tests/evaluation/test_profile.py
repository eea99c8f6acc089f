import json
from collections import Counter
from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phenoloom.cooccurrence.counting import count_events
from phenoloom.data.assembly import events_from_table
from phenoloom.data.provenance import Provenance, RollupCoverage, RowAccount
from phenoloom.evaluation.distributions import cooccurrence_histogram, take_census
from phenoloom.evaluation.profile import Profile, build_profile
from phenoloom.runtime.errors import InputError
from tests.builders import events_of, random_frame


@given(st.integers(0, 10_000))
def test_the_census_counts_distinct_patients(seed):
    frame = random_frame(seed, rows=120)
    census, person = take_census(events_from_table(frame)), frame["patient_id"]
    by_code = person.groupby([frame["modality"], frame["code"]]).nunique()
    assert census.features["patients"].tolist() == by_code.tolist()
    by_modality = person.groupby(frame["modality"])
    assert census.modalities["patients"].tolist() == by_modality.nunique().tolist()
    assert census.modalities["events"].tolist() == by_modality.size().tolist()
    assert sorted(census.lengths) == sorted(person.value_counts())


@given(st.integers(0, 10_000), st.sampled_from([("a",), ("a", "b"), ("a", "b", "c")]))
def test_cooccurrence_bins_hold_the_pairs_that_fall_in_them(seed, modalities):
    events = events_from_table(random_frame(seed, modalities=modalities))
    counts = count_events(events, window="patient", threads=1)
    modality = counts.features["modality"].to_numpy()
    cells = [
        (f"{modality[a]} and {modality[b]}", count)
        for a, b, count in counts.pairs[["a", "b", "count"]].to_numpy()
        if len(modalities) == 1 or modality[a] != modality[b]
    ]
    histogram = cooccurrence_histogram(counts)
    assert histogram["count"].sum() == len(cells)
    for series, low, high, found in histogram.to_numpy():
        assert found == Counter(name for name, count in cells if low <= count <= high)[series]


def test_a_profile_names_no_patient_and_no_rare_code(tmp_path):
    rows = [(f"secret{i}", "drug", "common") for i in range(11)]
    rows += [(f"secret{i}", "drug", "rare") for i in range(10)]
    build_profile(events_of(rows)).save(tmp_path / "profile")
    text = "".join(pd.read_parquet(file).to_csv() for file in tmp_path.rglob("*.parquet"))
    text += (tmp_path / "profile/manifest.json").read_text()
    assert "common" in text
    assert "rare" not in text
    assert "secret" not in text


def test_saving_keeps_everything(tmp_path):
    provenance = Provenance(
        formats=("flat",),
        accounts=(RowAccount("events.csv", 400, {"no code": 3}),),
        coverage=(RollupCoverage("diagnosis", "ccs", 200, 190, 8, 7),),
    )
    events = replace(events_from_table(random_frame(0)), provenance=provenance)
    profile = build_profile(events, counts=count_events(events), settings={"seed": 3})
    profile.save(tmp_path / "profile")
    loaded = Profile.load(tmp_path / "profile")
    assert loaded.provenance == provenance
    assert (loaded.statement, loaded.facts) == (profile.statement, profile.facts)
    assert loaded.settings == {"seed": 3}
    pd.testing.assert_frame_equal(loaded.cooccurrence, profile.cooccurrence)

    manifest = tmp_path / "profile/manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"provenance": None}))
    with pytest.raises(InputError, match="is damaged"):
        Profile.load(tmp_path / "profile")
