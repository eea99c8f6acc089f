"""`ph.Phenotyper`, `ph.predict` and `ph.evaluate`: phenotypes from records, and their use."""

import inspect
import warnings
from dataclasses import asdict, fields, replace
from os import PathLike
from typing import Any

import pandas as pd

from phenoloom.data.cohort import Cohort
from phenoloom.data.embedding import Embedding
from phenoloom.data.events import Events
from phenoloom.evaluation.performance import Performance
from phenoloom.phenotypes.model import PhenotypeModel
from phenoloom.phenotypes.settings import FitSettings
from phenoloom.pipeline.arguments import take_options
from phenoloom.pipeline.cohorts import cohort as make_cohort
from phenoloom.runtime.errors import InputError
from phenoloom.runtime.progress import stage, tell

_EMBEDDING_DIM = 64  # Enough to find each code's nearest few.
COHORT_OPTIONS = set(inspect.signature(make_cohort).parameters) - {"date_order"}
_MODEL_NAMES = {*dir(PhenotypeModel), *(field.name for field in fields(PhenotypeModel))}


class Phenotyper(FitSettings):
    """Finds phenotypes. The options are those of the `phenotype` command.

    `fit` returns the model and keeps it as `model_`, whose methods and tables can then be reached
    from here too, as with a scikit-learn estimator.
    """

    def fit(self, source: Any, labels: Any = None, **options: Any) -> PhenotypeModel:
        """`source` is a Cohort or what `read` takes; `options` are for `cohort` and `read`."""
        from phenoloom.phenotypes.fitting import fit_model

        settings = replace(self)  # Checks options that were changed since.
        cohort = read_cohort(source, labels, options, self.seed, self.threads).for_fitting()
        with stage("Finding phenotypes"):
            self.model_ = fit_model(cohort, settings, self.embed_training)
        _announce(self.model_)
        return self.model_

    def embed_training(self, events: Events, threads: int | None) -> Embedding | None:
        """The embedding behind the similarity term, from training events alone."""
        return training_embedding(events, self.seed, threads)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in _MODEL_NAMES:
            raise AttributeError(f"'Phenotyper' object has no attribute {name!r}")
        if "model_" not in vars(self):
            raise AttributeError(f"This Phenotyper has no {name} yet. Call fit first.")
        return getattr(self.model_, name)


def training_embedding(
    events: Events, seed: int = 0, threads: int | None = None
) -> Embedding | None:
    """The embedding behind the similarity term, or None if the events have too few pairs."""
    from phenoloom.cooccurrence.counting import count_events
    from phenoloom.embeddings.fit import embed_counts

    try:
        counts = count_events(events, threads=threads)
        dim = min(_EMBEDDING_DIM, max(len(counts.features) // 8, 1))
        return embed_counts(counts, dim=dim, min_patients=1, seed=seed, threads=threads)
    except InputError:
        return None


def predict(
    model: PhenotypeModel | str | PathLike[str],
    source: Any,
    labels: Any = None,
    *,
    explain: bool = False,
    threads: int | None = None,
    **options: Any,
) -> pd.DataFrame:
    """patient_id, risk and a membership a phenotype, for every patient in `source`.

    `labels` is a table of covariates or prediction times; an outcome in it is not read. With
    prediction times there is a row for each. `explain` adds each term of the log-odds.
    """
    model = _model(model)
    names = model.covariates["covariate"].tolist()
    covariates = None
    if labels is not None:
        from phenoloom.pipeline.reading import read_labels

        order = options.get("date_order")
        covariates = read_labels(labels, names, date_order=order, outcome_required=False)
        if "prediction_time" in covariates.table:
            if "prediction_times" in options:
                raise InputError("The labels have prediction times. Leave out --prediction-times.")
            options, covariates = options | {"prediction_times": covariates}, None
    if covariates is None and names and options.get("prediction_times") is not None:
        options = options | {"covariates": names}
    cohort = read_cohort(source, None, options, 0, threads, model)
    with stage("Scoring patients"):
        table = model.score(cohort, covariates, threads=threads).reset_index()
        if explain:
            terms = model.explain(cohort, covariates, threads=threads)
            table = table.join(terms.add_prefix("log_odds_").reset_index(drop=True))
    if "prediction_time" in cohort.samples:
        table.insert(1, "prediction_time", cohort.samples["prediction_time"])
    elif model.settings.get("timed"):
        tell(
            "Caution: whole records were scored, and the model learned from records cut at a "
            "prediction time. Give --predict-at or --prediction-times for the same cut."
        )
    if not model.supervised:
        tell("The model was fitted without an outcome, so the risk column is blank.")
    _tell_coverage(model, cohort)
    return table


def evaluate(
    source: Any,
    labels: Any = None,
    *,
    phenotyper: Phenotyper | None = None,
    model: PhenotypeModel | str | PathLike[str] | None = None,
    seed: int | None = None,
    threads: int | None = None,
    **options: Any,
) -> Performance:
    """Held-out performance beside plain CP and logistic regression on all codes.

    A fitted `model` is tested as it is. Otherwise `phenotyper` is cross-validated by person.
    `options` are for `Phenotyper`, `cohort` and `read`.
    """
    from phenoloom.evaluation.validation import cross_validate, evaluate_frozen

    fitting = take_options(options, asdict(FitSettings()))
    if model is None:
        running = {"seed": seed, "threads": threads}
        fitting |= {name: value for name, value in running.items() if value is not None}
        phenotyper = replace(phenotyper or Phenotyper(), **fitting)
        cohort = read_cohort(source, labels, options, phenotyper.seed, phenotyper.threads)
        return cross_validate(cohort, phenotyper, phenotyper.embed_training)
    if fitting or phenotyper is not None:
        option = "--" + next(iter(fitting)).replace("_", "-") if fitting else "phenotyper="
        raise InputError(f"A saved --model is tested as it is. Leave out {option}, or --model.")
    model = _model(model)
    if not model.supervised:
        raise InputError("The model was fitted without an outcome, so it has no risks to evaluate.")
    if len(model.covariates) and labels is not None:
        options = {"covariates": model.covariates["covariate"].tolist()} | options
    cohort = read_cohort(source, labels, options, seed or 0, threads, model)
    performance = evaluate_frozen(cohort, model, seed or 0, threads)
    _tell_coverage(model, cohort)
    if performance.facts["same_as_training"]:
        warnings.warn(
            "These appear to be the patients that the model was fitted on, so its figures are too "
            "good. Leave out --model to cross-validate.",
            stacklevel=2,
        )
    return performance


def _model(model: Any) -> PhenotypeModel:
    if isinstance(model, str | PathLike):
        return PhenotypeModel.load(model)
    if not isinstance(model := getattr(model, "model_", model), PhenotypeModel):
        raise InputError("Give a fitted phenotype model, or the folder where one is saved.")
    return model


def read_cohort(
    source: Any,
    labels: Any,
    options: dict[str, Any],
    seed: int,
    threads: int | None,
    model: PhenotypeModel | None = None,
) -> Cohort:
    """Read `source`, with a model's roll-ups if one is given, and make its cohort."""
    cutting = {name: value for name, value in options.items() if name in COHORT_OPTIONS}
    reading = {name: value for name, value in options.items() if name not in COHORT_OPTIONS}
    if isinstance(source, Cohort):
        if reading:
            raise InputError(f"This is a cohort already, so {next(iter(reading))}= has no effect.")
    elif reading or model is not None or not isinstance(source, Events):
        from phenoloom.pipeline.reading import read

        rolling = {} if model is None else {"trained_with": model.settings["rollups"]}
        source = read(source, threads=threads, **rolling, **reading)
    return make_cohort(source, labels, seed=seed, date_order=options.get("date_order"), **cutting)


def _announce(model: PhenotypeModel) -> None:
    chosen = ", a number chosen from the data" if model.facts["rank_chosen"] else ""
    found = f"{model.rank} phenotype{'s' * (model.rank > 1)}"
    tell(
        f"{found} of {' x '.join(model.modes)}{chosen}, from the "
        f"{len(model.features):,} codes of {model.settings['min_patients']} or more patients."
    )
    if share := model.facts["unpaired_share"]:
        tell(f"{share:.1%} of the events met no code of another mode, and are not in the tensor.")


def _tell_coverage(model: PhenotypeModel, cohort: Cohort) -> None:
    from phenoloom.evaluation.validation import coverage

    shares = coverage(model, cohort)
    tell(
        f"The model knows {shares['events']:.0%} of the events in its modalities. "
        f"{shares['model_codes']:.0%} of its phenotypes' codes occur, and "
        f"{shares['patients']:.0%} of the patients have one."
    )
