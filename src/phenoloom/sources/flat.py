"""Flat events: one row an event."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from phenoloom.data.events import Events
from phenoloom.data.provenance import RowAccount
from phenoloom.sources.context import FOOTER_KEY, Context, from_footer
from phenoloom.sources.event_columns import EventColumns, constant, lower_case, patients_of
from phenoloom.sources.reading import Reading, ReadOptions
from phenoloom.tables.columns import Id, Number, Text
from phenoloom.tables.parts import ParquetPart, Part
from phenoloom.tables.table import Table

CODE = ("code", "event_code", "concept_code", "concept_id", "feature_id", "feature", "icd_code")
MODALITY = ("modality", "domain", "domain_id", "event_type", "code_type", "type")
NAME = ("name", "code_name", "concept_name", "description", "label", "title")
_LARGEST = 2**31 - 1


def read_flat(table: Table, options: ReadOptions) -> Reading:
    rows = _FlatRows(table, options)
    part = table.parts[0]
    if not (footer := footer_of(part)):
        return Reading("flat events", [rows.chunks()], rows.accounts)
    context, written, eventless = from_footer(footer, part.name)
    if isinstance(part, ParquetPart) and written == part.footer.num_rows:
        rows.accounts += context.provenance.accounts
    else:  # A tool has kept the footer of a file from which it took some patients.
        present, eventless = patients_of(table), []
        stays, people = (
            None if it is None else it[it["patient_id"].isin(present)]
            for it in (context.stays, context.people)
        )
        context = replace(context, stays=stays, people=people)
    return _restored(context, [rows.chunks(), _without_events(eventless)], rows.accounts)


def read_loaded(events: Events) -> Reading:
    """Events as a source, to be joined with others or written."""
    context = Context(events.provenance, None, events.stays, events.people)
    tables = [events.to_arrow(), _without_events(events.patient_ids)]
    return _restored(context, tables, events.provenance.accounts)


def footer_of(part: Part) -> bytes | None:
    """What `convert` recorded about the source of a file that it wrote."""
    return (part.footer.metadata or {}).get(FOOTER_KEY) if isinstance(part, ParquetPart) else None


def _restored(context: Context, events: list[Any], accounts: Sequence[RowAccount]) -> Reading:
    earlier = context.provenance
    return Reading(
        " and ".join(earlier.formats) or "flat events",
        events,
        accounts,
        stays=context.stays,
        people=context.people,
        maps=context.maps,
        discharge_modalities=earlier.discharge_modalities,
        remarks=earlier.remarks,
        synthetic=earlier.synthetic,
        coverage=earlier.coverage,
    )


def _without_events(patient_ids: Any) -> pa.Table:
    nothing = pa.nulls(len(patient_ids), pa.string())
    ids = pa.array(list(patient_ids), pa.string())
    return pa.table({"patient_id": ids, "modality": nothing, "code": nothing})


class _FlatRows:
    def __init__(self, table: Table, options: ReadOptions) -> None:
        self._table, self._options = table, options
        self._columns = columns = EventColumns(table, options)
        self.accounts: list[RowAccount] = []
        if options.modality and "modality" not in options.columns:
            modality = table.find("modality")
        else:
            remedy = "--column modality=HEADER, or give all rows one with --modality NAME"
            modality = columns.require("modality", MODALITY, remedy)
        self._wanted = {
            **columns.shared,
            "code": Id(columns.require("code", CODE)),
            "modality": Text(modality),
        }
        # Only the plain header: a "label" or "description" beside events may be about the patient.
        optional = {"name": Text, "assertion": Text, "count": Number, "source_row": Number}
        for name, kind in optional.items():
            if header := columns.find(name, (name, "code_name") if name == "name" else (name,)):
                self._wanted[name] = kind(header)
        columns.tell_unused(self._wanted)

    def chunks(self) -> Iterator[pa.Table]:
        dropped: Counter[str] = Counter()
        for chunk in self._table.chunks(self._wanted, self._options.chunk_rows):
            chunk = self._columns.with_patient(chunk, dropped)
            if len(chunk):
                yield self._events(chunk, dropped)
        account = self._table.account(dropped)
        # A converted file brings the accounts of its source, to which a whole read adds nothing.
        if not self.accounts or account.kept < account.read:
            self.accounts.append(account)

    def _events(self, chunk: pa.Table, dropped: Counter[str]) -> pa.Table:
        cells = {name: chunk[name].combine_chunks() for name in chunk.column_names}
        events = self._columns.timed(cells)
        modality = lower_case(cells["modality"])
        if self._options.modality and modality.null_count:
            given = constant(self._options.modality, len(chunk))
            modality = pc.coalesce(modality.cast(pa.string()), given.cast(pa.string()))
            modality = modality.dictionary_encode()
        faults = {"no code": cells["code"].is_null(), "no modality": modality.is_null()}
        for name in {"count", "source_row"} & cells.keys():
            events[name] = self._whole_numbers(cells, name)
        if "count" in cells:
            faults["count of 0"] = pc.equal(events["count"], 0).fill_null(False)
        if "assertion" in cells and "all" not in self._options.assertions:
            assertion = lower_case(cells["assertion"]).cast(pa.string()).fill_null("present")
            kinds = set(pc.unique(assertion).to_pylist()) - set(self._options.assertions)
            for kind in sorted(kinds):
                faults[f"assertion is {kind[:30]}"] = pc.equal(assertion, kind)
        # A dropped row stays, without its code, so that its patient is known.
        code = self._columns.spelt(cells["code"], modality, cells)
        for reason, faulty in faults.items():
            if reason == "no code":
                dropped[reason] += code.null_count
            elif pc.any(faulty).as_py():
                before = code.null_count
                code = pc.if_else(faulty, pa.scalar(None, code.type), code)
                dropped[reason] += code.null_count - before
        if "name" in cells:
            events["name"] = cells["name"]
        return pa.table({**events, "modality": modality, "code": code})

    def _whole_numbers(self, cells: dict[str, pa.Array], name: str) -> pa.Array:
        numbers = cells[name]
        inside = pc.and_(pc.greater_equal(numbers, 0), pc.less_equal(numbers, _LARGEST))
        wrong = pc.invert(pc.and_(inside, pc.equal(pc.floor(numbers), numbers)))
        if (at := pc.index(wrong, True).as_py()) >= 0:
            raise self._table.fault(
                cells["row"][at].as_py(),
                name,
                f"{numbers[at].as_py():g}",
                f"but it must be a whole number from 0 to {_LARGEST:,}. Correct or clear it",
            )
        return numbers.cast(pa.int32())
