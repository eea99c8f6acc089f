import os
import subprocess
import sys

import numpy as np
import pandas as pd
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


def test_a_console_without_a_names_letters_gets_no_traceback(tmp_path):
    features = pd.DataFrame({"modality": "drug", "code": ["a", "b"], "name": ["x", "Café"]})
    ph.Embedding(features, np.ones((2, 2), np.float32)).save(tmp_path)
    command = [sys.executable, "-m", "phenoloom", "neighbors", tmp_path, "a"]
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert b"Caf?" in subprocess.run(command, capture_output=True, env=environment).stdout
