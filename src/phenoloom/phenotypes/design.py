"""What a model reads of a record: which modalities, which codes, and how they pair."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from phenoloom.data.counts import Window
from phenoloom.data.events import Events
from phenoloom.data.features import IDENTITY, locate
from phenoloom.phenotypes.grouping import build_tensor, resolve_pairing
from phenoloom.phenotypes.tensor import GroupedTensor
from phenoloom.runtime.errors import InputError

# Diagnoses name a phenotype and treatments confirm it; that a test was ordered says less.
_PREFERRED = ("diagnosis", "drug", "procedure", "treatment")
_LEAST_COVERAGE = 0.1  # The share of records that makes a modality worth a mode.
# Below this share of the best coverage a modality comes last, as billed procedures do when the
# prediction is made during a stay.
_THIN_COVERAGE = 0.75


@dataclass(frozen=True, eq=False)
class Design:
    features: pd.DataFrame  # modality, code, name, patients; sorted.
    modes: tuple[str, ...]
    window: Window
    min_patients: int
    cap: float | None = None

    @cached_property
    def rows(self) -> list[np.ndarray]:
        """Each mode's rows of `features`."""
        return [np.flatnonzero(self.features["modality"] == mode) for mode in self.modes]

    def split(self, matrix: np.ndarray) -> list[np.ndarray]:
        """A matrix with one row a feature, as one factor a mode."""
        return [matrix[rows] for rows in self.rows]

    def join(self, factors: Sequence[np.ndarray]) -> np.ndarray:
        """The inverse of `split`."""
        return np.concatenate(factors)[np.argsort(np.concatenate(self.rows))]

    def tensor(self, events: Events, constant: float = 0.0) -> GroupedTensor:
        events = events.with_features(self.features)
        return build_tensor(events, self.modes, window=self.window, cap=self.cap, constant=constant)


def presence(events: Events, features: pd.DataFrame | None = None) -> sparse.csr_array:
    """float32 (records, features): 1 where a record holds a code, however often."""
    index = np.int32 if len(events) < 2**31 else np.int64
    parts = np.ones(len(events), bool), events.feature.astype(index), events.offsets.astype(index)
    held = sparse.csr_array(parts, shape=(events.n_patients, len(events.features)))
    held.sum_duplicates()
    if features is not None:
        source = locate(features, events.features)
        held.resize(held.shape[0], held.shape[1] + 1)  # An empty column for absent codes, at -1.
        held = held[:, source]
    return held.astype(np.float32)


def people_with(held: sparse.csr_array, person: np.ndarray) -> np.ndarray:
    """For each column, the number of distinct people with an entry. `person` numbers them."""
    if len(person) and person.max() + 1 < len(person):
        owner = np.ones(len(person), held.dtype), (person, np.arange(len(person)))
        held = sparse.csr_array(owner) @ held
    return held.count_nonzero(axis=0).astype(np.int64)


def default_min_patients(people: int) -> int:
    """Eleven, which a report may show; fewer in a small extract and more in a large one."""
    return min(max(11, round(people**0.5 / 7)), max(2, people // 20))


def choose_design(
    events: Events,
    person: np.ndarray | None = None,
    *,
    modes: Sequence[str] | None = None,
    most_modes: int = 2,
    min_patients: int | None = None,
    window: Window | None = None,
    cap: float | None = None,
) -> Design:
    """The design for these training records. No other record has a say in it."""
    if not len(events):
        raise InputError("There are no events to find phenotypes in. Check the source.")
    person = np.arange(events.n_patients) if person is None else person
    held = presence(events)
    features = events.features[IDENTITY].assign(patients=people_with(held, person))
    least = min_patients or default_min_patients(int(person.max()) + 1)
    frequent = (features["patients"] >= least).to_numpy()
    present = features["modality"][features["patients"] > 0].unique().tolist()
    if modes is not None:
        modes = _named_modes(modes, present)
    elif len(present) == 1:
        raise InputError(
            f"Phenotypes pair two modalities, and the events have only {present[0]!r}. "
            f"Add another, or give --modes {present[0]} to group its codes alone."
        )
    else:
        modes = _default_modes(held, features["modality"], frequent, present, most_modes)
    for mode in modes:
        if (most := features["patients"][features["modality"] == mode].max()) < least:
            raise InputError(
                f"No {mode} code has {least} patients; the commonest has {most}. "
                "Lower --min-patients, give other --modes or add patients."
            )
    kept = features[frequent & features["modality"].isin(modes)].reset_index(drop=True)
    return Design(kept, tuple(modes), resolve_pairing(window, events, modes), least, cap)


def _named_modes(wanted: Sequence[str], present: list[str]) -> list[str]:
    spelled = {mode.lower(): mode for mode in present} | {mode: mode for mode in present}
    modes = [spelled.get(mode, spelled.get(mode.lower(), mode)) for mode in wanted]
    if not modes or len(set(modes)) < len(modes):
        raise InputError(f"--modes must name modalities once each, from {', '.join(present)}.")
    for mode in modes:
        if mode not in present:
            raise InputError(
                f"--modes names {mode!r}, and no event that may be used has that modality. "
                f"Choose from {', '.join(present)}."
            )
    return modes


def _default_modes(
    held: sparse.csr_array, modality: pd.Series, frequent: np.ndarray, present: list[str], most: int
) -> list[str]:
    """The modalities that enough records have, the most telling first; at least two."""
    records = np.count_nonzero(np.diff(held.indptr))
    coverage: dict[str, Any] = {
        mode: np.count_nonzero(held @ (frequent & (modality == mode)).to_numpy(np.float32))
        / records
        for mode in present
    }
    place = {mode: place for place, mode in enumerate(_PREFERRED)}

    def preference(mode: str) -> tuple[bool, int, float]:
        order = place.get(mode.lower(), len(place))
        is_thin = order > 0 and coverage[mode] < _THIN_COVERAGE * max(coverage.values())
        return is_thin, order, -coverage[mode]

    common = [mode for mode in present if coverage[mode] >= _LEAST_COVERAGE]
    if len(common) < 2:
        common = sorted(present, key=lambda mode: -coverage[mode])[:2]
    return sorted(common, key=preference)[:most]
