"""The commands that make and use concept embeddings."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import phenoloom as ph
from phenoloom.cli import options
from phenoloom.cli.printing import print_frame
from phenoloom.cli.read_options import with_read_options
from phenoloom.runtime.errors import InputError
from phenoloom.runtime.progress import tell

commands = typer.Typer()

SavedEmbedding = Annotated[
    Path, Argument(metavar="EMBEDDING", help="A folder that embed, merge or run wrote.")
]
Top = Annotated[int, Option(metavar="N", min=1, help="How many to show.")]


@commands.command()
@with_read_options
def embed(
    sources: Annotated[
        list[str],
        Argument(metavar="SOURCE", help="Health records, or a folder that count wrote."),
    ],
    out: options.OutFolder,
    reading: dict[str, Any],
    method: Annotated[
        str,
        Option(
            help="auto, claime, claime-weighted, claime-gd, claime-softmax, cl, cl-debiased, "
            "cl-gd, concate, concate-debiased, kpca or sppmi."
        ),
    ] = "auto",
    dim: options.Dim = None,
    min_patients: options.MinPatients = None,
    window: options.Window = None,
    sides: Annotated[
        list[str] | None,
        Option(
            metavar="A,B",
            help="Modalities that form one side of the contrast. May be repeated; those not "
            "named form one more side. Default: each modality is a side.",
        ),
    ] = None,
    epochs: Annotated[
        int | None, Option(metavar="N", min=1, help="Passes of a gradient method. Default: 80.")
    ] = None,
    temperature: Annotated[
        float | None, Option(metavar="X", help="For claime-softmax. Default: chosen from the data.")
    ] = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
) -> None:
    """Learn a vector for every code, all modalities in one space."""
    from phenoloom.data.atomic import check_folder_destination

    check_folder_destination(out, "embedding")
    embedding = ph.embed(
        sources,
        method=method,
        dim=dim,
        min_patients=min_patients,
        window=window,
        sides=sides,
        epochs=epochs,
        temperature=temperature,
        seed=seed,
        threads=threads,
        **reading,
    )
    embedding.save(out)
    print(f"Wrote {len(embedding.features):,} vectors of length {embedding.dim} to {out}")


@commands.command()
def neighbors(
    embedding: SavedEmbedding,
    query: Annotated[
        str, Argument(metavar="CODE_OR_NAME", help="A code, MODALITY:CODE, or words of a name.")
    ],
    modality: Annotated[str | None, Option(help="Show only this modality.")] = None,
    top: Top = 10,
) -> None:
    """List the concepts nearest to one, in each modality."""
    loaded = ph.Embedding.load(embedding)
    print_frame(loaded.most_similar(query, modality=modality, top=top, by_modality=True))


@commands.command()
def export(
    embedding: SavedEmbedding,
    out: options.OutFile,
    format: Annotated[
        str | None,
        Option(metavar="csv|word2vec", help="Default: csv for .csv, word2vec for .txt or .vec."),
    ] = None,
) -> None:
    """Write an embedding as CSV or word2vec text."""
    ph.export(embedding, out, format=format)
    print(f"Wrote {out}")


@commands.command()
@with_read_options
def patients(
    embedding: SavedEmbedding,
    sources: options.Sources,
    reading: dict[str, Any],
    out: Annotated[Path | None, Option(metavar="FILE", help="The CSV file to write.")] = None,
    like: Annotated[
        str | None, Option(metavar="PATIENT_ID", help="List the patients most like this one.")
    ] = None,
    top: Top = 10,
    threads: options.Threads = None,
) -> None:
    """Give patients vectors, or list those most like one."""
    from phenoloom.data.atomic import check_file_destination
    from phenoloom.data.spreadsheet import write_csv

    if out is None and like is None:
        raise InputError("Give --out FILE.csv for all patients' vectors, or --like PATIENT_ID.")
    if out is not None:
        target = check_file_destination(out)
        if target.suffix.lower() != ".csv" or any(Path(s).resolve() == target for s in sources):
            raise InputError(f"--out is {out}. Give a name that ends in .csv and is not a source.")
    reading["threads"] = threads
    if like is None:
        table = ph.embed_patients(embedding, sources, **reading).reset_index()
    else:
        table = ph.similar_patients(embedding, sources, like, top=top, **reading)
        print_frame(table)
    if out is not None:
        write_csv(table, out)
        tell(f"Wrote {len(table):,} patients to {out}")
