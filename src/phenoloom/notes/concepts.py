"""Concepts: the mentions that were found in notes, and what became of every note."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from phenoloom.data.assembly import events_from_table
from phenoloom.data.atomic import StrPath, atomic_file
from phenoloom.data.events import Events
from phenoloom.data.provenance import Provenance, RowAccount
from phenoloom.runtime.errors import InputError
from phenoloom.tables.table import plain_text

ASSERTIONS = ("present", "negated", "uncertain", "family")
_ROW_GROUP = 2**18


@dataclass(frozen=True, eq=False, repr=False)
class Concepts:
    """Flat events of modality `note`, one row a mention. It holds none of the notes' text.

    It is an Arrow-compatible frame, so `read`, `count` and `embed` take it as a source.
    """

    rows: pa.Table | Path  # In memory, or the Parquet file that was written.
    accounts: tuple[RowAccount, ...]  # A kept note is one that gave a row.
    mentions: dict[str, int]  # By assertion, whether kept or not.
    not_english: int  # Notes that seem to be in another language.

    def __repr__(self) -> str:
        return self.summary()

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self.table.__arrow_c_stream__(requested_schema)

    @property
    def table(self) -> pa.Table:
        return pq.read_table(self.rows) if isinstance(self.rows, Path) else plain_text(self.rows)

    def to_pandas(self) -> pd.DataFrame:
        return self.table.to_pandas()

    def summary(self) -> str:
        lines = []
        for account in self.accounts:
            lines.append(f"{account.table}: {account.read:,} read, {account.kept:,} gave concepts")
            lines += [f"  {notes:,} {reason}" for reason, notes in account.dropped.items()]
        return "\n".join([*lines, *self.remarks])

    @property
    def remarks(self) -> tuple[str, ...]:
        found = ", ".join(f"{count:,} {assertion}" for assertion, count in self.mentions.items())
        foreign = (
            f"Notes that seem not to be in English: {self.not_english:,}. Terms are found in "
            "them, but only the plainest negations."
        )
        return f"Mentions in notes: {found}.", *([foreign] if self.not_english else [])

    def events(self, codes: Events | None = None, *, threads: int | None = None) -> Events:
        """The present mentions as Events, together with the events of `codes` if given."""
        table = self.table if isinstance(self.rows, Path) else self.rows
        table = table.filter(pc.field("assertion") == "present").drop_columns("assertion")
        before = Provenance() if codes is None else codes.provenance
        provenance = replace(
            before,
            formats=(*before.formats, "clinical notes"),
            accounts=before.accounts + self.accounts,
            remarks=before.remarks + self.remarks,
        )
        if codes is None:
            return events_from_table(table, provenance=provenance, threads=threads)
        noted = pc.unique(table["patient_id"].cast(pa.string())).to_pandas()
        if len(noted) and codes.n_patients and not noted.isin(codes.patient_ids).any():
            raise InputError(
                "No patient_id of the notes is among those of the codes. Spell the ids alike in "
                "both, leading zeros included."
            )
        if codes.source_row is not None and "source_row" in table.column_names:
            after_codes = pc.add(table["source_row"], np.int32(codes.source_row.max(initial=0) + 1))
            table = table.drop_columns("source_row").append_column("source_row", after_codes)
        coded = codes.to_arrow()
        if isinstance(self.rows, Path):
            coded = plain_text(coded)
        return events_from_table(
            pa.concat_tables([coded, table], promote_options="permissive"),
            patient_ids=codes.patient_ids,
            stays=codes.stays,
            people=codes.people,
            provenance=provenance,
            threads=threads,
        )


def write_mentions(tables: Iterable[pa.Table], schema: pa.Schema, path: StrPath) -> Path:
    """Write a stream of tables as one Parquet file, whose text columns read back as plain text."""
    with atomic_file(path) as draft, pq.ParquetWriter(draft, schema, store_schema=False) as writer:
        waiting: list[pa.Table] = []
        for table in tables:
            waiting.append(table)
            if sum(map(len, waiting)) >= _ROW_GROUP:
                writer.write_table(pa.concat_tables(waiting))
                waiting = []
        if waiting:
            writer.write_table(pa.concat_tables(waiting))
    return Path(path).resolve()
