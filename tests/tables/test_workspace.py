from pathlib import Path

import pytest

import phenoloom as ph
from phenoloom.tables.workspace import Workspace


def test_the_scratch_folder_is_private_and_goes_with_the_workspace():
    with Workspace() as workspace:
        assert workspace.folder.stat().st_mode & 0o077 == 0
    assert not workspace.folder.exists()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_names_the_scratch_folder():
    with pytest.raises(ph.InputError, match="TMPDIR"), Workspace():
        Path("/dev/full").write_text("rows")


def test_a_query_beyond_the_memory_limit_names_the_option():
    with pytest.raises(ph.TooLargeError, match="--memory"), Workspace(1, "10MB") as workspace:
        workspace.sql("SELECT list(i) FROM range(100_000_000) AS numbers(i)").fetchall()
