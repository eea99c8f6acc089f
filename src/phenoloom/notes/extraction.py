"""Runs the annotator over a stream of notes on all cores, and accounts for every note."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from phenoloom.data.atomic import StrPath
from phenoloom.data.provenance import RowAccount
from phenoloom.notes.annotator import Annotator
from phenoloom.notes.concepts import ASSERTIONS, Concepts, write_mentions
from phenoloom.notes.dictionary import Dictionary
from phenoloom.notes.note_files import Notes
from phenoloom.notes.pieces import Batch, Job, jobs_of
from phenoloom.notes.words import words_between
from phenoloom.runtime.progress import stage
from phenoloom.runtime.threads import Pool, worker_pool

_TEXT = pa.dictionary(pa.int32(), pa.string())
_OF_THE_NOTE = {"time": pa.timestamp("us"), "known_time": pa.timestamp("us"), "visit_id": _TEXT}


def find_concepts(
    sources: Sequence[Notes],
    dictionary: Dictionary,
    keep: Sequence[str],
    out: StrPath | None,
    threads: int | None,
) -> Concepts:
    """The mentions whose assertion is in `keep`; held in memory, or streamed to the file `out`."""
    # The first table of each source tells its columns, and a fault there shows before long work.
    firsts = [list(islice(source.batches, 1)) for source in sources]
    columns = {name for first in firsts for table in first for name in table.column_names}
    with stage("Indexing the dictionary"):
        extractor = _Extractor(dictionary, keep, columns)
    tallies = [_Tally() for _ in sources]
    with stage("Finding concepts in notes") as advance:
        tables = chain.from_iterable(
            extractor.extract(chain(first, source.batches), tally, threads, advance)
            for first, source, tally in zip(firsts, sources, tallies, strict=True)
        )
        if out is None:
            rows = pa.concat_tables([extractor.schema.empty_table(), *tables])
        else:
            rows = write_mentions(tables, extractor.schema, out)
    accounts = tuple(
        RowAccount(source.name, tally.kept, dict(tally.dropped + Counter(source.skipped())))
        for source, tally in zip(sources, tallies, strict=True)
    )
    mentions = {name: sum(tally.mentions[name] for tally in tallies) for name in ASSERTIONS}
    return Concepts(rows, accounts, mentions, sum(tally.not_english for tally in tallies))


@dataclass
class _Tally:
    """What became of the notes so far."""

    kept: int = 0
    dropped: Counter[str] = field(default_factory=Counter)  # Notes that gave no row, by reason.
    mentions: Counter[str] = field(default_factory=Counter)  # By assertion, kept or not.
    not_english: int = 0


@dataclass(frozen=True)
class _Found:
    job: Job
    mentions: np.ndarray  # (4, mentions): note, byte, concept, assertion.
    words: np.ndarray  # (pieces,)
    foreign: np.ndarray  # (pieces,)


class _Extractor:
    """Turns notes into flat events with the assertions in `keep`."""

    def __init__(self, dictionary: Dictionary, keep: Sequence[str], columns: Iterable[str]) -> None:
        """`columns` are those that any of the notes have."""
        self._dictionary, self._annotator = dictionary, Annotator(dictionary)
        self._keep = np.isin(ASSERTIONS, keep)
        self._shared_mentions = 0
        fields = dict.fromkeys(["patient_id", "modality", "code", "name", "assertion"], _TEXT)
        fields |= {name: kind for name, kind in _OF_THE_NOTE.items() if name in columns}
        if self._annotator.has_ambiguous_terms:
            fields["source_row"] = pa.int32()
        self.schema = pa.schema(fields)

    def extract(
        self,
        notes: Iterable[pa.Table],
        tally: _Tally,
        threads: int | None,
        advance: Callable[[float], None],
    ) -> Iterator[pa.Table]:
        """One row for each mention, in the order of the notes."""
        with worker_pool(threads) as pool:
            parts = []
            for found in _in_order(pool, self._find, jobs_of(filter(len, notes))):
                parts.append(found)
                if found.job.is_last:
                    yield self._events(found.job.batch, parts, tally)
                    advance(len(found.job.batch.about))
                    parts = []

    def _find(self, job: Job) -> _Found:
        words = words_between(job.batch.text, job.read_start, job.read_stop)
        found = self._annotator.annotate(words)
        byte = job.read_start[found.text] + found.position
        own = (byte >= job.start[found.text]) & (byte < job.stop[found.text])
        mentions = np.stack([job.note[found.text], byte, found.concept, found.assertion])
        return _Found(job, mentions[:, own], np.diff(words.first), found.foreign)

    def _events(self, batch: Batch, parts: list[_Found], tally: _Tally) -> pa.Table:
        notes = len(batch.about)
        of_piece = np.concatenate([part.job.note for part in parts])
        has_words = np.bincount(of_piece, np.concatenate([part.words for part in parts])) > 0
        foreign = np.bincount(of_piece, np.concatenate([part.foreign for part in parts])) > 0
        has_patient = batch.about["patient_id"].is_valid().to_numpy()
        mentions = np.concatenate([part.mentions for part in parts], axis=1)
        left = np.ones(notes, bool)
        if "dropped" in batch.about.column_names:
            left = batch.about["dropped"].is_null().to_numpy().copy()
            tally.dropped.update(batch.about["dropped"].drop_null().to_pylist())
        mentions = mentions[:, (left & has_patient)[mentions[0]]]
        note, byte, concept, assertion = mentions[:, self._keep[mentions[3]]]

        counts = np.bincount(mentions[3], minlength=len(ASSERTIONS))
        tally.mentions.update(dict(zip(ASSERTIONS, counts.tolist(), strict=True)))
        tally.not_english += int(foreign.sum())
        for reason, passes in (
            ("no patient id", has_patient),
            ("no text", has_words),
            ("no concept found", np.bincount(mentions[0], minlength=notes) > 0),
            ("no mention with a kept assertion", np.bincount(note, minlength=notes) > 0),
        ):
            tally.dropped[reason] += int((left & ~passes).sum())
            left &= passes
        tally.kept += int(left.sum())

        used, position = np.unique(concept, return_inverse=True)
        columns = {
            "modality": _coded(np.zeros(len(note)), pa.array(["note"])),
            "code": _coded(position, self._dictionary.codes.take(used)),
            "name": _coded(position, self._dictionary.names.take(used)),
            "assertion": _coded(assertion, pa.array(ASSERTIONS)),
            "source_row": self._source_rows(byte),
        }
        for name in set(self.schema.names) - columns.keys():
            kind = self.schema.field(name).type
            values = batch.about[name] if name in batch.about.column_names else pa.nulls(notes)
            values = values.cast(pa.string()).dictionary_encode() if kind == _TEXT else values
            columns[name] = values.cast(kind).take(note)
        return pa.table({name: columns[name] for name in self.schema.names}, self.schema)

    def _source_rows(self, byte: np.ndarray) -> pa.Array:
        """The concepts of one ambiguous mention share a number, so that they do not pair."""
        repeats = np.diff(byte, prepend=-1) == 0
        shared = repeats | np.roll(repeats, -1)
        begins = shared & ~repeats
        numbers = (self._shared_mentions + np.cumsum(begins) - 1) % 2**30
        self._shared_mentions += int(begins.sum())
        return pa.array(numbers, pa.int32(), mask=~shared)


def _coded(positions: np.ndarray, values: pa.Array) -> pa.Array:
    distinct = values.cast(pa.string()).dictionary_encode()  # Two concepts may share a name.
    return distinct.take(positions.astype(np.int32))


def _in_order(pool: Pool, work: Callable[[Job], _Found], jobs: Iterator[Job]) -> Iterator[_Found]:
    """A few jobs at a time; the next ones are read and queued while these run."""
    running: Iterator[_Found] = iter(())
    while waiting := list(islice(jobs, 2 * pool.size)):
        queued = pool.stream(work, waiting)
        yield from running
        running = queued
    yield from running
