"""The patient tensor, kept as groups and never expanded.

Patient i's slice is a sum of outer products, one a group g, such as a visit:

    O_i = sum_g x_g1 o x_g2 o ...

where x_gm counts the group's codes in mode m. Storage and work follow the sum of the parts' sizes,
not their product.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from phenoloom.runtime.threads import Pool, balanced_chunks

_ENTRIES_A_CHUNK = 100_000
_MOST_CHUNKS = 32
# The kernel is compiled for this many columns and for half as many.
_WIDEST = 64
_CELLS_A_BATCH = 4_000_000
# Expanding one cell takes as long as this many steps of an inner product between groups.
_COST_OF_A_CELL = 20


@dataclass(frozen=True, eq=False)
class Fibres:
    """Cells, as one sparse row over the last mode for each setting of the other indices."""

    leading: np.ndarray  # (fibres, order - 1): the patient and the other codes; sorted rows.
    rows: sparse.csr_array  # (fibres, size of the last mode)


@dataclass(frozen=True, eq=False, repr=False)
class GroupedTensor:
    shape: tuple[int, ...]  # Patients, then the size of each code mode.
    offsets: np.ndarray  # int64 (patients + 1,): each patient's groups.
    starts: np.ndarray  # int64 (groups * code modes + 1,): the entries of each part of a group.
    codes: np.ndarray  # int32: numbered on through the modes, from `first_codes`.
    values: np.ndarray  # float32
    unpaired: int = 0  # Events that met no event of some other mode, and so are in no cell.

    @classmethod
    def from_modes(cls, offsets: np.ndarray, modes: Sequence[sparse.csr_array]) -> "GroupedTensor":
        """`modes` are (groups, codes). A group that lacks a mode is zero, and is left out."""
        lengths = np.column_stack([np.diff(mode.indptr) for mode in modes])
        kept = np.flatnonzero(lengths.all(axis=1))
        entries = sparse.hstack(modes, format="csr")
        if len(kept) < len(lengths):
            entries = entries[kept]
        return cls(
            (len(offsets) - 1, *(mode.shape[1] for mode in modes)),
            np.searchsorted(kept, offsets),
            offsets_of(lengths[kept].ravel()),
            entries.indices.astype(np.int32, copy=False),
            entries.data.astype(np.float32, copy=False),
        )

    @classmethod
    def stack(cls, tensors: Sequence["GroupedTensor"]) -> "GroupedTensor":
        """The patients of each tensor, one after another."""
        return cls(
            (sum(tensor.shape[0] for tensor in tensors), *tensors[0].shape[1:]),
            offsets_of(np.concatenate([np.diff(tensor.offsets) for tensor in tensors])),
            offsets_of(np.concatenate([np.diff(tensor.starts) for tensor in tensors])),
            np.concatenate([tensor.codes for tensor in tensors]),
            np.concatenate([tensor.values for tensor in tensors]),
            sum(tensor.unpaired for tensor in tensors),
        )

    def __repr__(self) -> str:
        size = " x ".join(f"{size:,}" for size in self.shape)
        return f"GroupedTensor({size}, {self.offsets[-1]:,} groups, {len(self.codes):,} entries)"

    def __add__(self, other: "GroupedTensor") -> "GroupedTensor":
        both = GroupedTensor.stack([self, other])
        in_turn = both.take(np.arange(both.shape[0]).reshape(2, -1).T.ravel())
        offsets = in_turn.offsets[::2].copy()
        return replace(in_turn, shape=self.shape, offsets=offsets, unpaired=both.unpaired)

    @property
    def code_modes(self) -> int:
        return len(self.shape) - 1

    @property
    def first_codes(self) -> np.ndarray:
        return offsets_of(np.array(self.shape[1:]))

    @property
    def part_sizes(self) -> np.ndarray:
        """(groups, code modes): how many codes each group has in each mode."""
        return np.diff(self.starts).reshape(-1, self.code_modes)

    @cached_property
    def entry_offsets(self) -> np.ndarray:
        """(patients + 1,): each patient's entries."""
        return self.starts[self.offsets * self.code_modes]

    def mode(self, mode: int) -> sparse.csr_array:
        """(groups, codes) of a code mode, counted from 1."""
        sizes = self.part_sizes[:, mode - 1]
        entries = ranges(self.starts[mode - 1 : -1 : self.code_modes], sizes)
        codes = self.codes[entries] - np.int32(self.first_codes[mode - 1])
        shape = len(sizes), self.shape[mode]
        return sparse.csr_array((self.values[entries], codes, offsets_of(sizes)), shape=shape)

    def totals(self, mode: int) -> sparse.csr_array:
        """(patients, codes): the sum of each patient's groups in one code mode."""
        groups = self.mode(mode)
        parts = groups.data, groups.indices, groups.indptr[self.offsets]
        totals = sparse.csr_array(parts, shape=(self.shape[0], self.shape[mode]))
        totals.sum_duplicates()
        return totals

    def take(self, patients: np.ndarray) -> "GroupedTensor":
        """The slices at the given positions, which may repeat, or marked in a mask."""
        if patients.dtype == bool:
            patients = np.flatnonzero(patients)
        counts = self.offsets[patients + 1] - self.offsets[patients]
        parts = ranges(self.offsets[patients] * self.code_modes, counts * self.code_modes)
        first = self.entry_offsets[patients]
        entries = ranges(first, self.entry_offsets[patients + 1] - first)
        return GroupedTensor(
            (len(patients), *self.shape[1:]),
            offsets_of(counts),
            offsets_of(self.starts[parts + 1] - self.starts[parts]),
            self.codes[entries],
            self.values[entries],
        )

    def scaled(
        self, patients: np.ndarray | None = None, codes: Sequence[np.ndarray] | None = None
    ) -> "GroupedTensor":
        """Each cell times its patient's scale and its codes' scales (one array a code mode)."""
        values = self.values
        if codes is not None:
            values = values * np.concatenate(codes, dtype=np.float32)[self.codes]
        if patients is not None:
            scales = np.ones((self.offsets[-1], self.code_modes), np.float32)
            scales[:, 0] = np.repeat(patients, np.diff(self.offsets))
            values = values * np.repeat(scales.ravel(), np.diff(self.starts))
        return replace(self, values=values)

    def mttkrp(self, factors: Sequence[np.ndarray], mode: int, pool: Pool) -> np.ndarray:
        """O_(mode) times the Khatri-Rao product of the other factors: (shape[mode], R).

        `factors[mode]` is not read. The chunks are fixed, so no sum depends on the pool's size.
        """
        from phenoloom.phenotypes.factor_kernel import contract_groups

        rank = factors[1 if mode == 0 else 0].shape[1]
        if rank > _WIDEST:
            strips = [slice(first, first + _WIDEST) for first in range(0, rank, _WIDEST)]
            narrow = ([factor[..., strip] for factor in factors] for strip in strips)
            return np.hstack([self.mttkrp(part, mode, pool) for part in narrow])
        lanes = (0,) * (_WIDEST // (16 if 2 * rank > _WIDEST else 32))
        first_codes = self.first_codes
        table = _aligned_zeros(first_codes[-1], 16 * len(lanes))
        for m in set(range(1, len(self.shape))) - {mode}:
            table[first_codes[m - 1] : first_codes[m], :rank] = factors[m]
        if mode:
            by_patient = np.require(factors[0], np.float32, ["C", "W"])
        else:
            by_patient = np.empty((self.shape[0], rank), np.float32)

        def contract(chunk: tuple[int, int]) -> np.ndarray:
            rows = by_patient[slice(*chunk)]
            out = _aligned_zeros(self.shape[mode], table.shape[1]) if mode else rows
            offsets = self.offsets[chunk[0] : chunk[1] + 1]
            groups = offsets, self.starts, self.codes, self.values, self.code_modes
            contract_groups(lanes, *groups, table, rows, mode, first_codes[mode - 1], out)
            return out

        if not mode:
            pool.map(contract, self._chunks)
            return by_patient
        total = np.zeros((self.shape[mode], table.shape[1]), np.float32)
        for part in pool.stream(contract, self._chunks):
            total += part
        return np.ascontiguousarray(total[:, :rank])

    @cached_property
    def squared_norms(self) -> np.ndarray:
        """(patients,): ||O_i||^2.

        Inner products between groups take time quadratic in a record's length, and expansion
        takes linear time with a larger constant. Each patient gets the cheaper of the two.
        """
        from phenoloom.phenotypes.slice_kernel import norms_by_pairs

        norms = np.zeros(self.shape[0])
        pair_steps = np.diff(self.offsets) * np.diff(self.entry_offsets) / 2
        is_long = pair_steps > _COST_OF_A_CELL * np.diff(self._cell_offsets())
        groups = self.offsets, self.starts, self.codes, self.values, self.code_modes
        norms_by_pairs(np.flatnonzero(~is_long), *groups, self.first_codes[-1], norms)
        for fibres in self.fibres(np.flatnonzero(is_long)):
            np.add.at(norms, fibres.leading[:, 0], fibres.rows.power(2).sum(axis=1))
        return norms

    @cached_property
    def squared_norm(self) -> float:
        return float(self.squared_norms.sum())

    @cached_property
    def nnz(self) -> int:
        """The number of cells that are not zero."""
        is_single = np.diff(self.offsets) == 1
        single = np.diff(self._cell_offsets())[is_single].sum()
        return int(single) + sum(part.rows.nnz for part in self.fibres(np.flatnonzero(~is_single)))

    def fibres(self, patients: np.ndarray) -> Iterator[Fibres]:
        """Expand the slices at the given increasing positions, a bounded batch at a time."""
        if not len(patients):
            return
        cells = offsets_of(np.diff(self._cell_offsets())[patients])
        for first, last in balanced_chunks(cells, int(cells[-1] // _CELLS_A_BATCH) + 1):
            batch = self.take(patients[first:last])
            group = np.arange(batch.offsets[-1])
            leading = np.repeat(patients[first:last], np.diff(batch.offsets))[:, None]
            weight = np.ones(len(group))
            for mode in map(batch.mode, range(1, self.code_modes)):
                part = mode[group].tocoo()
                group, weight = group[part.row], weight[part.row] * part.data
                leading = np.column_stack([leading[part.row], part.col])
            fibre, distinct = number_rows(leading.T)
            shape = len(distinct), batch.offsets[-1]
            sums = sparse.csr_array((weight, (fibre, group)), shape=shape)
            yield Fibres(distinct, sums @ batch.mode(self.code_modes))

    def to_coo(self) -> sparse.coo_array:
        """Every non-zero cell, for other software."""
        indices, values = [np.empty((0, len(self.shape)), np.int32)], [np.empty(0)]
        for fibres in self.fibres(np.arange(self.shape[0])):
            cells = fibres.rows.sorted_indices().tocoo()
            indices.append(np.column_stack([fibres.leading[cells.row], cells.col]).astype(np.int32))
            values.append(cells.data)
        coordinates = tuple(np.ascontiguousarray(np.concatenate(indices).T))
        return sparse.coo_array((np.concatenate(values), coordinates), shape=self.shape)

    def _cell_offsets(self) -> np.ndarray:
        """(patients + 1,): a running count of the cells in the groups' outer products."""
        return offsets_of(self.part_sizes.prod(axis=1, dtype=float))[self.offsets]

    @cached_property
    def _chunks(self) -> list[tuple[int, int]]:
        # Each chunk sums into its own copy of a code factor, which its entries must outweigh.
        size = max(_ENTRIES_A_CHUNK, 30 * max(self.shape[1:]))
        chunks = min(2 ** int(np.log2(max(len(self.codes) / size, 1))), _MOST_CHUNKS)
        return balanced_chunks(self.entry_offsets, chunks)


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    """(n + 1,): where each of n consecutive runs starts, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.result_type(lengths, np.int64))
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def ranges(first: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """range(first[k], first[k] + lengths[k]) for every k, joined."""
    offsets = offsets_of(lengths)
    return np.repeat(first - offsets[:-1], lengths) + np.arange(offsets[-1])


def number_rows(columns: Sequence[np.ndarray] | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's position among the sorted distinct rows of non-negative integers, and those."""
    key = columns[0].astype(np.int64)
    for column in columns[1:]:
        size = int(column.max(initial=0)) + 1
        if (int(key.max(initial=0)) + 1) * size >= 2**63:
            key = np.unique(key, return_inverse=True)[1]
        key *= size
        key += column
    order = np.argsort(key) if (key[1:] < key[:-1]).any() else None
    key = key if order is None else key[order]
    first = np.flatnonzero(np.concatenate([[True], key[1:] != key[:-1]])[: len(key)])
    number = np.repeat(np.arange(len(first)), np.diff(first, append=len(key)))
    if order is not None:
        number[order], first = number.copy(), order[first]
    return number, np.column_stack([column[first] for column in columns])


def _aligned_zeros(rows: int, width: int) -> np.ndarray:
    """A float32 matrix that starts on a cache line; a load across two lines costs double."""
    space = np.zeros(rows * width + 16, np.float32)
    skip = -space.ctypes.data % 64 // 4
    return space[skip : skip + rows * width].reshape(rows, width)
