"""Any source as flat events or as MEDS."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from phenoloom.data.atomic import StrPath, check_file_destination, check_folder_destination
from phenoloom.data.events import Events
from phenoloom.data.provenance import Provenance
from phenoloom.pipeline.arguments import as_list
from phenoloom.pipeline.reading import scan
from phenoloom.runtime.errors import InputError
from phenoloom.runtime.progress import stage
from phenoloom.sources.extract import Extract, describe_account
from phenoloom.sources.flat_writing import write_flat
from phenoloom.sources.reading import ReadOptions
from phenoloom.sources.recognition import readers_for
from phenoloom.vocabulary.choice import RollupRequest
from phenoloom.vocabulary.recoding import describe_coverage


@dataclass(frozen=True, repr=False)
class Conversion:
    """What `convert` wrote. Printing it shows what became of every row."""

    path: Path
    events: dict[str, int]  # By modality, before any roll-up.
    provenance: Provenance

    def __repr__(self) -> str:
        events = ", ".join(f"{count:,} {modality}" for modality, count in self.events.items())
        lines = [
            f"Format: {', '.join(self.provenance.formats)}",
            *(f"{it.table}: {describe_account(it)}" for it in self.provenance.accounts),
            f"Events: {events}",
            *map(describe_coverage, self.provenance.coverage),
            *self.provenance.remarks,
            f"Wrote {self.path}",
        ]
        return "\n".join(lines)


def convert(
    sources: Any,
    out: StrPath,
    *,
    format: str = "parquet",
    **options: Any,
) -> Conversion:
    """Write sources as one Parquet file of flat events or, with format="meds", as a MEDS folder.

    Codes are rolled up only as `rollup` asks. The other options are those of `scan`.
    """
    sources = as_list(sources)
    _check_destination(sources, out, format)
    extract = scan(sources, **options)
    if isinstance(extract, Events):
        extract = Extract(readers_for([extract], ReadOptions()), ReadOptions(), RollupRequest())
    extract = extract.with_request(lambda request: replace(request, use_defaults=False))
    events = extract.tally().groupby("modality")["events"].sum()
    with stage("Writing"):
        if format == "meds":
            from phenoloom.sources.meds_writing import write_meds

            write_meds(extract.batches(), Path(out))
        else:
            write_flat(extract, out)
    return Conversion(Path(out), events.to_dict(), extract.provenance)


def _check_destination(sources: list[Any], out: StrPath, format: str) -> None:
    if format not in ("parquet", "meds"):
        raise InputError(f"--format is {format!r}. Give parquet or meds.")
    if format == "meds":
        target = check_folder_destination(out, "meds")
    elif (target := check_file_destination(out)).suffix.lower() != ".parquet":
        raise InputError(f"--out is {out}. Give a name that ends in .parquet, or --format meds.")
    for source in sources:
        if isinstance(source, str | os.PathLike):
            place = Path(source).resolve()
            if place.is_relative_to(target):
                raise InputError(f"--out {out} would replace a source. Give another place.")
            if target.is_relative_to(place):
                raise InputError(
                    f"--out {out} is inside the source folder, where a later run could read it "
                    "as well. Give a place outside."
                )
