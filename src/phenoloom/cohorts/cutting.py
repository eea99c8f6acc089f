"""Cuts each sample's record down to what was known at its prediction time."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from phenoloom.cohorts.samples import DAY, positions
from phenoloom.data.events import Events
from phenoloom.data.provenance import RowAccount
from phenoloom.runtime.errors import InputError
from phenoloom.runtime.memory import require_memory

_NEVER = np.iinfo(np.int64).max
_REASONS = ("known only after the prediction time", "undated", "too early", "code left out")
_BYTES_A_ROW = 48


@dataclass(frozen=True, eq=False)
class Windows:
    """For each sample, its rows of `events` and the span of time that it may use; (samples,)."""

    events: Events
    first: np.ndarray
    last: np.ndarray
    earliest: np.ndarray  # int64 microseconds, as is `until`.
    until: np.ndarray

    def looking_back(self, days: float | None) -> "Windows":
        """Only the last `days` before the prediction time, or before the last event without one."""
        if days is None:
            return self
        if self.events.time is None:
            raise InputError("--look-back needs events with times. Leave it out, or add times.")
        anchor = self.until.view("datetime64[us]")
        if (untimed := self.until == _NEVER).any():
            anchor = np.where(untimed, self.events.time[np.maximum(self.last - 1, 0)], anchor)
        # Whole days, so that a date-only event and a timed one of the same day share their fate.
        start = (anchor - DAY * days).astype("datetime64[D]").astype("datetime64[us]")
        return replace(self, earliest=np.maximum(self.earliest, start.view(np.int64)))

    def sizes(self, wanted: np.ndarray) -> np.ndarray:
        """The number of events of the `wanted` features, (features,) bool, in each window."""
        return np.diff(self._select(wanted, np.empty(0, np.int64))[0])

    def cut(self, wanted: np.ndarray, record_ids: pd.Index) -> tuple[Events, RowAccount]:
        """One record a sample. Nothing that is left out leaves a trace in it."""
        size = int(self.sizes(wanted).sum())
        require_memory(
            size * _BYTES_A_ROW,
            "Giving every prediction its own record",
            "Give a shorter --look-back, or fewer prediction times.",
        )
        rows = np.empty(size, np.int64)
        offsets, fates = self._select(wanted, rows)
        cut = self.events.take_rows(rows, offsets, patient_ids=record_ids, stays=None, people=None)
        dropped = {reason: int(n) for reason, n in zip(_REASONS, fates[1:], strict=True) if n}
        return _without_unused(cut), RowAccount("events, once for each prediction", size, dropped)

    def _select(self, wanted: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        from phenoloom.cohorts.cutting_kernel import select_rows

        times = [
            np.empty(0, np.int64) if column is None else column.view(np.int64)
            for column in (self.events.time, self.events.known_time)
        ]
        arrays = [self.first, self.last, self.earliest, self.until, *times]
        arrays += [self.events.feature, wanted]
        # Numba compiles a kernel once more for each read-only argument.
        return select_rows(*(np.require(array, requirements=["C", "W"]) for array in arrays), rows)


def windows_of(samples: pd.DataFrame, events: Events) -> Windows:
    record = positions(samples["patient_id"], events.patient_ids)
    first, last = (np.where(record < 0, 0, events.offsets[record + end]) for end in (0, 1))
    until = np.full(len(samples), _NEVER)
    earliest = np.full(len(samples), np.iinfo(np.int64).min)
    if "prediction_time" in samples:
        if events.time is None and events.known_time is None:
            raise InputError(
                "There are prediction times, but the events have no times, so nothing tells what "
                "was known by then. Give the events a time column, or remove prediction_time "
                "if the events were cut already."
            )
        until = samples["prediction_time"].to_numpy("datetime64[us]").view(np.int64)
    if "earliest" in samples:
        earliest = samples["earliest"].to_numpy("datetime64[us]").view(np.int64)
    return Windows(events, first, last, earliest, until)


def whole_records(events: Events, patient_ids: pd.Index) -> Events:
    """The same events among more patients, the new ones with empty records. No row is copied."""
    if len(patient_ids) == events.n_patients:
        return events
    offsets = np.zeros(len(patient_ids) + 1, np.int64)
    offsets[positions(events.patient_ids, patient_ids) + 1] = np.diff(events.offsets)
    return replace(events, patient_ids=patient_ids, offsets=np.cumsum(offsets))


def _without_unused(events: Events) -> Events:
    used = np.zeros(len(events.features), bool)
    used[events.feature] = True
    if used.all():
        return events
    renumbered = (np.cumsum(used) - 1).astype(np.int32)[events.feature]
    return replace(
        events, features=events.features[used].reset_index(drop=True), feature=renumbered
    )
