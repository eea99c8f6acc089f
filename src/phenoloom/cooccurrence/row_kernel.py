"""Counts whole rows of C. A thread owns its rows, so it needs one row of scratch and no lock."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from phenoloom.runtime.jit import kernel

# Unsigned indices spare Numba's check for negative ones; mixed with signed, they turn to floats.
_ONE, _SIX, _ALL = np.uint64(1), np.uint64(6), ~np.uint64(0)
_LOOK_AHEAD = np.uint64(12)


@intrinsic
def _prefetch(_: Any, address: Any) -> Any:
    """Ask for a cache line. Windows lie far apart, and waiting for each would take most time."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=shape)
        for_reading_data = [number(0), number(3), number(1)]
        builder.call(function, [builder.inttoptr(arguments[0], pointer), *for_reading_data])

    return types.void(types.int64), generate


@kernel
def count_rows(
    rows: np.ndarray,
    starts: np.ndarray,
    occurrences: np.ndarray,
    entries: np.ndarray,
    weights: np.ndarray,
    modality: np.ndarray,
    number: np.ndarray,
    work: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    summary: np.ndarray,
) -> int:
    """Write the cells b >= a of the increasing `rows`, and return how many there are.

    `number` is each feature's number in the result, or -1. `values` (2 or 3, cells) gets counts,
    weighted counts and, if it has room, distinct patients. `summary` (rows, 2) gets each row's
    cells and weighted tokens. Sums below the diagonal are never read, so never cleared.
    """
    features = len(number)
    sums = np.zeros((features, 2), np.int64)
    with_patients = len(values) == 3
    # For each column: the count when a patient last added to it, and how many have.
    patients = np.zeros((features if with_patients else 0, 2), np.int64)
    marks = np.zeros(features // 64 + 1, np.uint64)
    last_occurrence = np.uint64(len(occurrences) - 1)
    entries_at, weights_at = np.int64(entries.ctypes.data), np.int64(weights.ctypes.data)
    filled = 0
    for position, a in enumerate(rows):
        own = modality[a]
        opened = closed = record = np.uint64(starts[a])
        end = np.uint64(starts[a + 1])
        cover, weighted_tokens = np.int64(0), 0
        edge = np.uint32(0)
        # Windows of one code overlap. Cut them at every edge, and add each stretch of entries
        # once, times the number of windows that cover it.
        while closed < end:
            patient = np.uint32(occurrences[closed, 3])
            ahead = min(opened + _LOOK_AHEAD, last_occurrence)
            window_at = entries_at + 8 * np.int64(occurrences[ahead, 0])
            for line in range(3):
                _prefetch(window_at + 64 * line)
            _prefetch(weights_at + weights.strides[0] * np.int64(occurrences[ahead, 3]))
            if opened == closed:
                edge, cover = np.uint32(occurrences[opened, 0]), np.int64(occurrences[opened, 2])
                opened += _ONE
            opens = opened < end and occurrences[opened, 0] < occurrences[closed, 1]
            next_edge = np.uint32(occurrences[opened, 0] if opens else occurrences[closed, 1])
            for entry in range(np.uint64(edge), np.uint64(next_edge)):
                b = entries[entry, 0]
                pairs = cover * np.int64(entries[entry, 1])
                sums[b, 0] += pairs
                sums[b, 1] += pairs * weights[patient, own, modality[b]]
            edge = next_edge
            if opens:
                cover += occurrences[opened, 2]
                opened += _ONE
                continue
            tokens = np.int64(occurrences[closed, 2])
            cover -= tokens
            closed += _ONE
            # No token pairs with itself.
            weighted = tokens * weights[patient, own, own]
            sums[a, 0] -= tokens
            sums[a, 1] -= weighted
            weighted_tokens += max(weighted, 0)
            if with_patients and (closed == end or occurrences[closed, 3] != patient):
                _credit_patient(occurrences[record:closed], entries, sums, patients)
                record = closed

        # One bit a column to visit. For a rare code it is quicker to walk its windows again.
        if work[a] < features - a:
            for k in range(np.uint64(starts[a]), end):
                for entry in range(np.uint32(occurrences[k, 0]), np.uint32(occurrences[k, 1])):
                    b = np.uint64(entries[entry, 0])
                    marks[b >> _SIX] |= _ONE << (b & np.uint64(63))
        else:
            marks[a // 64 : -1] = _ALL
            marks[-1] = ~(_ALL << np.uint64(features % 64))
        marks[a // 64] &= _ALL << np.uint64(a % 64)
        row_start = filled
        for word in range(np.uint64(a // 64), np.uint64(len(marks))):
            bits, marks[word] = marks[word], 0
            while bits:
                column = (word << _SIX) + trailing_zeros(bits)
                bits &= bits - _ONE
                at = np.uint64(filled)
                columns[at] = number[column]
                values[0, at], values[1, at] = sums[column, 0], sums[column, 1]
                filled += (sums[column, 0] > 0) & (number[column] >= 0)
                sums[column, 0] = sums[column, 1] = 0
                if with_patients:
                    values[2, at] = patients[column, 1]
                    patients[column, 0] = patients[column, 1] = 0
        summary[position, 0], summary[position, 1] = filled - row_start, weighted_tokens
    return filled


@kernel
def _credit_patient(
    occurrences: np.ndarray, entries: np.ndarray, sums: np.ndarray, patients: np.ndarray
) -> None:
    """Add a patient to each cell that has grown since the last patient."""
    done = 0
    for k in range(len(occurrences)):
        for entry in range(max(done, occurrences[k, 0]), occurrences[k, 1]):
            b = entries[entry, 0]
            patients[b, 1] += sums[b, 0] != patients[b, 0]
            patients[b, 0] = sums[b, 0]
        done = occurrences[k, 1]
