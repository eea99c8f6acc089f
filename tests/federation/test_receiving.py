import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import phenoloom as ph
from phenoloom.data.sealing import seal
from phenoloom.data.storage import write_table
from tests.federation.sites import clustered_frame, edit_manifest

KINDS = {"embedding": {}, "counts": {"kind": "counts"}, "exact": {"kind": "counts", "min_cell": 1}}


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder, frame = tmp_path_factory.mktemp("shares"), clustered_frame(0)
    return folder, {k: ph.share(frame, out=folder / k, **options) for k, options in KINDS.items()}


@pytest.fixture
def received(originals, tmp_path):
    return lambda kind: shutil.copytree(originals[0] / kind, tmp_path / kind, dirs_exist_ok=True)


@pytest.fixture
def refusal(cli, tmp_path):
    def merge(folder):
        finished = cli("merge", folder, "--out", tmp_path / "merged")
        assert finished.code == 1 and str(folder) in finished.err
        assert not (tmp_path / "merged").exists()
        return finished.err

    return merge


@pytest.mark.parametrize("kind", KINDS)
def test_a_share_comes_back_as_it_was_sent(originals, received, kind):
    folder = received(kind)
    (folder / ".DS_Store").write_text("added on the way")
    sent, loaded = originals[1][kind], ph.load(folder)
    assert (loaded.site, loaded.statement) == (sent.site, sent.statement)
    pd.testing.assert_frame_equal(loaded.content.features, sent.content.features)
    part = "vectors" if kind == "embedding" else "pairs"
    np.testing.assert_array_equal(getattr(loaded.content, part), getattr(sent.content, part))


@pytest.mark.parametrize("kind", KINDS)
def test_any_file_cut_changed_or_missing_is_refused(received, refusal, kind):
    for file in list(received(kind).iterdir()):
        whole = file.read_bytes()
        at = whole.index(b"0") if file.suffix == ".json" else len(whole) // 2
        for damaged in (whole[:-9], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            file.write_bytes(damaged)
            assert file.name in refusal(file.parent)
        file.unlink()
        assert file.name in refusal(file.parent)
        file.write_bytes(whole)


def test_an_edited_or_unsealed_manifest_is_refused(received, refusal):
    for change in (lambda m: m["settings"].update(window=30), lambda m: m.pop("seal")):
        edit_manifest(folder := received("counts"), change, reseal=False)
        assert "manifest.json was edited" in refusal(folder)


@pytest.mark.parametrize(
    ("section", "name", "value"),
    [
        ("settings", "window", -1),
        ("settings", "window", [1]),
        ("settings", "kind", "rows"),
        ("settings", "rollups", ["\x1b[2J"]),
        ("settings", "dim", 10**9),
        ("site", "name", "\x1b]0;title\x07"),
        ("site", "precision", float("inf")),
        ("site", "precision", -1),
        ("site", "precision", 10**400),
        ("site", "patients", "many"),
        ("site", "min_cell", 0),
        ("site", "fingerprint", None),
        ("site", "privacy", {"epsilon": 1}),
    ],
)
def test_a_resealed_manifest_is_checked_entry_by_entry(received, refusal, section, name, value):
    edit_manifest(folder := received("embedding"), lambda m: m[section].update({name: value}))
    assert f"no valid {name}" in refusal(folder)


@pytest.mark.parametrize(
    ("kind", "table", "change", "message"),
    [
        ("embedding", "vectors", lambda t: t.assign(vector=t["vector"] * np.nan), "not finite"),
        ("embedding", "vectors", lambda t: t.assign(vector=t["vector"] * 1e30), "larger than"),
        ("embedding", "vectors", lambda t: t.assign(vector=t["vector"].str[:2]), "length"),
        ("embedding", "vectors", lambda t: t.assign(vector=1.0), "not lists"),
        ("embedding", "vectors", lambda t: t.assign(code="same"), "repeated"),
        ("embedding", "vectors", lambda t: t.assign(code=range(len(t))), "as text"),
        ("embedding", "vectors", lambda t: t.assign(patients=3), "outside 11"),
        ("embedding", "vectors", lambda t: t.assign(patient_id="x"), "should have the columns"),
        ("embedding", "vectors", lambda t: t.assign(name="x" * 10**5), "text of over"),
        ("embedding", "vectors", lambda t: t[:0], "0 features"),
        ("counts", "pairs", lambda t: t.assign(b=10**6), "column b has values outside"),
        ("counts", "pairs", lambda t: t.assign(count=-5), "column count has values outside"),
        ("counts", "pairs", lambda t: t.assign(count=20.5), "whole numbers"),
        ("counts", "withheld", lambda t: pd.concat([t, t]), "repeated"),
        ("exact", "pairs", lambda t: t[::-1], "out of order"),
        ("exact", "pairs", lambda t: t.assign(a=-1), "column a has values outside"),
    ],
)
def test_resealed_tables_are_checked_value_by_value(
    received, refusal, kind, table, change, message
):
    folder = received(kind)
    write_table(folder, table, change(pd.read_parquet(folder / f"{table}.parquet")))
    seal(folder)
    assert message in refusal(folder)


def test_a_small_file_of_too_many_rows_is_refused_unread(received, refusal, monkeypatch):
    folder, zeros = received("exact"), np.zeros(10**6, np.int64)
    write_table(folder, "pairs", pa.table(dict.fromkeys(["a", "b", "count", "weighted"], zeros)))
    seal(folder)
    monkeypatch.setattr("phenoloom.runtime.memory._available", lambda: 50 * 2**20)
    assert (folder / "pairs.parquet").stat().st_size < 10**5
    assert "too large" in refusal(folder)


def test_other_oversized_or_odd_files_are_refused(received, refusal, tmp_path):
    folder = received("exact")
    pairs = folder / "pairs.parquet"
    pq.write_table(pq.read_table(pairs), pairs, compression="zstd")
    seal(folder)
    assert "not encoded as phenoloom writes it" in refusal(folder)
    pairs.rename(tmp_path / "elsewhere")
    pairs.symlink_to(tmp_path / "elsewhere")
    assert "not a plain file" in refusal(folder)
    (folder / "manifest.json").write_text(" " * 2**23)
    assert "too large" in refusal(folder)
