"""From clinical notes to concepts."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from phenoloom.data.atomic import StrPath, check_file_destination
from phenoloom.data.events import Events
from phenoloom.notes.concepts import ASSERTIONS, Concepts
from phenoloom.notes.dictionary import Dictionary
from phenoloom.notes.note_files import Notes, holds_only_notes, open_note_files
from phenoloom.pipeline.arguments import as_list
from phenoloom.runtime.errors import InputError, MissingExtraError, require_extra
from phenoloom.runtime.progress import stage, tell


def read_dictionary(
    dictionary: Any,
    *,
    columns: Mapping[str, str] | None = None,
    semantic_types: str | Sequence[str] = (),
) -> Dictionary:
    """Read a table of terms and codes, an OBO file, UMLS's MRCONSO.RRF, or a list of those.

    `columns` names the headers for `term`, `code`, `name` and `synonyms`. `semantic_types` are
    identifiers or names from the MRSTY.RRF that lies beside MRCONSO.RRF, or "all".
    """
    _require_matcher()
    from phenoloom.notes.dictionary_files import read_dictionaries

    if isinstance(dictionary, Dictionary) and not semantic_types:
        return dictionary
    with stage("Reading the dictionary"):
        read = read_dictionaries(as_list(dictionary), columns, as_list(semantic_types or []))
    left_out = ", ".join(f"{rows:,} {reason}" for reason, rows in read.account.dropped.items())
    tell(
        f"{read.account.table}: {len(read.terms):,} terms for {len(read.codes):,} concepts"
        + (f"; left out: {left_out}" if left_out else "")
    )
    return read


def extract_concepts(
    notes: Any,
    dictionary: Any = None,
    *,
    keep: str | Sequence[str] = "present",
    out: StrPath | None = None,
    codes: Any = None,
    columns: Mapping[str, str] | None = None,
    file_pattern: str | None = None,
    date_order: str | None = None,
    dictionary_columns: Mapping[str, str] | None = None,
    semantic_types: str | Sequence[str] = (),
    threads: int | None = None,
) -> Concepts:
    """Find the concepts of `dictionary` in `notes`, and say what is asserted about each mention.

    `notes` is a table (patient_id, text, optional time and visit_id), a folder of text files, a
    MIMIC, OMOP or FHIR extract, or a list of those. Without a dictionary the terms are the names
    of the codes in `codes`, or else in the extract itself. `keep` is "all" or some of "present",
    "negated", "uncertain" and "family". With `out`, the rows stream to that Parquet file.
    """
    _require_matcher()
    from phenoloom.notes.extraction import find_concepts

    kept = _assertions(keep)
    sources = as_list(notes)
    if out is not None:
        _check_out(out, [*sources, *as_list(dictionary), *as_list(codes)])
    if dictionary is not None and codes is not None:
        raise InputError("--dictionary and --codes both give the terms. Leave one out.")
    held = [None if columns else _notes_of_extract(source, date_order) for source in sources]
    opened = [
        found or open_note_files(source, columns, file_pattern, date_order)
        for source, found in zip(sources, held, strict=True)
    ]
    if dictionary is None:
        extracts = [source for source, found in zip(sources, held, strict=True) if found]
        dictionary = _names_of_codes(extracts if codes is None else codes, date_order, threads)
    terms = read_dictionary(dictionary, columns=dictionary_columns, semantic_types=semantic_types)
    return find_concepts(opened, terms, kept, out, threads)


def assertion(phrase: str, sentence: str) -> str:
    """What `sentence` asserts about `phrase`: "present", "negated", "uncertain" or "family"."""
    _require_matcher()
    from phenoloom.notes.annotator import assert_phrase

    return assert_phrase(phrase, sentence)


def split_sources(sources: Any) -> tuple[list[Any], list[Any]]:
    """The sources that hold codes, and those that hold only notes."""
    codes: list[Any] = []
    notes: list[Any] = []
    for source in as_list(sources):
        (notes if holds_only_notes(source) else codes).append(source)
    return codes, notes


def with_note_concepts(
    events: Events | None,
    sources: Any,
    *,
    notes: Any = None,
    dictionary: Any = None,
    date_order: str | None = None,
    threads: int | None = None,
) -> Events:
    """`events`, which were read from `sources`, together with the concepts present in notes.

    The notes are `notes` if any are given, or else those that the sources hold themselves.
    """
    opened = [
        _notes_of_extract(source, date_order) or open_note_files(source, date_order=date_order)
        for source in as_list(notes)
    ]
    is_asked = bool(opened) or dictionary is not None
    if not opened and (is_asked or events is None or "note" not in events.modalities):
        held = (_notes_of_extract(source, date_order) for source in as_list(sources))
        opened = list(filter(None, held))
    if not opened:
        if events is None or is_asked:
            raise InputError("There are no notes to search. Give them with --notes.")
        return events
    try:
        _require_matcher()
        if dictionary is None:
            dictionary = _names_of_codes([] if events is None else events, date_order, threads)
    except (MissingExtraError, InputError) as error:
        if events is None or is_asked:
            raise
        tell(remark := f"The source's notes were not read. {error}")
        remarks = (*events.provenance.remarks, remark)
        return replace(events, provenance=replace(events.provenance, remarks=remarks))
    from phenoloom.notes.extraction import find_concepts

    concepts = find_concepts(opened, read_dictionary(dictionary), ["present"], None, threads)
    tell(concepts.summary())
    return concepts.events(events, threads=threads)


def _notes_of_extract(source: Any, date_order: str | None) -> Notes | None:
    """The notes of a MIMIC, OMOP or FHIR extract, if it is one and has any."""
    if not isinstance(source, str | os.PathLike):
        return None
    from phenoloom.sources.raw_notes import raw_notes

    tables = filter(len, raw_notes(source, date_order) or ())
    first = next(tables, None)
    return None if first is None else Notes("notes", chain([first], tables))


def _names_of_codes(codes: Any, date_order: str | None, threads: int | None) -> Dictionary:
    from phenoloom.notes.dictionary_table import dictionary_of_codes

    if not as_list(codes):
        raise InputError(
            "There are no terms to look for. Give --dictionary (a table of term and code, an OBO "
            "file or MRCONSO.RRF), or the patients' coded events, whose names then serve."
        )
    if isinstance(codes, Events):
        return dictionary_of_codes([codes.features])
    from phenoloom.pipeline.reading import scan

    extract = scan(codes, rollup=[], date_order=date_order, threads=threads)
    return dictionary_of_codes([batch.features for batch in extract.batches(None)])


def _assertions(keep: str | Sequence[str]) -> list[str]:
    asked = [name.strip().lower() for names in as_list(keep) for name in names.split(",")]
    if not asked or not set(asked) <= {"all", *ASSERTIONS}:
        raise InputError(f"--keep is {keep!r}. Give all, or some of: {', '.join(ASSERTIONS)}.")
    return list(ASSERTIONS) if "all" in asked else asked


def _check_out(out: StrPath, inputs: list[Any]) -> None:
    target = check_file_destination(out)
    if target.suffix.lower() != ".parquet":
        raise InputError(f"--out is {out}. Give a name that ends in .parquet.")
    if any(isinstance(it, str | os.PathLike) and Path(it).resolve() == target for it in inputs):
        raise InputError(f"{out} is one of the inputs and would be lost. Give another --out.")


def _require_matcher() -> None:
    require_extra("ahocorasick_rs", "notes", "Finding concepts in notes")
