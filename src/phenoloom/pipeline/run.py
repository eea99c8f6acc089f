"""`ph.run` and `ph.demo`: from records to embeddings, phenotypes, their evaluation and a report."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from phenoloom.data.atomic import StrPath, check_folder_destination
from phenoloom.data.cohort import Cohort
from phenoloom.data.events import Events
from phenoloom.embeddings.fit import check_options, embed_counts
from phenoloom.evaluation.known_pairs import known_pair_auc
from phenoloom.evaluation.profile import build_profile
from phenoloom.evaluation.recovery import match_phenotypes
from phenoloom.pipeline.arguments import as_list, take_options
from phenoloom.pipeline.cohorts import cohort as make_cohort
from phenoloom.pipeline.counting import count
from phenoloom.pipeline.notes import split_sources, with_note_concepts
from phenoloom.pipeline.phenotyping import COHORT_OPTIONS, Phenotyper, evaluate
from phenoloom.pipeline.reading import read, read_known_pairs
from phenoloom.pipeline.run_result import Run
from phenoloom.runtime.progress import tell

_ONE_MODALITY = "No phenotypes were sought: they pair two modalities, and the events have one."


def run(
    source: Any,
    labels: Any = None,
    *,
    out: StrPath | None = None,
    known_pairs: Any = None,
    notes: Any = None,
    dictionary: Any = None,
    embedding_method: str = "auto",
    dim: int | None = None,
    planted: pd.DataFrame | None = None,
    seed: int = 0,
    threads: int | None = None,
    memory: str | int | None = None,
    **options: Any,
) -> Run:
    """Do the whole job, and with `out` save it there with its report.

    `options` are those of `read`, `cohort` and `Phenotyper`; `window` and `min_patients` apply
    to the embedding too. With `labels` or an `outcome`, the phenotypes are supervised and
    cross-validated by person. `planted` holds a simulation's true phenotypes, to compare with.
    """
    if out is not None:
        check_folder_destination(out, "run")
    running: dict[str, Any] = {"seed": seed, "threads": threads}
    fitting = take_options(options, asdict(Phenotyper()))
    phenotyper = Phenotyper(**fitting, **running)
    method = check_options(embedding_method, None, dim=dim)
    cutting = take_options(options, COHORT_OPTIONS)

    events = _read(source, notes, dictionary, threads, memory, options)
    pairs = None if known_pairs is None else read_known_pairs(known_pairs, events)
    cohort = make_cohort(events, labels, seed=seed, date_order=options.get("date_order"), **cutting)

    records = _embedded_records(events, cohort, "with_code" in cutting)
    window = "patient" if method.on_patients else phenotyper.window
    counts = count(records, window=window, threads=threads, memory=memory)
    has_codes_and_notes = "note" in events.modalities and len(events.modalities) > 1
    embedding = embed_counts(
        counts,
        method=embedding_method,
        dim=dim,
        min_patients=phenotyper.min_patients,
        sides="note" if has_codes_and_notes and method.uses_sides else None,
        events=records,
        **running,
    )

    model, performance, remarks = None, None, []
    is_supervised = bool(cohort.labelled.any())
    if len(events.modalities) > 1 or is_supervised or {"modes", "rank"} & fitting.keys():
        model = phenotyper.fit(cohort)
        performance = evaluate(cohort, phenotyper=phenotyper) if is_supervised else None
    else:
        tell(_ONE_MODALITY)
        remarks.append(_ONE_MODALITY)

    profile = build_profile(
        events,
        cohort=cohort,
        counts=counts,
        known_pairs=None if pairs is None else known_pair_auc(embedding, pairs, seed=seed),
        recovery=None
        if planted is None or model is None
        else match_phenotypes(model.phenotypes, planted),
        settings={"seed": seed},
        remarks=remarks,
    )
    result = Run(profile, embedding, model, performance)
    return result if out is None else result.save(out)


def demo(out: StrPath | None = None, *, seed: int = 0, threads: int | None = None) -> Run:
    """`run` on a synthetic ICU cohort in which ten phenotypes are planted."""
    from phenoloom.simulation.icu import simulate_icu

    icu = simulate_icu(seed=seed)
    truth = {"known_pairs": icu.known_pairs, "planted": icu.planted}
    return run(icu.events, icu.labels, out=out, seed=seed, threads=threads, **truth)


def _read(
    source: Any,
    notes: Any,
    dictionary: Any,
    threads: int | None,
    memory: str | int | None,
    reading: dict[str, Any],
) -> Events:
    coded, written = split_sources(source)
    written += as_list(notes)
    events = (
        read(coded, threads=threads, memory=memory, **reading) if coded or not written else None
    )
    return with_note_concepts(
        events,
        coded,
        notes=written,
        dictionary=dictionary,
        date_order=reading.get("date_order"),
        threads=threads,
    )


def _embedded_records(events: Events, cohort: Cohort, only_cohort: bool) -> Events:
    """Whole records, since this embedding predicts nothing; but none of a held-out person."""
    keep = np.ones(events.n_patients, bool)
    if only_cohort:
        keep &= events.patient_ids.isin(cohort.samples["patient_id"])
    if events.people is not None and "split" in events.people:
        held_out = events.people["patient_id"][events.people["split"] == "held_out"]
        keep &= ~events.patient_ids.isin(held_out)
    return events if keep.all() else events.take_patients(keep)
