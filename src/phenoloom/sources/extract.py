"""Sources that have been recognised but not yet read: load them whole, or in batches."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from phenoloom.data.events import Events
from phenoloom.data.provenance import Provenance, RowAccount
from phenoloom.runtime.errors import InputError
from phenoloom.runtime.memory import memory_limit, require_memory
from phenoloom.runtime.progress import stage, tell
from phenoloom.sources.context import Context, joined_context
from phenoloom.sources.gathering import NUMERIC, FeatureTally
from phenoloom.sources.reading import Reading, ReadOptions
from phenoloom.sources.spool import BUCKETS, Spool, bucket_of
from phenoloom.tables.workspace import Workspace
from phenoloom.vocabulary.choice import RollupRequest
from phenoloom.vocabulary.code_maps import CodeMap, source_map
from phenoloom.vocabulary.recoding import Recoding, plan_recoding

Reader = Callable[[Workspace, ReadOptions], Reading]

_PROGRAM_BYTES = 300 * 2**20
# Building a batch takes up to half of this a row. The rest is for what is done with the batch.
_BATCH_BYTES_A_ROW = 128
_LOAD_BYTES_A_ROW = 32


@dataclass(frozen=True)
class _Survey:
    """What one pass over all sources shows."""

    features: pd.DataFrame
    columns: frozenset[str]
    rows: int
    context: Context
    recoding: Recoding


class Extract:
    def __init__(
        self,
        readers: Sequence[Reader],
        options: ReadOptions,
        request: RollupRequest,
        threads: int | None = None,
        memory: str | int | None = None,
    ) -> None:
        self._readers, self._options, self._request = readers, options, request
        self._threads, self._memory = threads, memory
        self._survey: _Survey | None = None
        self._spool: Spool | None = None

    def load(self) -> Events:
        """All events at once."""
        return next(self._batches(math.inf))

    def batches(self, memory: str | int | None = None) -> Iterator[Events]:
        """Events of whole patients, a batch at a time, each with its own feature table."""
        return self._batches(self._batch_rows(memory))

    def tally(self, memory: str | int | None = None) -> pd.DataFrame:
        """The source's own codes, with their numbers of `events`, `dated` and `with_visit`."""
        return self._surveyed(memory).features.reset_index(drop=True)

    def fits(self, memory: str | int | None = None) -> bool:
        """Whether `batches(memory)` is a single batch."""
        return self._surveyed(memory).rows <= self._batch_rows(memory)

    @property
    def provenance(self) -> Provenance:
        survey = self._surveyed(None)
        return survey.recoding.described(survey.context.provenance)

    @property
    def features(self) -> pd.DataFrame:
        """The features of all batches together."""
        return self._surveyed(None).recoding.groups

    @property
    def code_maps(self) -> Mapping[str, CodeMap]:
        return self._surveyed(None).recoding.maps

    @property
    def context(self) -> Context:
        return replace(self._surveyed(None).context, provenance=self.provenance)

    @property
    def columns(self) -> frozenset[str]:
        """The optional flat columns in which some event has a value."""
        survey = self._surveyed(None)
        return survey.columns | survey.recoding.columns

    def with_request(self, change: Callable[[RollupRequest], RollupRequest]) -> "Extract":
        """The same sources, with other names or roll-ups."""
        request = change(self._request)
        options = replace(self._options, drug_codes=request.drug_codes)
        return Extract(self._readers, options, request, self._threads, self._memory)

    def _batch_rows(self, memory: str | int | None) -> int:
        limit = memory_limit(memory or self._memory)
        return max(max(limit - _PROGRAM_BYTES, limit // 4) // _BATCH_BYTES_A_ROW, 1)

    def _surveyed(self, memory: str | int | None) -> _Survey:
        return self._survey or self._read(self._batch_rows(memory))[0]

    def _batches(self, limit: float) -> Iterator[Events]:
        survey, spool = (
            (self._survey, self._spool) if self._survey and self._spool else self._read(limit)
        )
        self._spool = None
        tables = {"stays": survey.context.stays, "people": survey.context.people}
        bucket: dict[str, np.ndarray] = {}
        for gathering, buckets in spool.batches(limit):
            events = gathering.events(survey.features, self._threads)
            own: dict[str, Any] = dict(tables)
            for name, table in tables.items():
                if table is not None and len(buckets) < BUCKETS:
                    if name not in bucket:
                        bucket[name] = bucket_of(table["patient_id"]).astype(np.int32)
                    inside = (bucket[name] >= buckets.start) & (bucket[name] < buckets.stop)
                    own[name] = table[inside].reset_index(drop=True)
            events = replace(events, provenance=survey.context.provenance, **own)
            events = survey.recoding.apply(events, self._threads)
            yield events
            del events

    def _read(self, limit: float) -> tuple[_Survey, Spool]:
        # The spool outlives the readers' workspace, whose memory and files go as soon as we can.
        spool, tally = Spool(Workspace(), limit), FeatureTally()
        rows, columns, unwanted = 0, set(), 0
        memory = memory_limit(self._memory)
        chunk_rows = int(np.clip(min(limit / 4, memory / 2**10), 2**14, 2**22))
        options = replace(self._options, chunk_rows=chunk_rows)
        with stage("Reading"), Workspace(self._threads, memory) as workspace:
            readings = [read(workspace, options) for read in self._readers]
            for number, reading in enumerate(readings):
                for chunk in _chunks(reading, chunk_rows):
                    if options.modalities is not None:
                        chunk, left_out = _of_modalities(chunk, options.modalities)
                        unwanted += left_out
                    chunk = _numbered(chunk, tally, number, len(readings))
                    columns |= {n for n in chunk.column_names if chunk[n].null_count < len(chunk)}
                    rows += len(chunk)
                    if limit == math.inf:
                        _require_room(rows, memory)
                    spool.add(chunk)
            context = joined_context(readings)
        features = tally.frame()
        if unwanted:
            kept = int(features["events"].sum())
            account = RowAccount("events", kept, {"not among --modalities": unwanted})
            accounts = (*context.provenance.accounts, account)
            context = replace(context, provenance=replace(context.provenance, accounts=accounts))
        _require_events(features, context.provenance, options.modalities)
        if len(known := context.patient_ids):
            spool.add(pa.table({"patient_id": known, "feature": np.full(len(known), -1, np.int32)}))
        maps = {name: source_map(name, table) for name, table in context.maps.items()}
        recoding = plan_recoding(features, self._request, context.provenance, context.names, maps)
        if self._survey is None:
            _tell_losses(context.provenance)
            recoding.tell()
        self._survey = _Survey(features, frozenset(columns), rows + len(known), context, recoding)
        self._spool = spool
        return self._survey, spool


def _chunks(reading: Reading, size: int) -> Iterator[pa.Table]:
    for events in reading.events:
        if hasattr(events, "to_arrow_reader"):
            events = (pa.table(batch) for batch in events.to_arrow_reader(min(size, 2**20)))
        elif isinstance(events, pd.DataFrame | pa.Table):
            events = [pa.table(events)]
        yield from (chunk for chunk in events if len(chunk))


def _of_modalities(chunk: pa.Table, modalities: Sequence[str]) -> tuple[pa.Table, int]:
    """Blank the other codes, so that their patients stay known, and count them."""
    wanted = pc.is_in(chunk["modality"], pa.array(modalities, pa.string()))
    code = pc.if_else(wanted, chunk["code"], pa.scalar(None, chunk["code"].type))
    left_out = code.null_count - chunk["code"].null_count
    return chunk.set_column(chunk.column_names.index("code"), "code", code), left_out


def _numbered(chunk: pa.Table, tally: FeatureTally, source: int, sources: int) -> pa.Table:
    """The columns that the spool holds, with a feature number for modality, code and name."""
    feature = tally.add(chunk)
    columns: dict[str, Any] = {"patient_id": chunk["patient_id"], "feature": feature}
    for name in {"visit_id", *NUMERIC} & set(chunk.column_names):
        columns[name] = chunk[name]
        if chunk["code"].null_count:
            columns[name] = pc.if_else(feature >= 0, chunk[name], pa.scalar(None, chunk[name].type))
    if "source_row" in columns and sources > 1:  # Two sources may use the same numbers.
        spread = pc.add(pc.multiply(columns["source_row"].cast(pa.int64()), sources), source)
        columns["source_row"] = pc.bit_wise_and(spread, 2**31 - 1)
    return pa.table(columns)


def _require_room(rows: int, memory: int) -> None:
    require_memory(
        rows * _LOAD_BYTES_A_ROW,
        f"Loading the first {rows:,} events",
        "Keep fewer with --modalities, or use count, embed or convert, which work in batches.",
        memory,
    )


def _require_events(
    features: pd.DataFrame, provenance: Provenance, modalities: Sequence[str] | None
) -> None:
    present = set(features["modality"])
    if absent := [modality for modality in modalities or () if modality not in present]:
        raise InputError(
            f"--modalities names {', '.join(absent)}, of which the source has no events. "
            "Run convert without the option to see what it holds."
        )
    if not present:
        fates = "; ".join(f"{it.table}: {describe_account(it)}" for it in provenance.accounts)
        raise InputError(
            f"The source holds no events ({fates or 'it has no rows'}). "
            "An event needs a patient id, a modality and a code."
        )


def describe_account(account: RowAccount) -> str:
    reasons = ", ".join(f"{rows:,} {reason}" for reason, rows in account.dropped.items())
    dropped = f"{account.read - account.kept:,} dropped" + (f" ({reasons})" if reasons else "")
    return f"{account.read:,} rows read, {account.kept:,} kept, {dropped}"


def _tell_losses(provenance: Provenance) -> None:
    for account in provenance.accounts:
        if account.kept < account.read:
            tell(f"{account.table}: {describe_account(account)}")
