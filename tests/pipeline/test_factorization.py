from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import phenoloom as ph
from phenoloom.phenotypes.tensor_input import read_tensor

_RNG = np.random.default_rng(0)
DENSE = np.einsum("ir,jr,kr->ijk", *(_RNG.integers(0, 3, (size, 2)) for size in (30, 8, 9)))
DENSE = DENSE[tuple(slice(index.max() + 1) for index in DENSE.nonzero())]


def test_every_form_of_a_tensor_gives_the_same_factors(cli, tmp_path):
    cells = sparse.coo_array(DENSE)
    np.savetxt(
        tmp_path / "cells.tns", np.column_stack([*np.add(cells.coords, 1), cells.data]), "%d"
    )
    assert cli("phenotype", tmp_path / "cells.tns", "--rank", 2, "--out", tmp_path / "cp").code == 0
    saved = ph.load(tmp_path / "cp")
    assert saved.relative_error < 0.01
    for form in (DENSE, cells, (cells.coords, cells.data)):
        np.testing.assert_allclose(ph.factorize(form, 2).weights, saved.weights)
    np.testing.assert_allclose(saved.to_tensorly().to_tensor(), DENSE, atol=0.05)


def test_the_papers_terms_apply_to_a_tensor():
    outcome = (DENSE.sum(axis=(1, 2)) > np.median(DENSE.sum(axis=(1, 2)))).astype(float)
    fit = ph.factorize(DENSE, 2, method="kim", labels=outcome)
    assert fit.history["objective"].is_monotonic_decreasing
    assert fit.history["objective"].iloc[-1] > fit.relative_error**2


@pytest.mark.parametrize(
    ("text", "message"),
    [("1 1 -2\n", "negative"), ("1 1 1 2\n1 1 2\n", "cell 2"), ("1.5 1 2\n", "whole number")],
)
def test_a_bad_cell_is_named(tmp_path, text, message):
    (tmp_path / "cells.tns").write_text(text)
    with pytest.raises(ph.InputError, match=message):
        ph.factorize(tmp_path / "cells.tns", 1)


@settings(max_examples=200)
@given(st.text("012 .-e#\n\x00n", max_size=20))
def test_any_text_gives_a_tensor_or_a_message(tmp_path_factory, text):
    (path := tmp_path_factory.getbasetemp() / "cells.tns").write_text(text)
    with suppress(ph.PhenoloomError):
        assert read_tensor(path).squared_norm > 0
