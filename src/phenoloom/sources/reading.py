"""What a reader of a format is given, and what it gives back.

A reader is a module with `recognises(catalog) -> bool` and
`read(catalog, workspace, options) -> Reading`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from phenoloom.data.provenance import RollupCoverage, RowAccount


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)  # Our name to the table's header.
    modality: str | None = None  # For a table without a modality column.
    modalities: tuple[str, ...] | None = None  # Keep only these.
    wide: Mapping[str, str] = field(default_factory=dict)  # Header pattern to modality.
    table: str | None = None
    date_order: str | None = None
    assertions: tuple[str, ...] = ("present",)
    system: Mapping[str, str] = field(default_factory=dict)  # By modality; "" stands for all.
    drug_codes: str = "name"  # Or "ndc".
    chunk_rows: int = 2**20

    def wants(self, modality: str) -> bool:
        return self.modalities is None or modality in self.modalities


@dataclass(frozen=True)
class Reading:
    """Tables are DuckDB relations or frames."""

    format: str
    # Each has text patient_id, modality and code, and any of name, visit_id, time, known_time,
    # count and source_row. It may also be an iterator of Arrow tables. A row with a null code
    # makes its patient known and is no event.
    events: Sequence[Any]
    # Read after the events, so that a reader can fill it while they stream.
    accounts: Sequence[RowAccount] = ()
    names: Any = None  # modality, code, name.
    stays: Any = None  # As in Events.
    people: Any = None  # As in Events. Everybody here is a patient, even without events.
    # Roll-ups that the source brings, by name: modality, code, target, name.
    maps: Mapping[str, Any] = field(default_factory=dict)
    discharge_modalities: tuple[str, ...] = ()
    remarks: Sequence[str] = ()
    synthetic: bool = False
    coverage: Sequence[RollupCoverage] = ()  # Roll-ups that the codes have been through already.
