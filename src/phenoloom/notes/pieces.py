"""Cuts a stream of notes into jobs of equal size, whatever the sizes of the notes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa

from phenoloom.notes.words import text_bytes

JOB_BYTES = 2**21
# A longer note is read in pieces, each with this much of its neighbours: more than a cue reaches.
_MARGIN_BYTES = 2**14


@dataclass(frozen=True)
class Batch:
    """Whole notes. Note i is text[offsets[i]:offsets[i + 1]]."""

    about: pa.Table  # Every column but the text.
    text: np.ndarray
    offsets: np.ndarray


@dataclass(frozen=True)
class Job:
    """Pieces of a batch's notes; all arrays have shape (pieces,)."""

    batch: Batch
    note: np.ndarray
    # The bytes whose mentions this piece reports, and those that it reads to assert them.
    start: np.ndarray
    stop: np.ndarray
    read_start: np.ndarray
    read_stop: np.ndarray
    is_last: bool  # Of its batch.


def jobs_of(tables: Iterable[pa.Table]) -> Iterator[Job]:
    for table in _joined(tables):
        text, offsets = text_bytes(table["text"].cast(pa.large_string()).combine_chunks())
        batch = Batch(table.drop_columns("text").combine_chunks(), text, offsets)
        pieces = np.maximum(1, -(-np.diff(offsets) // JOB_BYTES))
        note = np.repeat(np.arange(len(table)), pieces)
        first, last = offsets[note], offsets[note + 1]
        start = first + JOB_BYTES * (np.arange(len(note)) - (np.cumsum(pieces) - pieces)[note])
        stop = np.minimum(start + JOB_BYTES, last)
        read_start = _whole_character(text, np.maximum(start - _MARGIN_BYTES, first))
        read_stop = _whole_character(text, np.minimum(stop + _MARGIN_BYTES, last))
        cuts = np.flatnonzero(np.diff((start - offsets[0]) // JOB_BYTES)) + 1
        for a, b in pairwise([0, *cuts, len(note)]):
            own, read = (start[a:b], stop[a:b]), (read_start[a:b], read_stop[a:b])
            yield Job(batch, note[a:b], *own, *read, is_last=b == len(note))


def _joined(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Small tables are joined, since each job has a fixed cost."""
    waiting: list[pa.Table] = []
    size = 0
    for table in tables:
        if waiting and (size + table.nbytes > JOB_BYTES or table.schema != waiting[0].schema):
            yield pa.concat_tables(waiting)
            waiting, size = [], 0
        waiting.append(table)
        size += table.nbytes
    if waiting:
        yield pa.concat_tables(waiting)


def _whole_character(text: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Move each position back to the first byte of its character."""
    inside = np.flatnonzero(at < len(text))
    for _ in range(3):
        at[inside] -= text[at[inside]] & 0xC0 == 0x80
    return at
