"""`phenoloom run` and `phenoloom demo`."""

from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from phenoloom.cli.cohort_options import with_cohort_options
from phenoloom.cli.options import Dim, OutFolder, Seed, Sources, Threads
from phenoloom.cli.phenotype_options import Resamples, with_phenotype_options
from phenoloom.cli.read_options import with_read_options

if TYPE_CHECKING:
    from phenoloom.pipeline.run_result import Run

commands = typer.Typer()


@commands.command()
def demo(out: OutFolder = Path("demo-results"), seed: Seed = 0, threads: Threads = None) -> None:
    """Do the whole job on a built-in synthetic ICU cohort."""
    from phenoloom.pipeline import run as running

    _summarise(running.demo(out, seed=seed, threads=threads))


@commands.command()
@with_read_options
@with_phenotype_options
@with_cohort_options
def run(
    sources: Sources,
    out: OutFolder,
    reading: dict[str, Any],
    cohort_options: dict[str, Any],
    fitting: dict[str, Any],
    known_pairs: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Related codes, against which to score the embedding."),
    ] = None,
    notes: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="Clinical notes, whose concepts join the codes."),
    ] = None,
    dictionary: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Terms to find in notes. Default: the codes' names."),
    ] = None,
    embedding_method: Annotated[
        str, typer.Option(metavar="NAME", help="Any --method of the embed command.")
    ] = "auto",
    dim: Dim = None,
    resamples: Resamples = 4,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Do it all: embedding, phenotypes, evaluation and report."""
    from phenoloom.pipeline import run as running

    result = running.run(
        sources,
        out=out,
        known_pairs=known_pairs,
        notes=notes or None,
        dictionary=dictionary or None,
        embedding_method=embedding_method,
        dim=dim,
        resamples=resamples,
        seed=seed,
        threads=threads,
        **reading,
        **cohort_options,
        **fitting,
    )
    _summarise(result)


def _summarise(result: "Run") -> None:
    metrics = result.metrics
    for relation, scores in metrics["embedding"]["known_pairs"].items():
        covered = f"{scores['covered']:,} of {scores['pairs']:,} pairs"
        print(f"Known-pair AUC, {relation}: {scores['auc']:.3f} on {covered}")
    for model, scores in metrics.get("prediction", {}).get("models", {}).items():
        value, low, high = (scores["auroc"][name] for name in ("value", "low", "high"))
        interval = "too few patients for an interval" if isnan(low) else f"{low:.3f} to {high:.3f}"
        print(f"Held-out AUC, {model}: {value:.3f} ({interval})")
    if planted := metrics.get("planted_phenotypes"):
        print(f"Planted phenotypes recovered: {planted['recognisable']} of {planted['planted']}")
    print(result.report)
