"""`phenoloom convert`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from phenoloom.cli.options import Sources, Threads
from phenoloom.cli.read_options import with_read_options

commands = typer.Typer()


@commands.command()
@with_read_options
def convert(
    sources: Sources,
    out: Annotated[
        Path, typer.Option(metavar="PATH", help="The Parquet file, or MEDS folder, to write.")
    ],
    reading: dict[str, Any],
    format: Annotated[str, typer.Option(metavar="parquet|meds", help="What to write.")] = "parquet",
    threads: Threads = None,
) -> None:
    """Write any source as flat events, accounting for each row."""
    from phenoloom.pipeline import converting

    print(converting.convert(sources, out, format=format, threads=threads, **reading))
