"""The methods paragraph, and the settings that reproduce a run."""

from collections.abc import Iterator, Mapping
from typing import Any

from phenoloom.data.embedding import Embedding
from phenoloom.evaluation.performance import Performance
from phenoloom.evaluation.profile import Profile
from phenoloom.phenotypes.model import PhenotypeModel
from phenoloom.reporting.disclosure import Disclosure
from phenoloom.reporting.findings import counted, listed, outcome_sentence
from phenoloom.reporting.records import Records

_EMBEDDINGS = {
    "auto": "a spectral factorization of patient-weighted, frequency-balanced co-occurrences",
    "claime": "the CLAIME estimator",
}
_KIM = "of Kim et al. (2017)"
_FACTORIZATIONS = {
    "auto": " with a background component, a limit on the codes of each phenotype, and penalties "
    "that favour distinct phenotypes of similar codes",
    "cp": "",
    "supervised": f" with the supervised term {_KIM}",
    "similarity": f" with the similarity term {_KIM}",
    "kim": f" with the supervised and similarity terms {_KIM}",
}
_BASELINES = {
    "plain CP": "plain non-negative CP of the same rank",
    "logistic regression": "ridge logistic regression on all codes",
    "covariates alone": "the covariates alone",
}
_TOLD_IN_PROSE = {"outcome", "prediction_time", "timed", "pooling"}


def methods_paragraph(
    profile: Profile,
    records: Records,
    embedding: Embedding | None,
    model: PhenotypeModel | None,
    performance: Performance | None,
    disclosure: Disclosure,
) -> str:
    sentences = list(_data(profile, records, disclosure))
    if embedding is not None:
        sentences.append(_embedding(embedding, profile))
    if model is not None:
        sentences += _phenotypes(model)
    if performance is not None:
        sentences += _validation(performance, disclosure)
    parts = (part.settings for part in (profile, model, embedding) if part is not None)
    seed = next((settings["seed"] for settings in parts if "seed" in settings), None)
    ours, *others = (f"{name} {number}" for name, number in profile.versions.items())
    with_seed = "" if seed is None else f" with random seed {seed}"
    return " ".join([*sentences, f"The analysis used {ours} ({listed(others)}){with_seed}."])


def settings_tables(parts: Mapping[str, Any]) -> dict[str, list[tuple[str, str]]]:
    """For each titled result that there is, its settings as text."""
    tables = {
        title: [
            (name.replace("_", " "), _text(value))
            for name, value in part.settings.items()
            if name not in _TOLD_IN_PROSE and _text(value)
        ]
        for title, part in parts.items()
        if part is not None
    }
    return {title: rows for title, rows in tables.items() if rows}


def _text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_text, value))
    if isinstance(value, dict):
        return ", ".join(f"{name}: {_text(item)}" for name, item in value.items())
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def _data(profile: Profile, records: Records, disclosure: Disclosure) -> Iterator[str]:
    provenance, statement = profile.provenance, profile.statement
    kinds = listed(modality for modality, *_ in records.modalities)
    yield (
        f"We analysed {records.events} coded events ({kinds}) of {records.patients} "
        f"{'synthetic ' * provenance.synthetic}patients."
    )
    if provenance.coverage:
        rollups = (f"{entry.modality} codes by {entry.rollup}" for entry in provenance.coverage)
        yield f"We grouped {listed(rollups)}."
    if records.outcome:
        yield outcome_sentence(profile)
        yield disclosure.sentence(statement.prediction_time)


def _window(window: int | str) -> str:
    places = {"visit": "in the same visit", "patient": "anywhere in a patient's record"}
    if isinstance(window, str):
        return places[window]
    return f"at most {counted(window, 'day')} apart" if window else "on the same day"


def _frequent(least: int | None) -> str:
    return f" (minimum patients per code: {least})" if least and least > 1 else ""


def _embedding(embedding: Embedding, profile: Profile) -> str:
    settings = embedding.settings
    method = settings.get("method", "auto")
    window = settings.get("window", profile.facts.get("window"))
    source = "" if window is None else f", counting pairs of events {_window(window)}"
    return (
        f"We embedded {counted(len(embedding.features), 'code')}"
        f"{_frequent(settings.get('min_patients'))} in {counted(embedding.dim, 'dimension')} by "
        f"{_EMBEDDINGS.get(method, f'the {method} method')}{source}."
    )


def _phenotypes(model: PhenotypeModel) -> Iterator[str]:
    settings = model.settings
    shape = " \N{MULTIPLICATION SIGN} ".join(["patient", *model.modes])
    data = f"{shape} matrix of counts"
    if len(model.modes) > 1:
        data = f"{shape} tensor of codes recorded {_window(settings['window'])}"
    yield (
        f"We derived {counted(model.rank, 'phenotype')} from "
        f"{counted(len(model.features), 'code')}{_frequent(settings['min_patients'])}, by "
        f"non-negative CP factorization of the {data}{',' * (model.method != 'cp')}"
        f"{_FACTORIZATIONS.get(model.method, '')}."
    )
    if model.facts.get("rank_chosen"):
        yield "The number of phenotypes was chosen from the data."
    if model.summary["stability"].notna().any():
        yield (
            "Stability is the mean cosine between a phenotype and its match in "
            f"{counted(settings['resamples'], 'refit')} on random halves of the patients."
        )
    if model.supervised:
        if model.method == "auto":
            yield "The weights of the codes were then tuned to the outcome."
        covariates = model.covariates["covariate"].tolist()
        yield (
            f"Risks came from a logistic model of {listed(['phenotype membership', *covariates])}. "
            "Odds ratios compare a phenotype's members with all other patients, unadjusted, in "
            "the data that the model was fitted on."
        )


def _validation(performance: Performance, disclosure: Disclosure) -> Iterator[str]:
    facts = performance.facts
    design = "on a held-out test set"
    if facts["folds"] > 1:
        design = f"by {facts['folds']}-fold cross-validation"
    yield (
        f"Prediction was tested {design} in {disclosure.count(facts['people'])} patients, with "
        "the vocabulary, phenotypes and thresholds learned from training patients alone."
    )
    yield split_check(performance)
    models = performance.metrics["model"].unique()[1:]
    if len(models):
        yield f"It was compared with {', and with '.join(_BASELINES.get(m, m) for m in models)}."
    resamples = facts["bootstrap_resamples"]
    yield f"The 95% intervals come from {resamples:,} bootstrap resamples of persons."


def split_check(performance: Performance) -> str:
    if performance.facts["people_in_training_and_test"] == 0:
        return "We checked that no person was in both training and test data."
    return "Some people were in both training and test data, so the scores are too optimistic."
