import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import phenoloom as ph
from phenoloom.data.assembly import events_from_table
from phenoloom.federation.fingerprint import Fingerprint
from phenoloom.federation.site import rounded_total
from tests.builders import events_of, random_frame
from tests.federation.sites import clustered_frame, folder_text


def pairs_of(**sizes):
    """So many patients with just the two codes of each name."""
    rows = [
        (f"{p}{i}", "diagnosis", code) for p, n in sizes.items() for i in range(n) for code in p
    ]
    return events_of(rows)


@pytest.mark.parametrize("kind", ["embedding", "counts"])
def test_a_folder_holds_no_id_date_path_or_rare_code(cli, tmp_path, kind):
    frame = clustered_frame(0).assign(time="2011-03-04", visit_id="stay-77", name="common")
    rare = frame.drop_duplicates("patient_id")[:10]
    rare = rare.assign(modality="drug", code="RARE-CODE", name="Rare name")
    pd.concat([frame, *[rare] * 5]).to_csv(tmp_path / "local-extract.csv", index=False)
    out = tmp_path / "local-folder"
    assert cli("share", tmp_path / "local-extract.csv", "--kind", kind, "--out", out).code == 0
    text = folder_text(out)
    for secret in ("patient-0", "2011-", "stay-77", "RARE", "Rare name", "local-", str(tmp_path)):
        assert secret not in text
    assert not re.search(r"\b20\d\d-\d\d-\d\d", text)
    statement = " ".join((out / "README.txt").read_text().split())
    assert "fewer than 11 patients. The codes left out, 1 in all" in statement
    assert "What this does not guarantee" in statement


@given(st.integers(0, 999), st.integers(2, 8), st.sampled_from([5, "visit", "patient"]))
def test_exactly_the_cells_of_enough_patients_are_released(seed, min_cell, window):
    frame = random_frame(seed, codes=4, rows=250)
    counts = ph.share(events_from_table(frame), kind="counts", min_cell=min_cell, window=window)
    counts = counts.content
    tokens = frame.assign(day=frame["time"].dt.floor("D"), key=frame["modality"] + frame["code"])
    same = ["patient_id", "key", "day", *["visit_id"] * (window == "visit")]
    tokens = tokens.drop_duplicates(same).reset_index()
    both = tokens.merge(tokens, on="patient_id").query("index_x != index_y")
    if window == "visit":
        both = both[both["visit_id_x"] == both["visit_id_y"]]
    elif window != "patient":
        both = both[(both["day_x"] - both["day_y"]).abs().dt.days <= window]
    truth = both.groupby(["key_x", "key_y"])["patient_id"].nunique()
    keys = (counts.features["modality"] + counts.features["code"]).tolist()
    expected = {
        (a, b): n * (n >= min_cell) for (a, b), n in truth.items() if a <= b and {a, b} <= set(keys)
    }
    found = {(keys[c.a], keys[c.b]): c.patients for c in counts.pairs.itertuples()}
    assert found == expected


def test_the_tables_are_the_same_whatever_a_withheld_cell_holds(tmp_path):
    folders = []
    for hidden in (1, 4, 10):
        folders.append(tmp_path / str(hidden))
        ph.share(pairs_of(ab=120, cd=31, ac=hidden), kind="counts", out=folders[-1])
    for name in ("features.parquet", "pairs.parquet", "withheld.parquet", "README.txt"):
        assert (folders[0] / name).read_bytes() == (folders[1] / name).read_bytes()
        assert (folders[0] / name).read_bytes() == (folders[2] / name).read_bytes()
    assert pd.read_parquet(folders[0] / "withheld.parquet").to_dict("list") == {"a": [0], "b": [2]}


def test_one_patient_with_many_events_is_a_small_cell():
    rows = [("one", "diagnosis", code) for code in "ac" * 5]
    frame = pd.concat([pairs_of(ab=20, cd=20).to_pandas(), events_of(rows).to_pandas()])
    pairs = ph.share(frame, kind="counts").content.pairs.set_index(["a", "b"])["count"]
    assert (pairs[0, 1], pairs[0, 2], pairs[0, 0]) == (20, 0, 0)


def test_the_dimension_stays_far_below_the_number_of_features():
    frame = clustered_frame(0)
    assert ph.share(frame, dim=72).content.dim == 72 // 4
    assert ph.share(frame).content.dim <= 72 // 8
    assert ph.share(frame, dim=40, min_cell=1).content.dim == 40
    with pytest.raises(ph.InputError, match="--kind counts"):
        ph.share(pairs_of(ab=20, ac=20))


def test_an_embedding_holds_only_rounded_numbers_of_patients():
    shared = ph.share(clustered_frame(0, patients=657))
    assert list(shared.content.features) == ["modality", "code", "name", "patients"]
    assert (shared.content.features["patients"] % 11 == 0).all()
    assert shared.site.patients == 600
    assert [rounded_total(n, 11) for n in (11, 99, 4321, 133_816)] == [11, 11, 4300, 130_000]


def test_the_share_ignores_row_order_threads_and_batches(tmp_path):
    frame = clustered_frame(0, patients=3000)
    frame.sample(frac=1, random_state=0).to_parquet(tmp_path / "shuffled.parquet")
    first = ph.share(frame, threads=1)
    second = ph.share(tmp_path / "shuffled.parquet", threads=2, memory="1MB")
    assert first.site == second.site
    np.testing.assert_array_equal(first.content.vectors, second.content.vectors)


def test_the_fingerprint_follows_ids_and_records_but_not_batches():
    def digest(*frames):
        fingerprint = Fingerprint()
        list(fingerprint.watching(events_from_table(frame) for frame in frames))
        return fingerprint.digest

    frame = clustered_frame(0, patients=50)
    early = frame["patient_id"] < "patient-0-2"
    assert digest(frame) == digest(frame[early], frame[~early])
    renamed = frame.assign(patient_id=frame["patient_id"] + "x")
    assert len({digest(frame), digest(frame[1:]), digest(renamed)}) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--kind", "rows"], "--kind is 'rows'"),
        (["--kind", "counts", "--dim", 5], "--dim does not apply"),
        (["--kind", "counts", "--epsilon", 1], "--epsilon does not apply"),
        (["--epsilon", 8], "needs --vocabulary"),
        (["--epsilon", "nan", "--vocabulary", "v.csv"], "--epsilon is nan"),
        (["--epsilon", 8, "--delta", 0, "--vocabulary", "v.csv"], "--delta is 0"),
        (["--delta", 1e-6], "--delta does not apply"),
        (["--site", "/data/north"], "--site is"),
        (["--min-cell", 5000], "No code has 5000 patients"),
    ],
)
def test_mistaken_options_are_named(cli, tmp_path, options, message):
    clustered_frame(0, patients=50).to_csv(tmp_path / "e.csv", index=False)
    finished = cli("share", tmp_path / "e.csv", *options, "--out", tmp_path / "out")
    assert finished.code == 1 and message in finished.err
    assert not (tmp_path / "out").exists()
