"""Records on a public vocabulary, and the one query of bounded sensitivity that reads them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from phenoloom.data.counts import Window
from phenoloom.data.events import Events
from phenoloom.federation.noise import SENSITIVITY
from phenoloom.runtime.threads import Pool, balanced_chunks


@dataclass(frozen=True)
class Tokens:
    """Patient i's distinct (place, feature) pairs are offsets[i]:offsets[i + 1], in that order."""

    offsets: np.ndarray  # int64 (patients + 1,)
    place: np.ndarray  # int32: the day or the visit; 0 for a whole record.
    feature: np.ndarray  # int32: a row of the vocabulary.
    reach: int  # Tokens pair when their places differ by at most this.

    def sketch(self, contexts: np.ndarray, weights: np.ndarray, pool: Pool) -> np.ndarray:
        """int64 (features, width). One patient changes it by at most SENSITIVITY in norm.

        `contexts` (features, width) and `weights` (features,) must be public or already noisy.
        """
        from phenoloom.federation.sketch_kernel import add_contributions

        contexts = np.ascontiguousarray(contexts, np.float32)

        def part(span: tuple[int, int]) -> np.ndarray:
            sums = np.zeros(contexts.shape, np.int64)
            records = self.offsets[span[0] : span[1] + 1], self.place, self.feature, self.reach
            add_contributions(*records, contexts, weights, SENSITIVITY, sums)
            return sums

        parts = pool.stream(part, balanced_chunks(self.offsets, pool.size))
        return sum(parts, np.zeros(contexts.shape, np.int64))


def tokenize(batches: Iterable[Events], vocabulary: pd.DataFrame, window: Window) -> Tokens:
    """Leaves out the events that the vocabulary lacks or the window cannot place."""
    parts = [_tokenize(batch.with_features(vocabulary), window) for batch in batches]
    lengths, place, feature = (np.concatenate(column) for column in zip(*parts, strict=True))
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    return Tokens(offsets, place, feature, window if isinstance(window, int) else 0)


def _tokenize(events: Events, window: Window) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    from phenoloom.data.ordering_kernel import sort_records

    place = np.zeros(len(events), np.int64)
    placed = np.full(len(events), window == "patient")
    if window == "visit" and events.visit is not None:
        place, placed = events.visit.astype(np.int64), events.visit >= 0
    elif isinstance(window, int) and events.time is not None:
        place, placed = events.time.astype("datetime64[D]").view(np.int64), ~np.isnat(events.time)
    events, place = events.where(placed), place[placed]

    order = np.arange(len(events))
    sort_records(events.offsets, order, place, np.empty(0, np.int32), events.feature)
    patient, place, feature = events.patient, place[order].astype(np.int32), events.feature[order]
    new = np.ones(len(order), bool)
    new[1:] = (np.diff(patient) != 0) | (np.diff(place) != 0) | (np.diff(feature) != 0)
    return np.bincount(patient[new], minlength=events.n_patients), place[new], feature[new]
