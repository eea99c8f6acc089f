import subprocess
import sys

import pytest

import phenoloom as ph


def test_help_loads_no_numerical_library():
    script = "import sys, phenoloom.cli.app; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "typer" in loaded.split()
    assert not {"numpy", "numba", "pandas", "pyarrow", "duckdb"} & set(loaded.split())


@pytest.mark.parametrize("name", [name for name in ph.__all__ if name != "__version__"])
def test_every_public_name_is_callable_and_documented(name):
    assert callable(getattr(ph, name))
    assert getattr(ph, name).__doc__
