"""From a training cohort to a PhenotypeModel, by any method."""

from collections.abc import Callable
from dataclasses import asdict

import numpy as np
import pandas as pd

from phenoloom.data.cohort import Cohort
from phenoloom.data.embedding import Embedding
from phenoloom.data.events import Events
from phenoloom.data.features import IDENTITY
from phenoloom.phenotypes import metrics
from phenoloom.phenotypes.auto import fit_auto
from phenoloom.phenotypes.design import Design, choose_design, presence
from phenoloom.phenotypes.model import COLUMNS, PhenotypeModel
from phenoloom.phenotypes.projected import fit_projected
from phenoloom.phenotypes.risk import calibrate
from phenoloom.phenotypes.sampling import case_control_weights, person_numbers, some_people
from phenoloom.phenotypes.selection import stepwise_selection
from phenoloom.phenotypes.settings import FitSettings
from phenoloom.phenotypes.similarity import similarity_graph
from phenoloom.phenotypes.solver import MAX_RANK
from phenoloom.phenotypes.spectrum import choose_rank
from phenoloom.phenotypes.stability import stability
from phenoloom.phenotypes.summary import member_table, member_thresholds, titles
from phenoloom.phenotypes.training import Found, Training
from phenoloom.runtime.errors import InputError
from phenoloom.runtime.memory import require_memory
from phenoloom.runtime.threads import worker_pool

# Embeds events on so many threads, or gives None if they are too few for that.
Embedder = Callable[[Events, int | None], Embedding | None]
# The rank, the similarity graphs and the patterns of `auto` come from about this many samples.
MOST_SURVEYED = 60_000


def fit_model(
    cohort: Cohort, settings: FitSettings, embed: Embedder, describe: bool = True
) -> PhenotypeModel:
    """Everything in the model comes from `cohort`. Without `describe`, the summary's account of
    members, selection and stability is left blank, which suits a model that only predicts.
    """
    with worker_pool(settings.threads):  # With one BLAS thread, no sum depends on the machine.
        training = prepare(cohort, settings, embed)
        found = fit_auto(training) if settings.method == "auto" else fit_projected(training)
        return _assemble(cohort, training, found, describe)


def prepare(cohort: Cohort, settings: FitSettings, embed: Embedder) -> Training:
    events, person = cohort.events, person_numbers(cohort)
    if settings.needs_labels and not cohort.labelled.any():
        raise InputError(
            f"--method {settings.method} needs an outcome. "
            "Give --labels or --outcome, or use --method auto."
        )
    design = choose_design(
        events,
        person,
        most_modes=3 if settings.method == "auto" else 2,
        **settings.given("modes", "min_patients", "window", "cap"),
    )
    held = presence(events, design.features)
    coded = np.diff(held.indptr) > 0
    surveyed = coded & some_people(person, MOST_SURVEYED / coded.sum(), settings.seed)
    rank = settings.rank or choose_rank(held[surveyed], settings.seed)
    _check_rank(rank, int(coded.sum()), design)
    graphs = []
    if settings.uses_similarity:
        known = events.take_patients(surveyed).with_features(design.features)
        embedding = embed(known, settings.threads)
        if embedding is None:
            embedding = Embedding(design.features, np.zeros((len(design.features), 1), np.float32))
        graphs = [
            similarity_graph(embedding, design.features.iloc[rows], settings.threads)
            for rows in design.rows
        ]
    return Training(settings, design, rank, events, held, person, cohort.outcome, surveyed, graphs)


def _check_rank(rank: int, records: int, design: Design) -> None:
    codes = len(design.features)
    if rank > (most := min(records, codes, MAX_RANK)):
        raise InputError(
            f"--rank is {rank}, and {records:,} patients with {codes:,} codes (those of "
            f"{design.min_patients} or more patients) allow at most {most:,}. "
            "Lower --rank, or leave it out to have it chosen."
        )
    needed = rank * (24 * records + 160 * codes + 64 * rank)
    require_memory(needed, f"A fit of rank {rank}", "Lower --rank or raise --min-patients.")


def _assemble(cohort: Cohort, training: Training, found: Found, describe: bool) -> PhenotypeModel:
    settings, design, outcome = training.settings, training.design, training.outcome
    phenotypes = _weight_table(design, found.weights, found.points)
    background = np.zeros(0) if found.background is None else found.background
    numbers = pd.RangeIndex(1, training.rank + 1)
    summary = pd.DataFrame({"phenotype": numbers, "lambda": found.strengths, "selected": False})
    summary["title"] = titles(phenotypes).reindex(numbers, fill_value="Unused").array
    if describe:
        summary = summary.assign(**_description(training, found))
    factors = design.split(found.weights)
    facts = {
        "people": int(training.person.max()) + 1,
        "samples": len(outcome),
        "labelled": int(cohort.labelled.sum()),
        "cases": int((outcome == 1).sum()),
        "intercept": None,
        "risk_threshold": None,
        "overlap": metrics.overlap(factors),
        "gini": metrics.gini(factors),
        "sparsity": metrics.sparsity(factors),
        "rank_chosen": settings.rank is None,
        "unpaired_share": round(found.unpaired_events / len(training.events), 3),
    }
    covariates = pd.DataFrame(columns=list(COLUMNS["covariates"])).astype(COLUMNS["covariates"])
    if (scores := found.scores) is not None:
        fitted = calibrate(scores.held_out, cohort.samples[list(cohort.covariates)], outcome)
        summary["coefficient"], covariates = fitted.slope * scores.coefficients, fitted.covariates
        facts["intercept"] = fitted.intercept + fitted.slope * scores.intercept
        facts["risk_threshold"] = fitted.threshold
    chosen = {
        "rank": training.rank,
        "modes": list(design.modes),
        "min_patients": design.min_patients,
        "window": design.window,
        "rollups": cohort.events.provenance.rollups,
        "outcome": cohort.statement.outcome,
        "prediction_time": cohort.statement.prediction_time,
        "timed": "prediction_time" in cohort.samples,
    }
    return PhenotypeModel(
        phenotypes=phenotypes,
        background=_weight_table(design, background[:, None], None)[list(COLUMNS["background"])],
        features=design.features,
        summary=summary.reindex(columns=list(COLUMNS["summary"])),
        covariates=covariates,
        history=found.history.drop(columns="seconds"),
        settings={k: v for k, v in asdict(settings).items() if k != "threads"} | chosen,
        facts=facts,
    )


def _weight_table(design: Design, weights: np.ndarray, points: np.ndarray | None) -> pd.DataFrame:
    """The non-zero weights, by phenotype, then mode, then falling weight."""
    code, phenotype = np.nonzero(weights)
    mode = pd.Index(design.modes).get_indexer(design.features["modality"])
    order = np.lexsort((-weights[code, phenotype], mode[code], phenotype))
    cells = code[order], phenotype[order]
    table = design.features.iloc[cells[0]].reset_index(drop=True)
    table = table.assign(
        phenotype=cells[1] + 1,
        weight=weights[cells].astype(float),
        points=np.nan if points is None else points[cells],
    )
    return table[["phenotype", *IDENTITY, "weight", "points", "patients"]]


def _description(training: Training, found: Found) -> pd.DataFrame:
    member, outcome = found.memberships, training.outcome
    thresholds = member_thresholds(member)
    table = member_table(member >= thresholds.astype(np.float32), training.person, outcome)
    if training.supervised:
        # Sampling by outcome changes only the intercept of a logistic model.
        rows = np.flatnonzero(case_control_weights(outcome, training.settings.seed))
        table["selected"] = stepwise_selection(member[rows], outcome[rows])
    return table.assign(threshold=thresholds, stability=stability(training, found))
