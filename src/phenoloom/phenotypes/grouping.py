"""Events to a tensor: which of a patient's codes meet.

Events are first put in units: visits, days or whole records. An event that fits no unit, because
it has no date and no visit that could place it, meets the patient's whole record.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from phenoloom.data.counts import Window
from phenoloom.data.events import Events
from phenoloom.data.window import DEFAULT_DAYS, checked_window
from phenoloom.phenotypes.fibres import capped
from phenoloom.phenotypes.tensor import GroupedTensor, number_rows, offsets_of, ranges
from phenoloom.runtime.memory import require_memory
from phenoloom.runtime.threads import balanced_chunks

_EVENTS_A_BATCH = 500_000


def resolve_pairing(window: Window | None, events: Events, modes: Sequence[str]) -> Window:
    """The given window if the events allow it, or else visits, 30 days or the whole record."""
    if window is not None:
        return checked_window(window, events.time is not None, events.visit is not None)
    used = events.features["modality"].isin(modes).to_numpy()[events.feature]
    if events.visit is not None and (used & (events.visit >= 0)).any():
        return "visit"
    if events.time is not None and (used & ~np.isnat(events.time)).any():
        return DEFAULT_DAYS
    return "patient"


def build_tensor(
    events: Events,
    modes: Sequence[str],
    *,
    window: Window | None = None,
    cap: float | None = None,
    constant: float = 0.0,
) -> GroupedTensor:
    """The co-occurrence counts of each record, with one code mode for each modality in `modes`.

    A mode's codes are the rows of `events.features` with its modality, in order. A `constant`
    above 0 adds a last code to each mode, which every unit holds with that value. Events that lack
    the visits or dates that `window` needs are paired over the whole record, so that a fitted
    model can score any patient; `resolve_pairing` checks a user's choice.
    """
    window = resolve_pairing(None, events, modes) if window is None else window
    modality = events.features["modality"].to_numpy()
    columns = [np.flatnonzero(modality == mode) for mode in modes]
    used = events.features["modality"].isin(modes).to_numpy()
    batches: list[GroupedTensor] = []
    spans = balanced_chunks(events.offsets, len(events) // _EVENTS_A_BATCH + 1)
    for first, last in spans or [(0, 0)]:
        offsets = events.offsets[first : last + 1]
        batch = events.take_rows(
            slice(offsets[0], offsets[-1]),
            offsets - offsets[0],
            patient_ids=events.patient_ids[first:last],
        )
        tensor = _pair_records(batch.where(used[batch.feature]), columns, window, constant)
        batches.append(tensor if cap is None else capped(tensor, cap))
        # The batches so far tell the size of the whole, which is copied once when they are joined.
        held = 8 * sum(len(part.codes) + len(part.starts) for part in batches)
        whole = held * len(events) / max(offsets[-1], 1)
        remedy = "Use a shorter --window, no --cap, a higher --min-patients or fewer patients."
        require_memory(2 * whole - held, "The patient tensor", remedy)
    return GroupedTensor.stack(batches)


def _pair_records(
    events: Events, columns: list[np.ndarray], window: Window, constant: float
) -> GroupedTensor:
    patient, day = events.patient, _days(events)
    place = _places(events, patient, day, window)
    # A record with nothing placed is a single unit.
    has_place = np.bincount(patient[place >= 0], minlength=events.n_patients) > 0
    place[~has_place[patient]] = 0
    placed, loose = np.flatnonzero(place >= 0), np.flatnonzero(place < 0)
    unit, units = number_rows([patient[placed], place[placed]])
    offsets = offsets_of(np.bincount(units[:, 0], minlength=events.n_patients))

    def count(rows: np.ndarray, owner: np.ndarray, owners: int) -> list[sparse.csr_array]:
        counts = _count_codes(events, day, rows, owner, owners)
        return [counts[:, mode] for mode in columns]

    own = count(placed, unit, len(units))
    near = _nearby(units, window) if isinstance(window, int) else None
    parts = own if near is None else [own[0], *(near @ mode for mode in own[1:])]
    tensor = GroupedTensor.from_modes(offsets, [_with_constant(part, constant) for part in parts])
    is_whole = np.all([np.diff(part.indptr) > 0 for part in parts], axis=0)
    reached = is_whole if near is None else near @ is_whole.astype(np.float32) > 0
    mode_of = np.zeros(len(events.features), np.int64)
    for m, features in enumerate(columns):
        mode_of[features] = m
    mode = mode_of[events.feature]
    paired = np.zeros(len(events), bool)
    paired[placed] = np.where(mode[placed] == 0, is_whole[unit], reached[unit])
    if len(loose):
        fixed = count(placed, patient[placed], events.n_patients)
        free = count(loose, patient[loose], events.n_patients)
        # The tuples whose first loose event is in mode m, for each m: every such tuple once.
        for m in range(len(columns)):
            later = [a + b for a, b in zip(fixed[m + 1 :], free[m + 1 :], strict=True)]
            parts = [_with_constant(part, constant) for part in (*fixed[:m], *later)]
            parts.insert(m, _with_constant(free[m], constant, held=False))
            tensor += GroupedTensor.from_modes(np.arange(events.n_patients + 1), parts)
            is_whole = np.all([np.diff(part.indptr) > 0 for part in parts], axis=0)
            paired |= is_whole[patient] & ((mode > m) | ((mode == m) == (place < 0)))
    return replace(tensor, unpaired=0 if constant else int((~paired).sum()))


def _days(events: Events) -> np.ndarray:
    """Each event's calendar day, counted from the earliest, or -1."""
    day = np.full(len(events), -1, np.int64)
    if events.time is not None and (dated := ~np.isnat(events.time)).any():
        days = events.time[dated].astype("datetime64[D]").view(np.int64)
        day[dated] = days - days.min()
    return day


def _places(events: Events, patient: np.ndarray, day: np.ndarray, window: Window) -> np.ndarray:
    """A number that tells apart the units of one patient, or -1 for an event that fits none.

    Without a visit id, a dated event joins the visit whose events span its day, and otherwise its
    day is a visit of its own.
    """
    if window == "patient":
        return np.zeros(len(events), np.int64)
    if window != "visit" or events.visit is None:
        return day.copy()
    place = events.visit.astype(np.int64)
    strays = np.flatnonzero((place < 0) & (day >= 0))
    if not len(strays):
        return place
    place[strays] = place.max() + 1 + day[strays]
    anchors = np.flatnonzero((events.visit >= 0) & (day >= 0))
    if len(anchors):
        moment = patient * (day.max() + 1) + day  # Ordered, as the events are.
        visit, visits = number_rows([patient[anchors], events.visit[anchors]])
        ends = np.zeros(len(visits), np.int64)
        np.maximum.at(ends, visit, moment[anchors])
        # Of the visits begun by each anchor, the one that ends last.
        reach = np.maximum.accumulate(ends[visit])
        holder = np.maximum.accumulate(np.where(ends[visit] == reach, np.arange(len(visit)), 0))
        latest = np.searchsorted(moment[anchors], moment[strays], side="right") - 1
        inside = (latest >= 0) & (reach[latest] >= moment[strays])
        place[strays[inside]] = place[anchors[holder[latest[inside]]]]
    return place


def _count_codes(
    events: Events, day: np.ndarray, rows: np.ndarray, owner: np.ndarray, owners: int
) -> sparse.csr_array:
    """(owners, features). A dated code counts once a day, and an undated row with its count."""
    feature, day = events.feature[rows], day[rows]
    weight = np.ones(len(rows)) if events.count is None else events.count[rows].astype(float)
    if (dated := day >= 0).any():
        _, once = number_rows([owner[dated], day[dated], feature[dated]])
        owner = np.concatenate([once[:, 0], owner[~dated]])
        feature = np.concatenate([once[:, 2], feature[~dated]])
        weight = np.concatenate([np.ones(len(once)), weight[~dated]])
    shape = owners, len(events.features)
    return sparse.csr_array((weight, (owner, feature)), shape=shape).astype(np.float32)


def _nearby(units: np.ndarray, days: int) -> sparse.csr_array:
    """(units, units): 1 where two days of one patient are at most `days` apart."""
    patient, day = units.T
    moment = patient * (day.max(initial=0) + days + 1) + day
    first = np.searchsorted(moment, moment - days)
    counts = np.searchsorted(moment, moment + days, side="right") - first
    require_memory(40 * counts.sum(), f"A window of {days} days", "Use a shorter --window.")
    parts = np.ones(counts.sum(), np.float32), ranges(first, counts), offsets_of(counts)
    return sparse.csr_array(parts, shape=(len(units), len(units)))


def _with_constant(part: sparse.csr_array, constant: float, held: bool = True) -> sparse.csr_array:
    if not constant:
        return part
    column = np.full((part.shape[0], 1), constant if held else 0, np.float32)
    return sparse.hstack([part, sparse.csr_array(column)], format="csr")
