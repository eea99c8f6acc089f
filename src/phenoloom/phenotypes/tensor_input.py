"""Any sparse tensor as input: a .tns or .npz file, COO arrays, or a sparse or dense array."""

import zlib
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from scipy import sparse

from phenoloom.phenotypes.fibres import from_cells
from phenoloom.phenotypes.tensor import GroupedTensor
from phenoloom.runtime.errors import InputError
from phenoloom.runtime.memory import require_memory

_LAYOUT = "Each line must hold a cell's indices and then its value, separated by blanks."
# Single precision must hold the squares of a tensor's values, and their sums.
_SMALLEST_PEAK, _LARGEST_PEAK = 1e-12, 1e12


def read_tensor(source: Any) -> GroupedTensor:
    """`source` is a file, an array, or (coordinates, values) with an optional shape after them.

    Coordinates count from 0, and have the shape (modes, cells) or (cells, modes).
    """
    if isinstance(source, GroupedTensor):
        return source
    if isinstance(source, str | PathLike):
        return _read_file(Path(source))
    if isinstance(source, tuple) and len(source) in (2, 3):
        return _from_arrays(*source)
    if isinstance(source, np.ndarray) and source.ndim:
        return _checked("The tensor", source.nonzero(), source[source != 0], source.shape)
    cells = source.tocoo() if sparse.issparse(source) else source
    if all(hasattr(cells, part) for part in ("coords", "data", "shape")):
        return _checked("The tensor", cells.coords, cells.data, cells.shape)
    raise InputError(
        f"A {type(source).__name__} is not a tensor. Give a .tns file, a sparse or dense array, "
        "or the pair (coordinates, values)."
    )


def _read_file(path: Path) -> GroupedTensor:
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give a .tns or .npz file.")
    try:
        if path.suffix.lower() == ".npz":
            cells = sparse.load_npz(path).tocoo()
            return _checked(path.name, cells.coords, cells.data, cells.shape)
        table = pd.read_csv(path, sep=r"\s+", comment="#", header=None, dtype=float)
    except InputError:
        raise
    except (ValueError, OSError, EOFError, KeyError, BadZipFile, zlib.error) as error:
        raise InputError(f"Cannot read {path.name}: {str(error).strip()}. {_LAYOUT}") from None
    *coordinates, values = (table[column].to_numpy() for column in table)
    # The format counts from 1, and some programs write it from 0.
    first = 0 if any((column == 0).any() for column in coordinates) else 1
    return _checked(path.name, [column - first for column in coordinates], values, None)


def _from_arrays(coordinates: Any, values: Any, shape: Any = None) -> GroupedTensor:
    try:
        coordinates, values = np.asarray(coordinates), np.ravel(values)
        by_mode = coordinates if coordinates.shape[1] == len(values) else coordinates.T
        agree = by_mode.shape[1:] == values.shape
    except (ValueError, IndexError):
        agree = False
    if not agree:
        raise InputError("The coordinates and values differ in length. Give one of each a cell.")
    return _checked("The tensor", by_mode, values, shape)


def _checked(
    name: str, coordinates: Any, values: np.ndarray, shape: Sequence[int] | None
) -> GroupedTensor:
    if len(coordinates) < 2:
        raise InputError(f"{name} needs at least two indices and a value for a cell. {_LAYOUT}")
    if any(array.dtype.kind not in "biuf" for array in (*coordinates, values)):
        raise InputError(f"{name} holds something other than real numbers. Give numbers only.")
    if shape is not None and len(shape) != len(coordinates):
        raise InputError(f"The shape has {len(shape)} modes and the cells have {len(coordinates)}.")

    def refuse(valid: np.ndarray, problem: str) -> None:
        if not valid.all():
            raise InputError(f"{name}, cell {valid.argmin() + 1}: {problem}")

    refuse(~np.isnan(values), f"an index or the value is missing. {_LAYOUT}")
    refuse(values >= 0, "the value is negative, which non-negative factors cannot fit.")
    peak = float(values.max(initial=0))
    if not peak:
        raise InputError(f"{name} has no value above 0, so there is nothing to factorize.")
    if not _SMALLEST_PEAK <= peak <= _LARGEST_PEAK:
        raise InputError(
            f"{name} has values up to {peak:g}. Scale it so that its largest is between "
            f"{_SMALLEST_PEAK:g} and {_LARGEST_PEAK:g}."
        )
    for mode, column in enumerate(coordinates):
        size = 2**31 - 1 if shape is None else shape[mode]
        valid = (column >= 0) & (column < size)
        if column.dtype.kind == "f":
            valid &= column == np.floor(column)
        refuse(valid, f"index {mode + 1} must be a whole number within a mode of size {size:,}.")
    sizes = tuple(map(int, [c.max() + 1 for c in coordinates] if shape is None else shape))
    job = f"A tensor of {' x '.join(f'{size:,}' for size in sizes)}"
    require_memory(64 * sum(sizes) + 40 * len(values), job, "Number each mode without gaps.")
    return from_cells([c.astype(np.int32, copy=False) for c in coordinates], values, sizes)
