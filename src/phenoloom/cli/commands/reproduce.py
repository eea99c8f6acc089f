"""The commands that repeat the two papers' studies."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import phenoloom as ph
from phenoloom.cli import options
from phenoloom.cli.cohort_options import with_study_cohort_options
from phenoloom.cli.phenotype_options import with_study_fitting_options
from phenoloom.cli.printing import print_frame
from phenoloom.cli.read_options import with_read_options

commands = typer.Typer()
reproduce = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Repeat a study from one of the two papers."
)
commands.add_typer(reproduce, name="reproduce")


@reproduce.command()
def claime(
    out: options.OutFolder,
    repetitions: Annotated[
        int,
        Option(
            metavar="N", min=1, help="Each takes about a minute on one core. The paper has 100."
        ),
    ] = 3,
    methods: Annotated[
        str | None, Option(metavar="A,B", help="Methods of embed. Default: the paper's six.")
    ] = None,
    scale: Annotated[
        float, Option(metavar="X", help="Multiplies the paper's numbers of patients.")
    ] = 1.0,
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


@reproduce.command()
@with_read_options
@with_study_fitting_options
@with_study_cohort_options
def phenotyping(
    sources: options.Sources,
    reading: dict[str, Any],
    fitting: dict[str, Any],
    cohort_options: dict[str, Any],
    score: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN",
            help="A clinical score in the labels, to compare with. May be repeated. "
            "Default: any APACHE, SAPS, SOFA, OASIS, LODS, Charlson or Elixhauser column.",
        ),
    ] = None,
    folds: Annotated[
        int | None,
        Option(
            metavar="N",
            min=2,
            help="Deal people into this many folds. Default: the labels' own, or 10.",
        ),
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Save the table as CSV.")] = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
) -> None:
    """Compare the four models of Kim et al., at rank 50 unless --rank is given."""
    given = {"seed": seed, "threads": threads, **reading, **fitting, **cohort_options}
    print_frame(ph.reproduce_phenotyping(sources, out=out, score=score, folds=folds, **given))
    if out is not None:
        print(f"Wrote {out / 'comparison.csv'}")
