"""Where events came from, and what became of every row."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class RowAccount:
    """The rows of one table: each was kept, or dropped for a reason."""

    table: str  # A table or file name, never a path or URL.
    kept: int
    dropped: dict[str, int] = field(default_factory=dict)

    @property
    def read(self) -> int:
        return self.kept + sum(self.dropped.values())


@dataclass(frozen=True)
class RollupCoverage:
    """How much of a modality a roll-up mapped. Unmapped codes stay as they were."""

    modality: str
    rollup: str
    events: int
    mapped_events: int
    codes: int
    mapped_codes: int


@dataclass(frozen=True)
class Provenance:
    formats: tuple[str, ...] = ()
    accounts: tuple[RowAccount, ...] = ()
    coverage: tuple[RollupCoverage, ...] = ()
    # Modalities whose codes are assigned at discharge, after an in-hospital outcome.
    discharge_modalities: tuple[str, ...] = ()
    # Plain sentences about how the source was read, for the report.
    remarks: tuple[str, ...] = ()
    synthetic: bool = False

    @property
    def rollups(self) -> list[str]:
        """The roll-ups that were applied. Results compare only when these agree."""
        return sorted({f"{c.modality}:{c.rollup}" for c in self.coverage})
