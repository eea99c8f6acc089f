"""Adds two sparse upper triangles whose rows and columns are numbered differently."""

import numpy as np

from phenoloom.runtime.jit import kernel


@kernel
def merge_rows(
    spans: np.ndarray,
    left_columns: np.ndarray,
    left_number: np.ndarray,
    left_values: np.ndarray,
    right_columns: np.ndarray,
    right_number: np.ndarray,
    right_values: np.ndarray,
    offsets: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    sizes: np.ndarray,
) -> None:
    """Row k of the sum has left cells spans[k, 0:2] and right cells spans[k, 2:4].

    Sets `sizes`, and unless `columns` is empty writes each row from `offsets` on.
    """
    beyond = np.int32(2**31 - 1)
    for row in range(len(spans)):
        i, i_end, j, j_end = spans[row, 0], spans[row, 1], spans[row, 2], spans[row, 3]
        at = offsets[row]
        while i < i_end or j < j_end:
            left = left_number[left_columns[i]] if i < i_end else beyond
            right = right_number[right_columns[j]] if j < j_end else beyond
            if len(columns):
                columns[at] = min(left, right)
                from_left = left_values[i] if i < i_end else 0
                from_right = right_values[j] if j < j_end else 0
                values[at] = from_left * (left <= right) + from_right * (right <= left)
            i += left <= right
            j += right <= left
            at += 1
        sizes[row] = at - offsets[row]
