"""Puts events in their canonical order: by patient, then time, visit and feature."""

import numpy as np

from phenoloom.runtime.jit import kernel

_RUN = 16


@kernel
def group_rows(key: np.ndarray, groups: int) -> tuple[np.ndarray, np.ndarray]:
    """Stable counting sort. Rows order[offsets[g]:offsets[g + 1]] have key g."""
    offsets = np.zeros(groups + 1, np.int64)
    for g in key:
        offsets[g + 1] += 1
    offsets = np.cumsum(offsets)
    cursor = offsets[:-1].copy()
    order = np.empty(len(key), np.int64)
    for row, g in enumerate(key):
        order[cursor[g]] = row
        cursor[g] += 1
    return offsets, order


@kernel
def sort_records(
    offsets: np.ndarray, order: np.ndarray, time: np.ndarray, visit: np.ndarray, feature: np.ndarray
) -> None:
    """Sort each patient's part of `order` in place. An absent `time` or `visit` has length 0."""
    longest = np.diff(offsets).max()
    # Columns: time, visit and feature in one number, row.
    keys = np.zeros((longest, 3), np.int64)
    spare = np.empty_like(keys)
    for patient in range(len(offsets) - 1):
        start = offsets[patient]
        size = offsets[patient + 1] - start
        for k in range(size):
            row = order[start + k]
            major = time[row] if len(time) else 0
            minor = (np.int64(visit[row]) << 32 if len(visit) else 0) + feature[row]
            at = k
            while at % _RUN and (keys[at - 1, 0], keys[at - 1, 1]) > (major, minor):
                for column in range(3):
                    keys[at, column] = keys[at - 1, column]
                at -= 1
            keys[at, 0], keys[at, 1], keys[at, 2] = major, minor, row
        width = _RUN
        while width < size:
            _merge_runs(keys, spare, size, width)
            keys, spare = spare, keys
            width *= 2
        for k in range(size):
            order[start + k] = keys[k, 2]


@kernel
def _merge_runs(keys: np.ndarray, merged: np.ndarray, size: int, width: int) -> None:
    for left in range(0, size, 2 * width):
        middle = min(left + width, size)
        end = min(middle + width, size)
        i, j = left, middle
        for k in range(left, end):
            if j == end or (i < middle and (keys[i, 0], keys[i, 1]) <= (keys[j, 0], keys[j, 1])):
                source, i = i, i + 1
            else:
                source, j = j, j + 1
            for column in range(3):
                merged[k, column] = keys[source, column]
