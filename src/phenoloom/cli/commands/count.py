"""`phenoloom count`."""

from typing import Annotated, Any

import typer

from phenoloom.cli.options import MinPatients, OutFolder, Sources, Threads, Window
from phenoloom.cli.read_options import with_read_options

commands = typer.Typer()


@commands.command()
@with_read_options
def count(
    sources: Sources,
    out: OutFolder,
    reading: dict[str, Any],
    window: Window = None,
    min_patients: MinPatients = None,
    engine: Annotated[str, typer.Option(metavar="local|spark", help="Where to count.")] = "local",
    threads: Threads = None,
) -> None:
    """Count how often each two codes occur together."""
    from phenoloom.data.atomic import check_folder_destination
    from phenoloom.pipeline import counting

    check_folder_destination(out, "counts")
    running: dict[str, Any] = {"engine": engine, "threads": threads}
    counts = counting.count(sources, window=window, min_patients=min_patients, **running, **reading)
    counts.save(out)
    print(f"{len(counts.features):,} features and {len(counts.b):,} pairs: {out}")
