"""The command that writes synthetic records."""

from typing import Annotated

import typer
from typer import Argument, Option

import phenoloom as ph
from phenoloom.cli import options

commands = typer.Typer()


@commands.command()
def simulate(
    setting: Annotated[
        str,
        Argument(
            metavar="SETTING",
            help="icu (a cohort with planted phenotypes), or the CLAIME paper's case1, case2, "
            "corollary or skewed.",
        ),
    ],
    out: options.OutFolder,
    patients: Annotated[
        int | None, Option(metavar="N", min=1, help="Default: 4,000 for icu, else 20,000.")
    ] = None,
    features: Annotated[
        int | None,
        Option(metavar="N", min=1, help="d, in two equal modalities. Default: 200; skewed: 800."),
    ] = None,
    dim: Annotated[
        int | None, Option(metavar="N", min=1, help="p, the true dimension. Default: 4.")
    ] = None,
    c: Annotated[
        float | None, Option("--c", help="Case 1: the noise variance is 1 / c. Default: 0.2.")
    ] = None,
    rho: Annotated[
        float | None,
        Option(metavar="X", help="Case 2 and skewed: the noise correlation. Default: 0.8."),
    ] = None,
    seed: options.Seed = 0,
) -> None:
    """Write synthetic records, with the truth behind them."""
    drawn = ph.simulate(
        setting, out=out, patients=patients, features=features, dim=dim, c=c, rho=rho, seed=seed
    )
    print(f"Wrote the records of {drawn.events.n_patients:,} synthetic patients to {out}")
