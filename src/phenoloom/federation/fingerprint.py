"""A fingerprint of a site's records, by which a merge notices the same data twice."""

import hashlib
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from phenoloom.data.events import Events
from phenoloom.data.features import KEY


class Fingerprint:
    """A digest of every patient's id and codes, the same for any batching and any options.

    It cannot be reversed or matched patient by patient: reproducing it takes every id together
    with its whole record.
    """

    def __init__(self) -> None:
        self._sum = 0

    def watching(self, batches: Iterable[Events]) -> Iterator[Events]:
        for events in batches:
            self._sum += _sum_of_record_hashes(events)
            yield events

    @property
    def digest(self) -> str:
        return hashlib.sha256(str(self._sum % 2**64).encode()).hexdigest()[:16]


def _sum_of_record_hashes(events: Events) -> int:
    features = pd.util.hash_pandas_object(events.features[KEY], index=False).to_numpy()
    filled = np.flatnonzero(np.diff(events.offsets))
    records = np.add.reduceat(features[events.feature], events.offsets[filled])
    ids = pd.util.hash_array(events.patient_ids[filled].to_numpy(object), categorize=False)
    return int(pd.util.hash_array(ids ^ records).sum())
