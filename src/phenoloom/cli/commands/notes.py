"""`phenoloom notes`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from phenoloom.cli.options import OutFile, Threads
from phenoloom.runtime.errors import InputError

commands = typer.Typer()


@commands.command()
def notes(
    notes: Annotated[
        list[str],
        Argument(
            metavar="NOTES",
            help="Tables of patient_id, text and optional time; folders of text files; or MIMIC, "
            "OMOP or FHIR extracts.",
        ),
    ],
    out: OutFile,
    dictionary: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE",
            help="A table of term and code, an OBO file or MRCONSO.RRF; repeat for several. "
            "Default: the names of the extract's own codes.",
        ),
    ] = None,
    keep: Annotated[
        str, Option(metavar="KINDS", help="all, or some of present,negated,uncertain,family.")
    ] = "present",
    codes: Annotated[
        list[str] | None,
        Option(metavar="SOURCE", help="Coded events whose names serve as the dictionary."),
    ] = None,
    column: Annotated[
        list[str] | None,
        Option(metavar="ROLE=HEADER", help="The notes' patient_id, text, time or visit_id column."),
    ] = None,
    file_pattern: Annotated[
        str | None,
        Option(
            metavar="REGEX",
            help="Finds (?P<patient_id>...), and time or visit_id, in the path of a text file.",
        ),
    ] = None,
    date_order: Annotated[
        str | None, Option(metavar="dmy|mdy", help="How to read dates such as 01/02/2024.")
    ] = None,
    dictionary_column: Annotated[
        list[str] | None,
        Option(metavar="ROLE=HEADER", help="The dictionary's term, code, name or synonyms column."),
    ] = None,
    semantic_types: Annotated[
        list[str] | None,
        Option(
            metavar="TYPES",
            help="UMLS types to keep, such as T047,T184, or all. Default: disorders, drugs, tests "
            "and procedures.",
        ),
    ] = None,
    threads: Threads = None,
) -> None:
    """Find concepts in clinical notes, and write them as flat events."""
    from phenoloom.pipeline.notes import extract_concepts

    concepts = extract_concepts(
        notes,
        dictionary or None,
        keep=keep,
        out=out,
        codes=codes or None,
        columns=_headers(column, "--column"),
        file_pattern=file_pattern,
        date_order=date_order,
        dictionary_columns=_headers(dictionary_column, "--dictionary-column"),
        semantic_types=semantic_types or (),
        threads=threads,
    )
    print(concepts.summary())


def _headers(assignments: list[str] | None, option: str) -> dict[str, str]:
    if wrong := [text for text in assignments or () if "=" not in text]:
        raise InputError(f"{option} is {wrong[0]!r}. Give ROLE=HEADER, as in text=Narrative.")
    return dict(text.split("=", 1) for text in assignments or ())
