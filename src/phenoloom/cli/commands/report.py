from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

commands = typer.Typer()


@commands.command()
def report(
    run: Annotated[Path, Argument(metavar="RUN", help="The folder that `run` or `demo` wrote.")],
    titles: Annotated[
        Path | None,
        Option(metavar="FILE", help="A table of phenotype and title, which the run then keeps."),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="The HTML file. Default: RUN/report.html.")
    ] = None,
    min_cell: Annotated[
        int, Option(metavar="N", help="Show no group of fewer patients than this (11 or more).")
    ] = 11,
) -> None:
    """Draw a run's report again, for instance with your own titles."""
    from phenoloom.pipeline.report import report

    print(report(run, titles=titles, out=out, min_cell=min_cell))
