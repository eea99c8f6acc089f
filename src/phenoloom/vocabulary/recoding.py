"""Gives the features of an extract their names and roll-ups."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from phenoloom.data.assembly import events_from_arrays
from phenoloom.data.events import OPTIONAL_COLUMNS, Events
from phenoloom.data.features import IDENTITY, KEY, locate
from phenoloom.data.provenance import Provenance, RollupCoverage
from phenoloom.runtime.errors import InputError
from phenoloom.runtime.progress import tell
from phenoloom.vocabulary.choice import RollupRequest, choose_maps, look_up, mixes_icd_versions
from phenoloom.vocabulary.code_maps import CodeMap
from phenoloom.vocabulary.matching import names_for
from phenoloom.vocabulary.titles import title

_MIXED_PROCEDURES = (
    "Procedures are coded in both ICD-9 and ICD-10, so one procedure can be two features. "
    "To join them, give AHRQ's CCS files for procedures with --rollup."
)


@dataclass(frozen=True, eq=False)
class Recoding:
    """Planned once for a whole extract, so that every batch is treated alike."""

    codes: pd.DataFrame  # The source's features, sorted, with their names.
    groups: pd.DataFrame  # The features afterwards, sorted.
    # Code i becomes groups targets[offsets[i]:offsets[i + 1]].
    offsets: np.ndarray
    targets: np.ndarray
    coverage: tuple[RollupCoverage, ...]
    remarks: tuple[str, ...]
    maps: Mapping[str, CodeMap]

    @property
    def columns(self) -> frozenset[str]:
        """The flat columns that it fills."""
        filled = {
            "name": self.groups["name"].notna().any(),
            "source_row": len(self.targets) > len(self.codes),
        }
        return frozenset(name for name, is_filled in filled.items() if is_filled)

    def described(self, provenance: Provenance) -> Provenance:
        # What an earlier read said about mixed procedures is said again if it still holds.
        remarks = [it for it in provenance.remarks if it != _MIXED_PROCEDURES]
        return replace(
            provenance,
            coverage=provenance.coverage + self.coverage,
            remarks=(*remarks, *self.remarks),
        )

    def tell(self) -> None:
        for coverage in self.coverage:
            tell(describe_coverage(coverage))
        for remark in self.remarks:
            tell(remark)

    def apply(self, events: Events, threads: int | None = None) -> Events:
        whole = len(events.features) == len(self.codes)
        rows = np.arange(len(self.codes)) if whole else locate(events.features, self.codes)
        events = replace(events, provenance=self.described(events.provenance), code_maps=self.maps)
        if not self.coverage:
            return replace(events, features=self.groups.iloc[rows].reset_index(drop=True))
        sizes = np.diff(self.offsets)
        used = np.unique(self.targets[np.repeat(np.isin(np.arange(len(sizes)), rows), sizes)])
        targets = np.searchsorted(used, self.targets).astype(np.int32)
        first, sizes = self.offsets[rows], sizes[rows].astype(np.int32)
        patient = events.patient
        columns = {it: getattr(events, it) for it in OPTIONAL_COLUMNS}
        columns = {name: array for name, array in columns.items() if array is not None}
        if (sizes == 1).all():
            feature = targets[first][events.feature]
        else:
            copies = sizes[events.feature]
            columns["source_row"] = _source_rows(events, patient, copies > 1)
            columns = {name: np.repeat(array, copies) for name, array in columns.items()}
            starts = first[events.feature] - (np.cumsum(copies) - copies)
            patient = np.repeat(patient, copies)
            feature = targets[np.repeat(starts, copies) + np.arange(len(patient))]
        features = self.groups.iloc[used].reset_index(drop=True)
        ordered = events_from_arrays(
            events.patient_ids, features, patient, feature, columns, threads=threads
        )
        arrays = {name: getattr(ordered, name) for name in ("offsets", "feature", *columns)}
        return replace(events, features=features, **arrays)


def plan_recoding(
    features: pd.DataFrame,
    request: RollupRequest,
    provenance: Provenance,
    source_names: pd.DataFrame | None,
    at_hand: Mapping[str, CodeMap],
) -> Recoding:
    """`features` is sorted, and has each one's name and number of `events`."""
    codes = features[[*IDENTITY, "events"]].reset_index(drop=True)
    given = names_for(codes, request.names)
    codes["name"] = _or_title(
        given.fillna(codes["name"]).fillna(names_for(codes, source_names)), codes
    )
    chosen = choose_maps(codes, request, provenance.rollups, at_hand)
    links, coverage = codes.assign(is_group=False), []
    for modality, maps in chosen.items():
        own = codes[codes["modality"] == modality]
        rolled, covered = _roll_up(own, maps)
        if not covered.mapped_codes and request.trained_with is None:
            raise InputError(
                f"The roll-up {covered.rollup} knows none of the {modality} codes, such as "
                f"{own['code'].iloc[0]}. Check the map and the modality given with --rollup."
            )
        links = pd.concat([links[links["modality"] != modality], rolled])
        coverage.append(covered)
    groups, targets = codes[IDENTITY], np.arange(len(codes))
    if chosen:
        links = links.sort_index(kind="stable")
        groups = _named_groups(links, request.names)
        targets = locate(links, groups)
    if (
        request.names is not None
        and given.isna().all()
        and names_for(groups, request.names).isna().all()
    ):
        tell(f"--names has none of the source's codes, such as {codes['code'].iloc[0]}.")
    offsets = np.searchsorted(links.index, np.arange(len(codes) + 1))
    remarks = (_MIXED_PROCEDURES,) if mixes_icd_versions(groups["code"], "procedure") else ()
    maps_used = {it.name: it for maps in chosen.values() for it in maps}
    return Recoding(
        codes, groups, offsets, targets, tuple(coverage), remarks, {**at_hand, **maps_used}
    )


def recode(events: Events, request: RollupRequest, threads: int | None = None) -> Events:
    """Name and roll up events that are already loaded."""
    totals = np.bincount(events.feature, minlength=len(events.features))
    features = events.features.assign(events=totals)
    recoding = plan_recoding(features, request, events.provenance, None, events.code_maps)
    if recoding.coverage:
        recoding.tell()
    return recoding.apply(events, threads)


def describe_coverage(it: RollupCoverage) -> str:
    return (
        f"{it.modality}: the roll-up {it.rollup} maps {it.mapped_codes:,} of {it.codes:,} codes "
        f"and {it.mapped_events / max(it.events, 1):.1%} of events; the others stay as they are."
    )


def _roll_up(codes: pd.DataFrame, maps: list[CodeMap]) -> tuple[pd.DataFrame, RollupCoverage]:
    """A row for each code and each of its groups, under the code's index."""
    found = look_up(codes, maps)
    mapped = np.array([bool(groups) for groups in found])
    pairs = [(at, *pair) for at, groups in enumerate(found) for pair in dict(groups).items()]
    members = codes.iloc[[at for at, _, _ in pairs]]
    rolled = members.assign(
        code=pd.array([code for _, code, _ in pairs], "str"),
        group_name=pd.array([name for _, _, name in pairs], "str"),
        is_group=True,
    )
    events = codes["events"].to_numpy()
    coverage = RollupCoverage(
        codes["modality"].iloc[0],
        "+".join(it.name for it in maps),
        int(events.sum()),
        int(events[mapped].sum()),
        len(codes),
        int(mapped.sum()),
    )
    return pd.concat([rolled, codes[~mapped].assign(is_group=False)]), coverage


def _named_groups(links: pd.DataFrame, names: pd.DataFrame | None) -> pd.DataFrame:
    """A group that neither --names, its map nor ICD names is called after its commonest code."""
    shared = links.duplicated(KEY, keep=False) & links["is_group"]
    links = links.assign(name=links["name"].mask(shared, links["name"] + " and related"))
    ranked = links.sort_values(["is_group", "events", "name"], ascending=[True, False, True])
    groups = ranked.groupby(KEY)[["name", "is_group"]].first().reset_index()
    # Where two maps name one group, as the CCS files do, the longer name is the unabridged one.
    labelled = links.sort_values("group_name").sort_values(
        "group_name", key=lambda labels: -labels.str.len(), kind="stable"
    )
    groups["group_name"] = labelled.groupby(KEY)["group_name"].first().array
    stated = names_for(groups, names).fillna(groups["group_name"])
    stated = stated.fillna(groups["name"].where(~groups["is_group"]))
    return groups.assign(name=_or_title(stated, groups).fillna(groups["name"]))[IDENTITY]


def _or_title(names: pd.Series, features: pd.DataFrame) -> pd.Series:
    unnamed = features["code"][names.isna() & features["code"].str.startswith("ICD")]
    return names.fillna(pd.Series([title(it) for it in unnamed], unnamed.index, "str"))


def _source_rows(events: Events, patient: np.ndarray, splits: np.ndarray) -> np.ndarray:
    """Give each event that is about to split a number that its patient does not use yet."""
    numbers = np.full(len(events), -1, np.int32)
    if events.source_row is not None:
        numbers[:] = events.source_row
    unused = np.zeros(events.n_patients, np.int32)
    np.maximum.at(unused, patient, numbers + 1)
    rows = np.flatnonzero(splits & (numbers < 0))
    numbers[rows] = unused[patient[rows]] + rows - events.offsets[patient[rows]]
    return numbers
