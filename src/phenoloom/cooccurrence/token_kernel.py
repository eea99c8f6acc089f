"""Turns events into tokens, and tokens into blocks whose members share one window."""

import numpy as np

from phenoloom.runtime.jit import kernel

_DAY = 86_400_000_000
_UNDATED = np.iinfo(np.int64).min
_SHORT = 48
BY_DAY, BY_VISIT, BY_PATIENT = 0, 1, 2
# Tokens at this place and beyond stand for pairs that are to be taken back.
TAKEN_BACK = 2**40


@kernel
def tokenize(
    offsets: np.ndarray,
    feature: np.ndarray,
    time: np.ndarray,
    visit: np.ndarray,
    count: np.ndarray,
    source_row: np.ndarray,
    placing: int,
    tokens: np.ndarray,
    totals: np.ndarray,
) -> tuple[np.ndarray, int]:
    """Keep one token a code a day, and every undated row. Absent columns have length 0.

    Fills `tokens` (rows, 4) with place (a day or visit), feature, multiplicity and a signature
    of the source rows (0 if none), and adds to `totals` (features, 2): patients and tokens.
    Returns the tokens' offsets, and the number of events that have no place.
    """
    # For each feature: its last patient, the run of rows that last had it, and its token there.
    last = np.full((len(totals), 3), -1, np.int64)
    token_offsets = np.zeros(len(offsets), np.int64)
    filled = unplaced = run = 0
    for patient in range(len(offsets) - 1):
        run_day, run_place = _UNDATED, _UNDATED
        for row in range(offsets[patient], offsets[patient + 1]):
            f = np.uint32(feature[row])
            dated = len(time) > 0 and time[row] != _UNDATED
            day = time[row] // _DAY if dated else _UNDATED
            place = 0
            if placing == BY_DAY:
                place = day
            elif placing == BY_VISIT:
                place = int(visit[row]) if visit[row] >= 0 else _UNDATED
            run += not dated or day != run_day or place != run_place
            run_day, run_place = day, place
            unplaced += place == _UNDATED
            signature = _signature(source_row[row]) if len(source_row) else 0
            if last[f, 1] == run:
                token = last[f, 2]
                if len(source_row) and place != _UNDATED and tokens[token, 3]:
                    tokens[token, 3] = tokens[token, 3] + signature if signature else 0
                continue
            multiplicity = np.int64(count[row]) if len(count) and not dated else 1
            totals[f, 0] += last[f, 0] != patient
            totals[f, 1] += multiplicity
            last[f, 0], last[f, 1], last[f, 2] = patient, run, filled
            if place != _UNDATED:
                tokens[filled, 0], tokens[filled, 1] = place, f
                tokens[filled, 2], tokens[filled, 3] = multiplicity, signature
                filled += 1
        token_offsets[patient + 1] = filled
    return token_offsets, unplaced


@kernel
def _signature(source_row: int) -> np.int64:
    """A well-mixed number, so that equal sums mean equal sets of source rows."""
    mixed = (np.int64(source_row) + 1) * 0x5851F42D4C957F2D
    return (mixed ^ (mixed >> 29)) * 0x2545F4914F6CDD1D


@kernel
def make_blocks(
    offsets: np.ndarray,
    tokens: np.ndarray,
    reach: int,
    modality: np.ndarray,
    entries: np.ndarray,
    blocks: np.ndarray,
    neighbours: np.ndarray,
    lengths: np.ndarray,
    histogram: np.ndarray,
) -> int:
    """Merge places with the same window (places within `reach`) into blocks; return how many.

    Fills `entries` (tokens, 2) with each block's distinct features and their multiplicities;
    `blocks` (tokens, 5) with the end of its entries, the start and end of its window's entries,
    its patient and its sign; `neighbours` (patients, modalities) with the tokens inside the
    windows of all the patient's tokens; `lengths` with the patient's tokens; and `histogram` with
    each feature's entries.
    """
    tally = np.zeros(len(histogram), np.int64)
    present = np.empty(len(histogram) + 1, np.uint32)
    entry_at = np.empty(len(tokens) + 1, np.int32)
    filled = made = 0
    for patient in range(len(offsets) - 1):
        start, end = offsets[patient], offsets[patient + 1]
        first_block = made
        low = high = start
        in_window = 0
        while start < end:
            place = tokens[start, 0]
            while high < end and tokens[high, 0] <= place + reach:
                in_window += tokens[high, 2]
                high += 1
            while tokens[low, 0] < place - reach:
                in_window -= tokens[low, 2]
                low += 1
            last_place = tokens[low, 0] + reach
            if high < end:
                last_place = min(last_place, tokens[high, 0] - reach - 1)
            stop, distinct = start, 0
            while stop < high and tokens[stop, 0] <= last_place:
                f = np.uint32(tokens[stop, 1])
                present[distinct] = f
                distinct += tally[f] == 0
                tally[f] += tokens[stop, 2]
                stop += 1
            if low == start and high == stop:  # Sorted, so that only b >= a need be visited.
                _sort(present, distinct)
            entry_at[start] = filled
            counted = place < TAKEN_BACK
            for k in range(distinct):
                f = present[k]
                entries[filled, 0], entries[filled, 1] = f, tally[f]
                filled += 1
                histogram[f] += 1
                if counted:
                    neighbours[patient, modality[f]] += tally[f] * in_window
                    lengths[patient] += tally[f]
                tally[f] = 0
            blocks[made, 0], blocks[made, 1], blocks[made, 2] = filled, low, high
            blocks[made, 3], blocks[made, 4] = patient, 1 if counted else -1
            made += 1
            start = stop
        entry_at[end] = filled
        for block in range(first_block, made):
            blocks[block, 1] = entry_at[blocks[block, 1]]
            blocks[block, 2] = entry_at[blocks[block, 2]]
    return made


@kernel
def _sort(values: np.ndarray, size: int) -> None:
    """Shell sort of values[:size]; Numba's own sort allocates, which short blocks cannot afford."""
    gap = 1
    while gap * _SHORT < size * 4:
        gap = 3 * gap + 1
    while gap:
        for k in range(gap, size):
            value = values[k]
            while k >= gap and values[k - gap] > value:
                values[k] = values[k - gap]
                k -= gap
            values[k] = value
        gap //= 3


@kernel
def index_occurrences(
    entries: np.ndarray,
    blocks: np.ndarray,
    first_entry: int,
    first_patient: int,
    cursor: np.ndarray,
    occurrences: np.ndarray,
    work: np.ndarray,
) -> None:
    """List each entry under its feature, at `cursor`, and add its window's size to `work`.

    A row of `occurrences` is the window's start and end, a signed multiplicity and the patient.
    """
    start = first_entry
    for block in range(len(blocks)):
        stop = blocks[block, 0] + first_entry
        low, high = blocks[block, 1] + first_entry, blocks[block, 2] + first_entry
        patient, sign = blocks[block, 3] + first_patient, blocks[block, 4]
        alone = low == start and high == stop
        for entry in range(np.uint32(start), np.uint32(stop)):
            f = entries[entry, 0]
            at = np.uint64(cursor[f])
            cursor[f] += 1
            first = np.int64(entry) if alone else low
            occurrences[at, 0], occurrences[at, 1] = first, high
            occurrences[at, 2], occurrences[at, 3] = np.int64(entries[entry, 1]) * sign, patient
            work[f] += high - first
        start = stop
