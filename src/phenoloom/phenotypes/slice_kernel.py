"""Loops over patients' slices that run once for a tensor."""

import numpy as np

from phenoloom.runtime.jit import kernel


@kernel
def norms_by_pairs(
    patients: np.ndarray,
    offsets: np.ndarray,
    starts: np.ndarray,
    codes: np.ndarray,
    values: np.ndarray,
    code_modes: int,
    columns: int,
    out: np.ndarray,
) -> None:
    """||O_i||^2 = sum over pairs of groups g, h of the product over modes of x_gm . x_hm."""
    dense = np.zeros(columns, np.float64)
    for patient in patients:
        total = 0.0
        for g in range(offsets[patient], offsets[patient + 1]):
            for e in range(starts[g * code_modes], starts[(g + 1) * code_modes]):
                dense[codes[e]] += values[e]
            for h in range(offsets[patient], g + 1):
                product = 1.0 if h == g else 2.0
                for part in range(h * code_modes, (h + 1) * code_modes):
                    inner = 0.0
                    for e in range(starts[part], starts[part + 1]):
                        inner += dense[codes[e]] * values[e]
                    product *= inner
                    if product == 0:
                        break
                total += product
            for e in range(starts[g * code_modes], starts[(g + 1) * code_modes]):
                dense[codes[e]] = 0
        out[patient] = total


@kernel
def first_equal_rows(
    family: np.ndarray, starts: np.ndarray, codes: np.ndarray, bits: np.ndarray
) -> np.ndarray:
    """For each sparse row, the first row of its family with the same codes and values.

    A family's rows are consecutive. `bits` views the values as integers.
    """
    first = np.arange(len(family))
    # The latest row with each hash. A collision only misses a chance to merge.
    latest = np.full(1 << 14, -1, np.int64)
    for row in range(len(family)):
        start, size = np.uint64(starts[row]), np.uint64(starts[row + 1] - starts[row])
        mixed = np.uint32(0)
        for e in range(start, start + size):
            word = np.uint32(np.uint32(codes[e] * 2654435761) ^ bits[e])
            mixed = np.uint32(mixed + np.uint32(word * word >> 7) + word)
        slot = np.uint32(mixed * 2654435761) >> 18
        other = latest[slot]
        same = other >= 0 and family[other] == family[row]
        if same and np.uint64(starts[other + 1] - starts[other]) == size:
            earlier, differ = np.uint64(starts[other]), False
            for k in range(size):
                differ |= codes[start + k] != codes[earlier + k]
                differ |= bits[start + k] != bits[earlier + k]
            if not differ:
                first[row] = other
        latest[slot] = first[row]
    return first
