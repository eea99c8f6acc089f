"""Groups made from cells: any sparse tensor, and the cap on counts."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from phenoloom.phenotypes.tensor import Fibres, GroupedTensor, number_rows, offsets_of
from phenoloom.runtime.errors import InputError


def from_cells(
    coordinates: Sequence[np.ndarray], values: np.ndarray, shape: tuple[int, ...]
) -> GroupedTensor:
    """The tensor with `values` at `coordinates` (one array a mode). Repeated cells add up."""
    fibre, leading = number_rows(coordinates[:-1])
    cells = values.astype(np.float32, copy=False), (fibre, coordinates[-1])
    rows = sparse.csr_array(cells, shape=(len(leading), shape[-1]))
    rows.eliminate_zeros()
    return _from_fibres(Fibres(leading, rows), shape)


def capped(tensor: GroupedTensor, cap: float) -> GroupedTensor:
    """min(O, cap): the same groups, and further ones with negative values for the excess."""
    if not cap > 0:
        raise InputError(f"--cap is {cap}. Give a count above 0, or leave it out for no cap.")
    if not len(tensor.values):
        return tensor
    peaks = np.maximum.reduceat(tensor.values, tensor.starts[:-1]).reshape(-1, tensor.code_modes)
    bounds = np.diff(offsets_of(peaks.prod(axis=1, dtype=float))[tensor.offsets])
    leading, rows = [], []
    for fibres in tensor.fibres(np.flatnonzero(bounds > cap)):
        excess = fibres.rows.astype(np.float32)
        excess.data = np.minimum(np.float32(cap) - excess.data, 0)
        excess.eliminate_zeros()
        over = np.flatnonzero(np.diff(excess.indptr))
        leading.append(fibres.leading[over])
        rows.append(excess[over].sorted_indices())
    if not rows:
        return tensor
    return tensor + _from_fibres(Fibres(np.concatenate(leading), sparse.vstack(rows)), tensor.shape)


def _from_fibres(fibres: Fibres, shape: tuple[int, ...]) -> GroupedTensor:
    """One group a fibre, except that equal fibres share one.

    Fibres can share a group when they differ only in their last leading index. In a tensor of
    co-occurrences, that joins the diagnoses of a visit again.
    """
    from phenoloom.phenotypes.slice_kernel import first_equal_rows

    leading, rows = fibres.leading, fibres.rows
    if len(shape) == 2:
        return GroupedTensor.from_modes(_patient_offsets(leading, shape), [rows])
    family, _ = number_rows(leading.T[:-1])
    codes = rows.indices.astype(np.int32, copy=False)
    first = first_equal_rows(family, rows.indptr.astype(np.int64), codes, rows.data.view(np.uint32))
    is_first = first == np.arange(len(first))
    kept, group = np.flatnonzero(is_first), (np.cumsum(is_first) - 1)[first]

    def marks(groups: np.ndarray, codes: np.ndarray, mode: int) -> sparse.csr_array:
        ones = np.ones(len(codes), np.float32)
        return sparse.csr_array((ones, (groups, codes)), shape=(len(kept), shape[mode]))

    last = len(shape) - 2
    modes = [marks(np.arange(len(kept)), leading[kept, m], m) for m in range(1, last)]
    modes += [marks(group, leading[:, last], last), rows[kept]]
    return GroupedTensor.from_modes(_patient_offsets(leading[kept], shape), modes)


def _patient_offsets(leading: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return offsets_of(np.bincount(leading[:, 0], minlength=shape[0]))
