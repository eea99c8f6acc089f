import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phenoloom.runtime.errors import InputError, MissingExtraError, TooLargeError, require_extra
from phenoloom.runtime.memory import memory_limit, require_memory
from phenoloom.runtime.progress import show_progress, stage, tell
from phenoloom.runtime.threads import balanced_chunks


@given(work=st.lists(st.integers(0, 50), max_size=30), chunks=st.integers(1, 8))
def test_chunks_cover_every_row_once(work, chunks):
    spans = balanced_chunks(np.cumsum([0, *work]), chunks)
    assert len(spans) <= chunks
    assert [row for span in spans for row in range(*span)] == list(range(len(work)))


@pytest.mark.parametrize(("text", "size"), [("8GB", 2**33), ("1.5 gib", 3 * 2**29), ("2m", 2**21)])
def test_memory_sizes(text, size):
    assert memory_limit(text) == size


@pytest.mark.parametrize("text", ["8", "lots", "0GB"])
def test_a_memory_size_needs_a_unit(text):
    with pytest.raises(InputError, match="--memory"):
        memory_limit(text)


def test_a_refusal_gives_the_size_and_remedy():
    with pytest.raises(TooLargeError, match=r"The job needs about 3.0 GB.*Shrink it"):
        require_memory(3 * 2**30, "The job", "Shrink it.", "1GB")


def test_a_missing_extra_names_its_install_command():
    with pytest.raises(MissingExtraError, match=r'pip install "\.\[spark\]"'):
        require_extra("no_such_module", "spark", "Counting on Spark")


def test_progress_goes_to_standard_error_only_when_asked_and_stays_text(capsys):
    tell("unseen")
    with show_progress(), stage("[bold]Outer[/]"), stage("Inner", 2) as advance:
        advance(1)
    out, err = capsys.readouterr()
    assert out == ""
    assert err.startswith("[bold]Outer[/] (")
    assert err.count("\n") == 1
