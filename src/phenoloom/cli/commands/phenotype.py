"""The commands `phenotype`, `predict` and `evaluate`."""

import inspect
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from phenoloom.cli.cohort_options import with_cohort_options, with_time_options
from phenoloom.cli.options import OutFile, OutFolder, Seed, Sources, Threads
from phenoloom.cli.phenotype_options import Resamples, with_phenotype_options
from phenoloom.cli.printing import print_frame
from phenoloom.cli.read_options import with_read_options
from phenoloom.runtime.errors import InputError

commands = typer.Typer()
_SHOWN = ["phenotype", "patients", "outcome_rate", "odds_ratio", "stability", "title"]


@commands.command()
@with_read_options
@with_phenotype_options
@with_cohort_options
def phenotype(
    sources: Sources,
    out: OutFolder,
    reading: dict[str, Any],
    fitting: dict[str, Any],
    cohort_options: dict[str, Any],
    resamples: Resamples = 4,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Find phenotypes, and with labels a model of the outcome's risk.

    SOURCE may also be a ready-made tensor (.tns or .npz), whose factors are then saved.
    """
    from phenoloom.data.atomic import check_folder_destination

    if {".tns", ".npz"} & {suffix.lower() for suffix in Path(sources[0]).suffixes}:
        check_folder_destination(out, "factors")
        _factorize(sources, out, reading | fitting | cohort_options, seed, threads)
        return
    from phenoloom.pipeline.phenotyping import Phenotyper

    check_folder_destination(out, "phenotypes")
    phenotyper = Phenotyper(resamples=resamples, seed=seed, threads=threads, **fitting)
    model = phenotyper.fit(sources, **cohort_options, **reading)
    model.save(out)
    print_frame(model.summary[_SHOWN].dropna(axis=1, how="all"))
    print(out)


def _factorize(
    sources: list[str], out: Path, given: dict[str, Any], seed: int, threads: int | None
) -> None:
    from phenoloom.pipeline.factorization import factorize

    if unused := given.keys() - inspect.signature(factorize).parameters.keys():
        option = min(unused).replace("_", "-")
        raise InputError(f"--{option} applies to records, and this is a tensor. Leave it out.")
    if len(sources) > 1 or "rank" not in given:
        raise InputError("Give one tensor, and the number of its components with --rank.")
    factors = factorize(sources[0], seed=seed, threads=threads, **given)
    factors.save(out)
    print(f"{factors}\n{out}")


@commands.command()
@with_read_options
@with_time_options
def predict(
    model: Annotated[Path, Argument(help="A saved phenotype model, or the folder of a run.")],
    sources: Sources,
    out: OutFile,
    reading: dict[str, Any],
    cohort_options: dict[str, Any],
    labels: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="A table of patient_id with the model's covariates or prediction_time. "
            "It needs no outcome.",
        ),
    ] = None,
    explain: Annotated[
        bool, Option("--explain", help="Add what each phenotype adds to the log-odds.")
    ] = False,
    threads: Threads = None,
) -> None:
    """Write each patient's risk and memberships, as CSV or Parquet."""
    from phenoloom.data.atomic import atomic_file, check_file_destination
    from phenoloom.data.spreadsheet import write_csv
    from phenoloom.pipeline import phenotyping

    inputs = [*sources, labels, cohort_options.get("prediction_times")]
    if check_file_destination(out) in {Path(path).resolve() for path in inputs if path}:
        raise InputError(f"{out} is an input of this command. Give another file for --out.")
    options = cohort_options | reading
    table = phenotyping.predict(model, sources, labels, explain=explain, threads=threads, **options)
    if out.suffix.lower() == ".parquet":
        with atomic_file(out) as draft:
            table.to_parquet(draft, index=False)
    else:
        write_csv(table, out)
    print(out)


@commands.command()
@with_read_options
@with_phenotype_options
@with_cohort_options
def evaluate(
    sources: Annotated[
        list[str],
        Argument(
            metavar="[MODEL] SOURCE | EMBEDDING",
            help="Health records, after a saved model to test on them; or a saved embedding.",
        ),
    ],
    reading: dict[str, Any],
    fitting: dict[str, Any],
    cohort_options: dict[str, Any],
    model: Annotated[
        Path | None, Option(metavar="DIR", help="Test this saved model, and fit none.")
    ] = None,
    known_pairs: Annotated[
        Path | None, Option(metavar="FILE", help="Related codes, to score an embedding on.")
    ] = None,
    relevance: Annotated[
        Path | None, Option(metavar="FILE", help="Rated pairs of codes, to score an embedding on.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Save the metrics and curves of the risks.")
    ] = None,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Test prediction beside baselines, or score an embedding."""
    from phenoloom.data.atomic import check_folder_destination
    from phenoloom.data.storage import saved_kind

    kind = saved_kind(sources[0])
    if known_pairs or relevance or kind == "embedding":
        if len(sources) > 1 or model or out or reading or fitting or cohort_options:
            raise InputError(
                "An embedding is scored with --known-pairs or --relevance alone, and its scores "
                "are printed. Leave out the other sources and options."
            )
        from phenoloom.pipeline.embedding_evaluation import evaluate_embedding

        scores = evaluate_embedding(
            sources[0], known_pairs=known_pairs, relevance=relevance, seed=seed
        )
        for table in scores.values():
            print_frame(table)
        return
    from phenoloom.pipeline import phenotyping

    if model is None and kind in ("phenotypes", "run"):
        model, sources = Path(sources[0]), sources[1:]
        if not sources:
            raise InputError(f"Give the records to test {model} on after it, with their --labels.")
    if out is not None:
        check_folder_destination(out, "evaluation")
    options = fitting | cohort_options | reading
    performance = phenotyping.evaluate(sources, model=model, seed=seed, threads=threads, **options)
    print(performance)
    if out is not None:
        performance.save(out)
        print(out)
