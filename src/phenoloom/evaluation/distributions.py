"""Summaries of records and counts: who has what, and how often."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from phenoloom.data.counts import Counts
from phenoloom.data.events import Events

# The lower edges of the bins. The first holds 1 to 10 whole, so that none of these stands out.
_COUNT_EDGES = np.array([1, *(step * 10**power + 1 for power in range(1, 12) for step in (1, 3))])
_LENGTH_EDGES = np.array([0, 1, *(s * 10**power + 1 for power in range(9) for s in (1, 2, 5))])
_PAIRS_AT_ONCE = 2**22
HISTOGRAM = ["series", "low", "high", "count"]


@dataclass(frozen=True)
class Census:
    """Patients and events by code and by modality."""

    features: pd.DataFrame  # modality, code, name, patients
    modalities: pd.DataFrame  # modality, codes, events, patients
    lengths: np.ndarray  # (patients,): the events of each.


def take_census(events: Events) -> Census:
    from phenoloom.data.tally_kernel import distinct_patients

    offsets, feature = events.offsets, events.feature
    modality, names = pd.factorize(events.features["modality"])
    patients = distinct_patients(offsets, feature, len(modality))
    uses = np.bincount(feature, minlength=len(modality))
    modalities = pd.DataFrame(
        {
            "modality": names,
            "codes": np.bincount(modality[patients > 0], minlength=len(names)),
            "events": np.bincount(modality, uses).astype(np.int64),
            "patients": distinct_patients(offsets, modality.astype(np.int32)[feature], len(names)),
        }
    )
    return Census(events.features.assign(patients=patients), modalities, np.diff(offsets))


def frequency_histogram(features: pd.DataFrame) -> pd.DataFrame:
    """Codes by their number of patients; a series for each modality."""
    return _histogram(
        {
            str(modality): _tally(rows["patients"].to_numpy(), _COUNT_EDGES)
            for modality, rows in features[features["patients"] > 0].groupby("modality")
        },
        _COUNT_EDGES,
    )


def length_histogram(lengths: np.ndarray) -> pd.DataFrame:
    """Patients by their number of events."""
    return _histogram({"patients": _tally(lengths, _LENGTH_EDGES)}, _LENGTH_EDGES)


def cooccurrence_histogram(counts: Counts) -> pd.DataFrame:
    """Pairs of codes by how often they occur together (Figure S1 of Kim et al. 2017).

    There is a series for each pair of modalities; if no two of them meet, for each one alone.
    """
    modality, names = pd.factorize(counts.features["modality"])
    bounds = counts.offsets[np.searchsorted(modality, np.arange(len(names) + 1))]
    bins = len(_COUNT_EDGES)
    across: dict[str, np.ndarray] = {}
    within: dict[str, np.ndarray] = {}
    for first, name in enumerate(names):
        tally = np.zeros(len(names) * bins, np.int64)
        for start in range(bounds[first], bounds[first + 1], _PAIRS_AT_ONCE):
            cells = slice(start, min(start + _PAIRS_AT_ONCE, bounds[first + 1]))
            values = counts.values["count"][cells]
            keys = modality[counts.b[cells]] * bins + _bin(values, _COUNT_EDGES)
            tally += np.bincount(keys[values > 0], minlength=len(tally))
        for other, row in zip(names, tally.reshape(-1, bins), strict=True):
            if row.any():
                (within if other == name else across)[f"{name} and {other}"] = row
    return _histogram(across or within, _COUNT_EDGES)


def _bin(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return np.searchsorted(edges, values, side="right") - 1


def _tally(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return np.bincount(_bin(values, edges), minlength=len(edges))


def _histogram(tallies: dict[str, np.ndarray], edges: np.ndarray) -> pd.DataFrame:
    """One row a series and bin, from the first bin in use to the last."""
    used = np.flatnonzero(sum(tallies.values(), np.zeros(len(edges))))
    bins = range(used[0], used[-1] + 1) if len(used) else range(0)
    rows = [
        (series, edges[index], edges[index + 1] - 1, tally[index])
        for series, tally in tallies.items()
        for index in bins
    ]
    return pd.DataFrame(rows, columns=HISTOGRAM)
