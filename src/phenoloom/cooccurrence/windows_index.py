"""An index from each feature to the windows of its tokens: all that counting a row needs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from phenoloom.cooccurrence import token_kernel
from phenoloom.cooccurrence.weights import pair_weights
from phenoloom.data.counts import WEIGHT_SCALE, Window
from phenoloom.data.events import Events
from phenoloom.data.ordering_kernel import sort_records
from phenoloom.runtime.errors import InputError
from phenoloom.runtime.threads import Pool, balanced_chunks

MAX_RECORD_LENGTH = 2**31 - 1
_CHUNK_EVENTS = 2**16  # A chunk's scratch stays in cache.


@dataclass(frozen=True)
class WindowIndex:
    entries: np.ndarray  # uint32 (entries, 2): feature, multiplicity; gaps are never read.
    starts: np.ndarray  # Feature a has occurrences[starts[a]:starts[a + 1]], by patient.
    occurrences: np.ndarray  # int32 (entries, 4), as `index_occurrences` fills it.
    weights: np.ndarray  # int32 (patients, modalities, modalities), in fixed point.
    modality: np.ndarray  # uint16 (features,)
    work: np.ndarray  # The entries in all windows of each feature.
    totals: np.ndarray  # (features, 2): patients, tokens.
    largest_sum: float  # No cell's count or weighted count exceeds it.
    unplaced: int  # Events without the time or visit that the window needs.


@dataclass(frozen=True)
class _Chunk:
    first_patient: int
    first_entry: int
    blocks: np.ndarray
    histogram: np.ndarray
    totals: np.ndarray
    largest_sum: float
    unplaced: int


def index_windows(events: Events, window: Window, pool: Pool) -> WindowIndex:
    numbers, modalities = pd.factorize(events.features["modality"])
    modality = numbers.astype(np.uint16)
    weights = np.empty((events.n_patients, len(modalities), len(modalities)), np.int32)
    entries = np.empty((len(events) * _entries_per_event(events), 2), np.uint32)
    spans = balanced_chunks(
        events.offsets, len(events) // max(_CHUNK_EVENTS, 32 * len(numbers)) + 1
    )
    chunks = pool.map(
        lambda span: _make_chunk(events, *span, window, modality, entries, weights), spans
    )

    histograms = np.array([chunk.histogram for chunk in chunks])
    starts = np.concatenate([[0], np.cumsum(histograms.sum(axis=0))])
    cursors = starts[:-1] + np.cumsum(histograms, axis=0) - histograms
    occurrences = np.empty((starts[-1], 4), np.int32)

    def scatter(stretch: np.ndarray) -> np.ndarray:
        work = np.zeros(len(modality), np.int64)
        for k in stretch:
            place = chunks[k].blocks, chunks[k].first_entry, chunks[k].first_patient
            token_kernel.index_occurrences(entries, *place, cursors[k], occurrences, work)
        return work

    # Neighbouring chunks write to the same cache lines, so each thread takes a stretch of them.
    work = pool.map(scatter, np.array_split(np.arange(len(chunks)), pool.size))
    return WindowIndex(
        entries,
        starts,
        occurrences,
        weights,
        modality,
        np.sum(work, axis=0),
        np.sum([chunk.totals for chunk in chunks], axis=0),
        sum(chunk.largest_sum for chunk in chunks),
        sum(chunk.unplaced for chunk in chunks),
    )


def _entries_per_event(events: Events) -> int:
    return 1 if events.source_row is None else 2


def _make_chunk(
    events: Events,
    first: int,
    last: int,
    window: Window,
    modality: np.ndarray,
    entries: np.ndarray,
    weights: np.ndarray,
) -> _Chunk:
    """Blocks for patients first:last. Fills their parts of `entries` and `weights`."""
    totals = np.zeros((len(modality), 2), np.int64)
    offsets, tokens, unplaced = _tokens(events, first, last, window, totals)
    reach = window if isinstance(window, int) else 0
    if events.source_row is not None:
        offsets, tokens = _take_back_siblings(offsets, tokens, reach)

    first_entry = events.offsets[first] * _entries_per_event(events)
    blocks = np.empty((len(tokens), 5), np.int32)
    neighbours = np.zeros((last - first, weights.shape[1]), np.int64)
    lengths = np.zeros(last - first, np.int64)
    histogram = np.zeros(len(modality), np.int64)
    outputs = entries[first_entry:], blocks, neighbours, lengths, histogram
    made = token_kernel.make_blocks(offsets, tokens, reach, modality, *outputs)
    if lengths.max() > MAX_RECORD_LENGTH:
        raise InputError(
            f"One patient's counts add up to {lengths.max():,}, and the limit is "
            f"{MAX_RECORD_LENGTH:,}. Check that the count column holds numbers of events."
        )
    weight = pair_weights(neighbours / np.maximum(lengths, 1)[:, None])
    weights[first:last] = np.maximum(np.rint(weight * WEIGHT_SCALE), 1)
    # At most neighbours[M] of a patient's pairs have a token of modality M first, or second.
    block_pairs = np.minimum(neighbours[:, :, None], neighbours[:, None, :], dtype=float)
    largest_sum = (block_pairs * weights[first:last]).sum(axis=0).max()
    return _Chunk(
        first, first_entry, blocks[:made].copy(), histogram, totals, largest_sum, unplaced
    )


def _tokens(
    events: Events, first: int, last: int, window: Window, totals: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    rows = slice(events.offsets[first], events.offsets[last])
    offsets = events.offsets[first : last + 1] - rows.start

    def column(array: np.ndarray | None, dtype: type) -> np.ndarray:
        return np.empty(0, dtype) if array is None else array[rows].view(dtype)

    feature, time = column(events.feature, np.int32), column(events.time, np.int64)
    visit, count = column(events.visit, np.int32), column(events.count, np.int32)
    columns = [feature, time, visit, count, column(events.source_row, np.int32)]
    placing = token_kernel.BY_DAY if isinstance(window, int) else token_kernel.BY_PATIENT
    if window == "visit":
        placing = token_kernel.BY_VISIT
        if len(visit) == 0:
            columns[2] = np.full(len(feature), -1, np.int32)
        elif len(time):  # Rows are in order of time, and visits may overlap.
            order = np.arange(len(feature))
            sort_records(offsets, order, visit.astype(np.int64), visit[:0], order.astype(np.int32))
            columns = [array[order] if len(array) else array for array in columns]
    tokens = np.empty((len(feature), 4), np.int64)
    offsets, unplaced = token_kernel.tokenize(offsets, *columns, placing, tokens, totals)
    return offsets, tokens[: offsets[-1]], unplaced


def _take_back_siblings(
    offsets: np.ndarray, tokens: np.ndarray, reach: int
) -> tuple[np.ndarray, np.ndarray]:
    """Repeat tokens made from the very same source rows, at places that cancel their pairs."""
    rows = np.flatnonzero(tokens[:, 3])
    patient = np.searchsorted(offsets, rows, side="right") - 1
    keys = np.column_stack([patient, tokens[rows, 0], tokens[rows, 3]])
    order = np.lexsort(keys.T[::-1])
    family = np.cumsum(np.diff(keys[order], axis=0, prepend=-1).any(axis=1))
    siblings = tokens[rows[order]]
    siblings[:, 0] = token_kernel.TAKEN_BACK + family * (reach + 1)
    added = np.searchsorted(patient, np.arange(len(offsets)))
    return offsets + added, np.insert(tokens, offsets[patient + 1], siblings, axis=0)
