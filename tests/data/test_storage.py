import errno
import json

import pandas as pd
import pytest

from phenoloom.data.atomic import atomic_file
from phenoloom.data.spreadsheet import write_csv
from phenoloom.data.storage import open_result, result_folder, save_result
from phenoloom.runtime.errors import InputError


def save(path, value=1, kind="counts", table="table"):
    save_result(path, kind, {table: pd.DataFrame({"x": [value]})}, {"seed": 7})


def value_in(path):
    return open_result(path).frame("table")["x"].item()


def test_a_second_save_replaces_the_result_and_keeps_the_users_files(tmp_path):
    out = tmp_path / "out"
    save(out, table="stale")
    (out / "notes.txt").write_text("mine")
    save(out, 2)
    assert value_in(out) == 2
    assert sorted(f.name for f in out.iterdir()) == ["manifest.json", "notes.txt", "table.parquet"]
    assert [f.name for f in tmp_path.iterdir()] == ["out"]


def test_a_users_files_survive_inside_the_parts_of_a_run(tmp_path):
    for value in (1, 2):
        with result_folder(tmp_path / "run", "run", {}) as folder:
            save(folder / "embedding", value, "embedding")
        (tmp_path / "run" / "embedding" / f"plot{value}.png").write_text("mine")
    assert (tmp_path / "run" / "embedding" / "plot1.png").read_text() == "mine"
    assert open_result(tmp_path / "run", "embedding").frame("table")["x"].item() == 2


@pytest.mark.parametrize("manifest", [None, '{"name": "a web app", "kind": "counts"}', "[]"])
def test_a_folder_that_phenoloom_did_not_make_is_left_alone(tmp_path, manifest):
    (tmp_path / "thesis.doc").write_text("mine")
    if manifest:
        (tmp_path / "manifest.json").write_text(manifest)
    with pytest.raises(InputError, match="did not make"):
        save(tmp_path)
    assert (tmp_path / "thesis.doc").read_text() == "mine"


def test_a_result_of_another_kind_is_not_replaced(tmp_path):
    save(tmp_path / "out")
    with pytest.raises(InputError, match="'counts' result"):
        save(tmp_path / "out", 2, "embedding")
    assert value_in(tmp_path / "out") == 1


@pytest.mark.parametrize(
    ("failure", "seen"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "full"), InputError)],
)
def test_a_failed_write_leaves_what_was_there(tmp_path, failure, seen):
    save(tmp_path / "out")
    (tmp_path / "file.csv").write_text("old")
    with pytest.raises(seen), result_folder(tmp_path / "out", "counts", {}) as folder:
        (folder / "table.parquet").write_text("half")
        raise failure
    with pytest.raises(seen), atomic_file(tmp_path / "file.csv") as draft:
        draft.write_text("half")
        raise failure
    assert value_in(tmp_path / "out") == 1
    assert (tmp_path / "file.csv").read_text() == "old"
    assert sorted(f.name for f in tmp_path.iterdir()) == ["file.csv", "out"]


def test_a_newer_format_is_refused(tmp_path):
    save(tmp_path / "out")
    manifest = tmp_path / "out" / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    with pytest.raises(InputError, match=r"format version 99.*Upgrade"):
        open_result(tmp_path / "out")


def test_a_truncated_table_is_named(tmp_path):
    save(tmp_path / "out")
    table = tmp_path / "out" / "table.parquet"
    table.write_bytes(table.read_bytes()[:-9])
    with pytest.raises(InputError, match=r"damaged: table\.parquet"):
        value_in(tmp_path / "out")


def test_csv_text_cannot_start_a_formula(tmp_path):
    text = ["=1+1", "+A1", "-5+1", "@SUM(A1)", " =1", "\tx", "-5", "042"]
    write_csv(pd.DataFrame({"=name": text, "weight": -1.5}), tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv", dtype=str)
    assert written["'=name"].tolist() == ["'" + cell for cell in text[:6]] + text[6:]
    assert set(written["weight"]) == {"-1.5"}
