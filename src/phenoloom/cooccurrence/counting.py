"""Events to Counts."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from phenoloom.cooccurrence.summing import add_counts, check_range
from phenoloom.data.counts import Counts, Window
from phenoloom.data.events import Events
from phenoloom.data.features import IDENTITY
from phenoloom.data.window import resolve_window
from phenoloom.runtime.errors import InputError
from phenoloom.runtime.memory import memory_limit
from phenoloom.runtime.progress import stage, tell
from phenoloom.runtime.threads import balanced_chunks, worker_pool

MAX_MODALITIES = 64
_INDEX_BYTES_PER_EVENT = 48
_MAX_BATCH_EVENTS = 2**29  # Entries, which siblings can double, are numbered in 32 bits.


def count_events(
    events: Events,
    *,
    window: Window | None = None,
    min_patients: int = 1,
    cell_patients: bool = False,
    threads: int | None = None,
    memory: str | int | None = None,
) -> Counts:
    """Count the pairs of events inside `window`. `cell_patients` adds each cell's patients."""
    window = resolve_window(window, events)
    options: dict[str, Any] = {"cell_patients": cell_patients, "threads": threads, "memory": memory}
    batch_events = min(memory_limit(memory) // (2 * _INDEX_BYTES_PER_EVENT), _MAX_BATCH_EVENTS)
    if len(events) > batch_events:
        return count_batches(_batches(events, batch_events), window, min_patients, **options)
    with stage("Counting pairs"):
        counts, unplaced = count_batch(events, window, min_patients, **options)
    report_unplaced(unplaced, window)
    return counts


def count_batches(
    batches: Iterable[Events], window: Window, min_patients: int, **options: Any
) -> Counts:
    """The sum over batches of whole patients. Only the sum shows which features are rare."""
    total: list[Counts] = []
    unplaced = 0
    with stage("Counting pairs in batches"):
        for batch in batches:
            counts, left_out = count_batch(batch, window, 1, **options)
            del batch
            unplaced += left_out
            running = {name: options.get(name) for name in ("threads", "memory")}
            total = [add_counts([*total, counts], consume=True, **running)]
            del counts
    report_unplaced(unplaced, window)
    return total[0].frequent(min_patients)


def report_unplaced(events: int, window: Window) -> None:
    if events:
        lacking = "visit" if window == "visit" else "time"
        tell(f"{events:,} events have no {lacking}, so they pair with nothing in this window.")


def count_batch(
    events: Events,
    window: Window,
    min_patients: int = 1,
    *,
    cell_patients: bool = False,
    threads: int | None = None,
    memory: str | int | None = None,
) -> tuple[Counts, int]:
    """The counts of events that fit in memory, and how many of them the window cannot place."""
    from phenoloom.cooccurrence.cells import count_cells
    from phenoloom.cooccurrence.windows_index import index_windows

    if len(events.modalities) > MAX_MODALITIES:
        raise InputError(
            f"The events have {len(events.modalities):,} modalities, and the limit is "
            f"{MAX_MODALITIES}. Check that the modality column holds kinds such as 'diagnosis'."
        )
    names = ["count", "weighted", "patients"][: 2 + cell_patients]
    with worker_pool(threads) as pool:
        index = index_windows(events, window, pool)
        check_range(index.largest_sum)
        patients, tokens = index.totals.T
        keep = patients >= max(min_patients, 1)
        (b, *values), summary = count_cells(index, keep, len(names), pool, memory)
    features = events.features[IDENTITY]
    counts = Counts(
        features[keep]
        .reset_index(drop=True)
        .assign(patients=patients[keep], events=tokens[keep], weighted_events=summary[:, 1]),
        np.concatenate([[0], np.cumsum(summary[:, 0])]),
        b,
        dict(zip(names, values, strict=True)),
        window,
        n_patients=int(np.count_nonzero(np.diff(events.offsets))),
        min_patients=min_patients,
        rollups=tuple(events.provenance.rollups),
        excluded=features[~keep & (patients > 0)].reset_index(drop=True),
    )
    return counts, index.unplaced


def _batches(events: Events, size: int) -> Iterator[Events]:
    for first, last in balanced_chunks(events.offsets, len(events) // max(size, 1) + 1):
        offsets = events.offsets[first : last + 1]
        rows = slice(offsets[0], offsets[-1])
        yield events.take_rows(
            rows, offsets - offsets[0], patient_ids=events.patient_ids[first:last]
        )
