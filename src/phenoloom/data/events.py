"""Events: every patient's coded record, in columns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from phenoloom.data.display import Displayed
from phenoloom.data.features import IDENTITY, locate
from phenoloom.data.provenance import Provenance

# The optional per-event arrays of Events.
OPTIONAL_COLUMNS = ("time", "known_time", "visit", "count", "source_row")


@dataclass(frozen=True, eq=False, repr=False)
class Events(Displayed):
    """Patient i owns rows offsets[i]:offsets[i + 1] of the per-event arrays, possibly none.

    Rows are ordered by time (undated first), visit and feature, and every table by its text key,
    so the order of a source's rows leaves no trace. `phenoloom.data.assembly` builds one.
    """

    patient_ids: pd.Index  # Text, sorted.
    features: pd.DataFrame  # modality, code, name (may be missing); sorted.
    offsets: np.ndarray  # int64 (patients + 1,)
    feature: np.ndarray  # int32: a row of `features`.
    time: np.ndarray | None = None  # datetime64[us]; NaT is undated.
    # datetime64[us]: when the event became known, if later than `time`; NaT means at `time`.
    known_time: np.ndarray | None = None
    visit: np.ndarray | None = None  # int32: a position in `visit_ids`, or -1.
    visit_ids: pd.Index | None = None  # Text, sorted. Two patients may use the same id.
    count: np.ndarray | None = None  # int32, at least 1.
    # int32: a patient's events that were made from one source row share a number; others have -1.
    source_row: np.ndarray | None = None
    # Hospital stays: patient_id, visit_id, start, end, died (nullable boolean).
    stays: pd.DataFrame | None = None
    # patient_id and any of: death_time, observed_until, split ("train", "tuning" or "held_out").
    people: pd.DataFrame | None = None
    provenance: Provenance = field(default_factory=Provenance)
    # The roll-up maps that the source brought or that were applied, by name.
    code_maps: Mapping[str, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.feature)

    def __repr__(self) -> str:
        return (
            f"Events({len(self):,} events, {self.n_patients:,} patients, "
            f"{len(self.features):,} features in {', '.join(self.modalities)})"
        )

    @property
    def n_patients(self) -> int:
        return len(self.patient_ids)

    @property
    def modalities(self) -> list[str]:
        return self.features["modality"].unique().tolist()

    @property
    def patient(self) -> np.ndarray:
        """Each event's position in `patient_ids`; computed on every use."""
        return np.repeat(np.arange(self.n_patients, dtype=np.int32), np.diff(self.offsets))

    def patients_per_feature(self) -> np.ndarray:
        """The number of distinct patients with each feature."""
        from phenoloom.data.tally_kernel import distinct_patients

        return distinct_patients(self.offsets, self.feature, len(self.features))

    def take_rows(self, rows: np.ndarray | slice, offsets: np.ndarray, **changes: Any) -> "Events":
        """The given rows, cut into records at `offsets`. The caller keeps the canonical order."""
        columns = {name: getattr(self, name) for name in ("feature", *OPTIONAL_COLUMNS)}
        taken = {name: array[rows] for name, array in columns.items() if array is not None}
        return replace(self, offsets=offsets, **(taken | changes))

    def where(self, keep: np.ndarray) -> "Events":
        """The events marked in `keep`. Every patient and feature stays, even with none left."""
        rows = np.flatnonzero(keep)
        return self.take_rows(rows, np.searchsorted(rows, self.offsets))

    def take_patients(self, patients: np.ndarray) -> "Events":
        """The records at the given increasing positions, or marked in a mask. Features stay."""
        if patients.dtype == bool:
            patients = np.flatnonzero(patients)
        lengths = np.diff(self.offsets)[patients]
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        rows = np.repeat(self.offsets[patients] - offsets[:-1], lengths) + np.arange(offsets[-1])
        ids = self.patient_ids[patients]
        return self.take_rows(
            rows,
            offsets,
            patient_ids=ids,
            stays=_rows_of(self.stays, ids),
            people=_rows_of(self.people, ids),
        )

    def with_features(self, features: pd.DataFrame) -> "Events":
        """Renumber onto another sorted feature table, leaving out events that it lacks."""
        feature = locate(self.features, features)[self.feature]
        renumbered = replace(
            self, feature=feature, features=features[IDENTITY].reset_index(drop=True)
        )
        known = feature >= 0
        return renumbered if known.all() else renumbered.where(known)

    def to_arrow(self) -> pa.Table:
        """The flat events table; text columns are dictionary-encoded."""
        columns = {"patient_id": _decode(self.patient, self.patient_ids)}
        for name in IDENTITY:
            codes, values = pd.factorize(self.features[name])
            columns[name] = _decode(codes.astype(np.int32)[self.feature], values)
        for name in ("time", "known_time", "count"):
            if (array := getattr(self, name)) is not None:
                columns[name] = pa.array(array, from_pandas=True)
        if self.visit is not None:
            columns["visit_id"] = _decode(self.visit, self.visit_ids)
        if self.source_row is not None:
            columns["source_row"] = pa.array(self.source_row, mask=self.source_row < 0)
        return pa.table(columns)

    def to_pandas(self) -> pd.DataFrame:
        """The flat events table."""
        frame = self.to_arrow().to_pandas()
        return frame.astype(dict.fromkeys(frame.select_dtypes("category"), "str"))


def _decode(positions: np.ndarray, values: pd.Index | None) -> pa.Array:
    indices = pa.array(positions, mask=positions < 0)
    return pa.DictionaryArray.from_arrays(indices, pa.array(np.asarray(values), pa.string()))


def _rows_of(table: pd.DataFrame | None, ids: pd.Index) -> pd.DataFrame | None:
    return None if table is None else table[table["patient_id"].isin(ids)].reset_index(drop=True)
