"""Reading health records, and the labels, names and known pairs that go with them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from phenoloom.data.cohort import Labels
from phenoloom.data.events import Events
from phenoloom.pipeline.arguments import as_list
from phenoloom.runtime.errors import InputError
from phenoloom.runtime.memory import memory_limit
from phenoloom.sources.annotations import known_pairs_from, labels_from, names_from
from phenoloom.sources.extract import Extract
from phenoloom.sources.options import read_options
from phenoloom.sources.reading import ReadOptions
from phenoloom.sources.recognition import readers_for
from phenoloom.vocabulary.choice import RollupRequest, parse_rollups
from phenoloom.vocabulary.matching import translate_pairs
from phenoloom.vocabulary.recoding import recode

Assignments = Mapping[str, str] | Sequence[str] | str | None


def scan(
    sources: Any,
    *,
    names: Any = None,
    rollup: Any = None,
    trained_with: Iterable[str] | None = None,
    format_in: str | None = None,
    table: str | None = None,
    column: Assignments = None,
    modality: str | None = None,
    modalities: Sequence[str] | str | None = None,
    wide: Assignments = None,
    system: Assignments = None,
    date_order: str | None = None,
    assertions: Sequence[str] | str | None = None,
    threads: int | None = None,
    memory: str | int | None = None,
) -> Any:
    """Recognise one source or several, and return an Extract to `load` or take in `batches`.

    A source is a file, folder, zip, database URL or data frame. Events and an Extract pass
    through, with any `names` and `rollup` applied.

    names: a table of modality, code and name.
    rollup: "auto" (the default), "none", "icd3", "ccs", "ingredient", or a map as a file or
        frame; a list of those; or a dict of those by modality.
    trained_with: the roll-ups that a saved result records, to read new data the same way.
    format_in: "flat", "wide", "mimic", "eicu", "omop", "meds" or "fhir", in place of recognition.
    table: the table of a database or folder, or the sheet of a workbook.
    column: other headers, as in {"patient_id": "MRN"}.
    modality: the modality of a table that has no such column.
    modalities: keep only these.
    wide: the code columns of a wide table, as in {"dx": "diagnosis"}.
    system: the system of codes that do not state it: "9", "10" or {"drug": "NDC"}.
    date_order: "dmy", "mdy" or "ymd", where the dates leave it open.
    assertions: which rows of an `assertion` column to keep: "present" (the default) or "all".
    """
    memory_limit(memory)
    sources = as_list(sources)
    given = {
        "format_in": format_in,
        "table": table,
        "column": column,
        "modality": modality,
        "modalities": modalities,
        "wide": wide,
        "system": system,
        "date_order": date_order,
        "assertions": assertions,
    }
    if len(sources) == 1 and isinstance(loaded := sources[0], Events | Extract):
        if unusable := [name for name in given if given[name] and name != "date_order"]:
            raise InputError(f"{unusable[0]}= applies when a source is read. Give it there.")
        if not (changes := _request_fields(names, rollup, trained_with)):
            return loaded
        if isinstance(loaded, Extract):
            return loaded.with_request(lambda request: replace(request, **changes))
        return recode(loaded, RollupRequest(use_defaults=False, **changes), threads)
    options, request = reading_plan(names=names, rollup=rollup, trained_with=trained_with, **given)
    return Extract(readers_for(sources, options), options, request, threads, memory)


def reading_plan(
    names: Any = None, rollup: Any = None, trained_with: Iterable[str] | None = None, **given: Any
) -> tuple[ReadOptions, RollupRequest]:
    """The options of `scan`, checked, apart from any source."""
    request = RollupRequest(**_request_fields(names, rollup, trained_with))
    return replace(read_options(**given), drug_codes=request.drug_codes), request


def _request_fields(names: Any, rollup: Any, trained_with: Iterable[str] | None) -> dict[str, Any]:
    fields = {
        "names": (names, read_names),
        "asked": (rollup, parse_rollups),
        "trained_with": (trained_with, tuple),
    }
    return {name: parse(value) for name, (value, parse) in fields.items() if value is not None}


def read(sources: Any, **options: Any) -> Events:
    """Load the events of one source or several. The options are those of `scan`."""
    scanned = scan(sources, **options)
    return scanned.load() if isinstance(scanned, Extract) else scanned


def read_labels(
    source: Any,
    covariates: Sequence[str] | str = (),
    *,
    date_order: str | None = None,
    outcome_required: bool = True,
) -> Labels:
    """A table of patient_id and outcome, and optionally fold, prediction_time and covariates."""
    covariates = [covariates] if isinstance(covariates, str) else list(dict.fromkeys(covariates))
    if not isinstance(source, Labels):
        return labels_from(source, covariates, date_order, outcome_required)
    if absent := [name for name in covariates if name not in source.covariates]:
        raise InputError(f"These labels were read without {absent[0]}. Name it in read_labels.")
    return source


def read_names(source: Any) -> pd.DataFrame:
    """A table of modality, code and name."""
    return names_from(source)


def read_known_pairs(
    source: Any,
    events: Events | Extract | None = None,
    *,
    rollups: Iterable[str] | None = None,
    rollup: Any = None,
) -> pd.DataFrame:
    """A table of relation, modality_a, code_a, modality_b and code_b.

    With `events`, the codes are spelt and rolled up as theirs were. For a saved result, give the
    `rollups` that it records and, as `rollup`, any map files among them.
    """
    pairs = known_pairs_from(source)
    if events is not None:
        request = RollupRequest(parse_rollups(rollup), tuple(events.provenance.rollups))
        return translate_pairs(pairs, events.features, request, events.code_maps)
    if rollups:
        return translate_pairs(
            pairs, None, RollupRequest(parse_rollups(rollup), tuple(rollups)), {}
        )
    return pairs
