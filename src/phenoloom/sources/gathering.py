"""Collects a stream of rows in compact arrays, from which Events are built."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from phenoloom.data.assembly import events_from_arrays
from phenoloom.data.events import Events
from phenoloom.data.features import IDENTITY, KEY

_NO_TIME = np.datetime64("NaT", "us")
# The optional columns of a chunk: their type, and what stands for a missing value.
NUMERIC: dict[str, tuple[pa.DataType, Any]] = {
    "time": (pa.timestamp("us"), _NO_TIME),
    "known_time": (pa.timestamp("us"), _NO_TIME),
    "count": (pa.int32(), np.int32(1)),
    "source_row": (pa.int32(), np.int32(-1)),
}


def encoded(column: pa.ChunkedArray | pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Positions (-1 for null) in a list of texts, which may hold repeated and unused ones."""
    if not pa.types.is_dictionary(column.type):
        column = pc.dictionary_encode(column.cast(pa.string()))
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    positions = column.indices.cast(pa.int32()).fill_null(-1).to_numpy()
    return positions, column.dictionary.cast(pa.large_string())


def renumber(positions: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """`numbers[positions]`, where -1 stays -1."""
    return np.append(numbers, -1).astype(np.int32)[positions]


class FeatureTally:
    """Numbers the features of a whole extract as they come, and counts their events."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[str, str], int] = {}
        self._names: dict[int, str] = {}
        self._totals = np.zeros((3, 0), np.int64)

    def add(self, chunk: pa.Table) -> np.ndarray:
        """Each row's feature number, or -1 where it has no code."""
        (modality, modalities), (code, codes) = encoded(chunk["modality"]), encoded(chunk["code"])
        pair = np.where(code < 0, -1, modality.astype(np.int64) * len(codes) + code)
        local, pairs = pd.factorize(pair)
        real = pairs[pairs >= 0]
        keys = zip(
            modalities.take(real // max(len(codes), 1)).to_pylist(),
            codes.take(real % max(len(codes), 1)).to_pylist(),
            strict=True,
        )
        numbers = np.full(len(pairs), -1, np.int32)
        numbers[pairs >= 0] = [self._numbers.setdefault(key, len(self._numbers)) for key in keys]
        feature = numbers[local]
        self._count(chunk, feature)
        if _has_values(chunk, "name"):
            self._keep_first_names(feature, *encoded(chunk["name"]))
        return feature

    def frame(self) -> pd.DataFrame:
        """modality, code, name, events, dated and with_visit; sorted, and indexed by number."""
        rows = [(*key, self._names.get(number)) for key, number in self._numbers.items()]
        features = pd.DataFrame(rows, columns=IDENTITY, dtype="str")
        features[["events", "dated", "with_visit"]] = self._totals.T
        return features.sort_values(KEY)

    def _count(self, chunk: pa.Table, feature: np.ndarray) -> None:
        size, shifted = len(self._numbers), feature + 1
        self._totals = np.pad(self._totals, [(0, 0), (0, size - self._totals.shape[1])])
        events = np.bincount(shifted, minlength=size + 1)[1:]
        self._totals[0] += events
        for totals, name in zip(self._totals[1:], ("time", "visit_id"), strict=True):
            if _has_values(chunk, name):
                lacking = shifted[chunk[name].is_null().to_numpy()]
                totals += events - np.bincount(lacking, minlength=size + 1)[1:]

    def _keep_first_names(self, feature: np.ndarray, name: np.ndarray, names: pa.Array) -> None:
        named = (feature >= 0) & (name >= 0)
        pairs = pd.unique(feature[named].astype(np.int64) * len(names) + name[named])
        texts = names.take(pairs % len(names)).to_pylist()
        for number, text in zip((pairs // len(names)).tolist(), texts, strict=True):
            self._names[number] = min(text, self._names.get(number, text))


class _Ids:
    """Gives each distinct id of a stream one number, in time linear in the stream."""

    def __init__(self) -> None:
        self._known = pa.array([], pa.large_string())
        self._waiting: list[tuple[np.ndarray, pa.Array]] = []
        self._waiting_ids = 0

    def add(self, column: pa.ChunkedArray) -> np.ndarray:
        """Each row's number. It is final, and changed in place, once `settle` has run."""
        positions, ids = encoded(column)
        positions = positions.copy()
        self._waiting.append((positions, ids))
        self._waiting_ids += len(ids)
        # Settling hashes the known ids again, so it waits for several times as many new ones.
        if self._waiting_ids > 4 * len(self._known) + 2**21:
            self.settle()
        return positions

    def settle(self) -> pa.Array:
        """The ids, in the order of their numbers."""
        if self._waiting:
            lists = pa.chunked_array([self._known, *(ids for _, ids in self._waiting)])
            numbers, known = np.empty(0, np.int32), self._known
            if len(lists):
                numbers, known = encoded(lists.dictionary_encode())
            start = len(self._known)
            for positions, ids in self._waiting:
                positions[:] = renumber(positions, numbers[start : start + len(ids)])
                start += len(ids)
            self._known, self._waiting, self._waiting_ids = known, [], 0
        return self._known


class Gathering:
    """Rows with a numbered `feature`, held as arrays. Taking them out empties it."""

    def __init__(self) -> None:
        self.rows = 0
        self._ids = {"patient_id": _Ids(), "visit_id": _Ids()}
        self._pieces: dict[str, list[tuple[int, np.ndarray]]] = {}

    def add(self, chunk: pa.Table) -> None:
        for name in chunk.column_names:
            if not _has_values(chunk, name):
                continue
            if name in self._ids:
                piece = self._ids[name].add(chunk[name])
            elif name in NUMERIC:
                column = chunk[name].cast(NUMERIC[name][0], safe=False)
                if pa.types.is_integer(column.type):
                    column = column.fill_null(int(NUMERIC[name][1]))
                piece = column.to_numpy().copy()  # Arrow's allocator would not give it back.
            else:
                piece = chunk[name].to_numpy()
            self._pieces.setdefault(name, []).append((self.rows, piece))
        self.rows += len(chunk)

    def take_out(self) -> tuple[dict[str, np.ndarray], dict[str, pa.Array]]:
        """Every column that has values, and the ids to which the numbers of id columns refer."""
        ids = {name: numbering.settle() for name, numbering in self._ids.items()}
        pa.default_memory_pool().release_unused()
        columns = {}
        for name in {"patient_id", "feature", *self._pieces}:
            missing = NUMERIC[name][1] if name in NUMERIC else np.int32(-1)
            pieces = self._pieces.pop(name, [])
            whole = sum(len(piece) for _, piece in pieces) == self.rows
            column = np.empty(self.rows, missing.dtype) if whole else np.full(self.rows, missing)
            while pieces:
                start, piece = pieces.pop()
                column[start : start + len(piece)] = piece
            columns[name] = column
        return columns, ids

    def events(self, features: pd.DataFrame, threads: int | None) -> Events:
        """`features` is sorted and indexed by feature number; those in use are kept."""
        columns, ids = self.take_out()
        patient, patient_ids = _in_text_order(columns.pop("patient_id"), ids["patient_id"])
        if not (is_event := columns["feature"] >= 0).all():
            patient = patient[is_event]
            for name in columns:
                columns[name] = columns[name][is_event]
        del is_event
        context = {}
        if "visit_id" in columns:
            visit, visit_ids = _in_text_order(columns.pop("visit_id"), ids["visit_id"])
            if len(visit_ids):
                columns["visit"], context["visit_ids"] = visit, visit_ids
        feature = columns.pop("feature")
        features = features[_used(feature, len(features))[features.index]]
        _reorder(feature, features.index.to_numpy())
        return events_from_arrays(
            patient_ids,
            features[IDENTITY].reset_index(drop=True),
            patient,
            feature,
            columns,
            threads=threads,
            in_place=True,
            **context,
        )


def _has_values(chunk: pa.Table, name: str) -> bool:
    return name in chunk.column_names and chunk[name].null_count < len(chunk)


def _blocks(array: np.ndarray) -> Iterable[np.ndarray]:
    """Indexing by int32 makes an int64 copy, which blocks keep small."""
    return (array[start : start + 2**18] for start in range(0, len(array), 2**18))


def _used(positions: np.ndarray, size: int) -> np.ndarray:
    used = np.zeros(size + 1, bool)
    for block in _blocks(positions):
        used[block] = True
    return used[:size]


def _reorder(positions: np.ndarray, order: np.ndarray) -> None:
    """Replace each position by its place in `order`."""
    places = np.full(order.max(initial=-1) + 2, -1, np.int32)
    places[order] = np.arange(len(order))
    for block in _blocks(positions):
        block[:] = places[block]


def _in_text_order(positions: np.ndarray, ids: pa.Array) -> tuple[np.ndarray, pd.Index]:
    used = np.flatnonzero(_used(positions, len(ids)))
    order = used[pc.sort_indices(ids.take(used)).to_numpy()]
    _reorder(positions, order)
    return positions, pd.Index(pd.array(ids.take(order), dtype="str"))
