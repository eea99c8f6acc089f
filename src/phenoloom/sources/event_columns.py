"""The columns that flat and wide tables share: patient, visit, time and code system."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from phenoloom.runtime.errors import InputError
from phenoloom.runtime.progress import tell
from phenoloom.sources.gathering import encoded
from phenoloom.sources.reading import ReadOptions
from phenoloom.tables.columns import PATIENT, TIME, VISIT, Column, Id, PeriodEnd, Text, Time
from phenoloom.tables.table import Table
from phenoloom.tables.times import DAY
from phenoloom.vocabulary.spelling import spell, split
from phenoloom.vocabulary.systems import system_named

COLUMN_NAMES = (
    *("patient_id", "modality", "code", "time", "visit_id", "count"),
    *("name", "known_time", "system", "assertion", "source_row"),
)
_LOOKS_USEFUL = {
    "time": re.compile(r"^(?!.*(birth|death|known)).*(date|time|_dt$)"),
    "visit_id": re.compile(r"visit|encounter"),
    "system": re.compile(r"icd_?ver|code_?system|vocabulary"),
}


class EventColumns:
    def __init__(self, table: Table, options: ReadOptions) -> None:
        self._table, self._options = table, options
        self.shared: dict[str, Column] = {"patient_id": Id(self.require("patient_id", PATIENT))}
        if visit := self.find("visit_id", VISIT):
            self.shared["visit_id"] = Id(visit)
        for name, aliases in (("time", TIME), ("known_time", ("known_time",))):
            if header := self.find(name, aliases):
                self.shared |= {name: Time(header), f"{name}_end": PeriodEnd(header)}
        if system := self.find("system", ()):
            self.shared["system"] = Text(system)

    def find(self, name: str, aliases: Sequence[str]) -> str | None:
        """The header that --column gives for `name`, or else a usual one."""
        given = self._options.columns
        if given.get(name) == "":
            return None
        if name in given:
            # Of several sources, some may have the plain header.
            return self._table.require(given[name], name, option=f"--column {name}=HEADER")
        taken = {self._table.find(header) for header in given.values()}
        found = (self._table.find(alias) for alias in aliases)
        return next((header for header in found if header and header not in taken), None)

    def require(self, name: str, aliases: Sequence[str], remedy: str | None = None) -> str:
        option = remedy or f"--column {name}=HEADER"
        return self.find(name, aliases) or self._table.require(name, option=option)

    def tell_unused(self, wanted: Mapping[str, Column]) -> None:
        used = {column.header for column in wanted.values()}
        for name, pattern in _LOOKS_USEFUL.items():
            likely = [it for it in self._table.columns if pattern.search(it) and it not in used]
            if likely and name not in wanted and name not in self._options.columns:
                tell(
                    f"{self._table.name}: the column {likely[0]} is not used. "
                    f"If it gives each event's {name}, add --column {name}={likely[0]}."
                )

    @staticmethod
    def with_patient(chunk: pa.Table, dropped: Counter[str]) -> pa.Table:
        ids = chunk["patient_id"]
        dropped["no patient id"] += ids.null_count
        if ids.null_count:
            chunk = chunk.filter(ids.is_valid())
        if len(chunk) and chunk["patient_id"][-1].as_py().lower() in ("total", "grand total"):
            dropped["row of totals"] += 1
            return chunk[:-1]
        return chunk

    @staticmethod
    def timed(cells: dict[str, pa.Array]) -> dict[str, pa.Array]:
        """The patient, visit, time and known time of each row."""
        events = {it: cells[it] for it in cells if it in ("patient_id", "visit_id", "time")}
        known = [cells[name] for name in ("known_time_end", "known_time") if name in cells]
        if "time" in cells and (end := cells["time_end"]).null_count < len(end):
            # A bare day needs no known time: cohorts take midnight to mean the day's end.
            longer = pc.greater(pc.subtract(end, cells["time"]), pa.scalar(DAY, pa.duration("us")))
            known.append(pc.if_else(longer, end, pa.scalar(None, end.type)))
        if known:
            events["known_time"] = pc.coalesce(*known)
        return events

    def spelt(self, code: pa.Array, modality: pa.Array, cells: dict[str, pa.Array]) -> pa.Array:
        """Codes with their system in front, where a column or --system gives it."""
        if "system" not in cells and not self._options.system:
            return code
        given = cells.get("system", pa.nulls(len(code)))
        parts = [encoded(column) for column in (code, modality, given)]
        key = np.zeros(len(code), np.int64)
        for positions, values in parts:
            key = key * (len(values) + 1) + positions + 1
        _, first, which = np.unique(key, return_index=True, return_inverse=True)
        distinct = (column.take(first).to_pylist() for column in (code, modality, given))
        spellings = [self._spelling(*row) or "" for row in zip(*distinct, strict=True)]
        missing = code.is_null().to_numpy(zero_copy_only=False)
        positions = pa.array(which.astype(np.int32), mask=missing)
        return pa.DictionaryArray.from_arrays(positions, pa.array(spellings, pa.string()))

    def _spelling(self, code: str | None, modality: str | None, system: str | None) -> str | None:
        if code is None or modality is None or split(code)[0]:
            return code
        systems = self._options.system
        if system is None and modality in systems:
            system = systems[modality]
            if system_named(system, modality) is None:
                raise InputError(
                    f"--system {modality}={system} does not say whether these are diagnoses or "
                    "procedures. Give ICD9CM, ICD10CM, ICD9Proc or ICD10PCS."
                )
        named = system_named(system or systems.get("", ""), modality)
        return spell(named, code) if named else code


def lower_case(text: pa.DictionaryArray) -> pa.DictionaryArray:
    return pa.DictionaryArray.from_arrays(text.indices, pc.utf8_lower(text.dictionary), safe=False)


def constant(text: str, rows: int) -> pa.DictionaryArray:
    return pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), [text])


def patients_of(table: Table) -> pd.Index:
    chunks = table.chunks({"patient_id": Id(table.require(*PATIENT))})
    ids = [pc.unique(chunk["patient_id"]).cast(pa.string()) for chunk in chunks]
    return pd.Index(pc.unique(pa.chunked_array(ids)).to_pandas())
