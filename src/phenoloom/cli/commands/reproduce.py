"""The commands that repeat the two papers' studies."""

from typing import Annotated

import typer
from typer import Option

import phenoloom as ph
from phenoloom.cli import options
from phenoloom.cli.printing import print_frame

commands = typer.Typer()
reproduce = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Repeat a study from one of the two papers."
)
commands.add_typer(reproduce, name="reproduce")


@reproduce.command()
def claime(
    out: options.OutFolder,
    repetitions: Annotated[
        int, Option(min=1, help="Each takes about a minute on one core. The paper has 100.")
    ] = 3,
    methods: Annotated[
        str | None, Option(metavar="A,B", help="Methods of embed. Default: the paper's six.")
    ] = None,
    scale: Annotated[float, Option(help="Multiplies the paper's numbers of patients.")] = 1.0,
    seed: options.Seed = 0,
    threads: options.Threads = None,
) -> None:
    """Redraw the six panels of Figure 2 of the CLAIME paper."""
    errors = ph.reproduce_claime(
        out, repetitions=repetitions, methods=methods, scale=scale, seed=seed, threads=threads
    )
    errors["value"] = errors["value"].map("{:,.10g}".format)
    means = errors.pivot_table("error", ["setting", "varied", "value"], "method", sort=False)
    print_frame(means.reset_index())
    print(f"Wrote {out / 'figure2.png'}")
