"""Selects the rows of each sample's record. Times are int64 microseconds; NaT is the least."""

import numpy as np

from phenoloom.runtime.jit import kernel

MISSING = np.iinfo(np.int64).min
NEVER = np.iinfo(np.int64).max
_DAY = 86_400_000_000
KEPT, LATER, UNDATED, OLDER, UNWANTED = range(5)


@kernel
def select_rows(
    first: np.ndarray,
    last: np.ndarray,
    earliest: np.ndarray,
    until: np.ndarray,
    time: np.ndarray,
    known_time: np.ndarray,
    feature: np.ndarray,
    wanted: np.ndarray,
    rows: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Of rows first[i]:last[i], those of a wanted feature, from earliest[i] and known by until[i].

    `time` and `known_time` may be empty. Returns the offsets of the kept rows, (samples + 1,),
    and the number of rows of each fate. Writes the rows' numbers too, unless `rows` is empty.
    """
    offsets = np.zeros(len(first) + 1, np.int64)
    fates = np.zeros(5, np.int64)
    for i in range(len(first)):
        for row in range(first[i], last[i]):
            happened = time[row] if len(time) else MISSING
            known = known_time[row] if len(known_time) else MISSING
            if known == MISSING and happened != MISSING and happened % _DAY == 0:
                known = happened + _DAY - 1  # Midnight is how a date without a time is stored.
            known = max(known, happened)
            if known == MISSING and until[i] != NEVER:
                fate = UNDATED
            elif known > until[i]:
                fate = LATER
            elif happened != MISSING and happened < earliest[i]:
                fate = OLDER
            elif not wanted[feature[row]]:
                fate = UNWANTED
            else:
                fate = KEPT
                if len(rows):
                    rows[fates[KEPT]] = row
            fates[fate] += 1
        offsets[i + 1] = fates[KEPT]
    return offsets, fates
