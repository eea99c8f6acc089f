"""Concept embeddings and readable phenotypes from raw health records."""

from importlib import import_module
from typing import Any

from phenoloom.runtime.version import __version__

# Each name is imported on first use, which keeps `phenoloom --help` quick.
_EXPORTS = {
    "data.cohort": ["Cohort", "Labels"],
    "data.counts": ["Counts"],
    "data.embedding": ["Embedding"],
    "data.events": ["Events"],
    "evaluation.performance": ["Performance"],
    "phenotypes.model": ["PhenotypeModel"],
    "pipeline.claime_study": ["reproduce_claime"],
    "pipeline.cohorts": ["cohort"],
    "pipeline.converting": ["convert"],
    "pipeline.counting": ["count"],
    "pipeline.embedding": ["embed"],
    "pipeline.embedding_evaluation": ["evaluate_embedding"],
    "pipeline.export": ["export"],
    "pipeline.factorization": ["factorize"],
    "pipeline.loading": ["load"],
    "pipeline.notes": ["assertion", "extract_concepts", "read_dictionary"],
    "pipeline.patients": ["embed_patients", "similar_patients"],
    "pipeline.phenotype_study": ["reproduce_phenotyping"],
    "pipeline.phenotyping": ["Phenotyper", "evaluate", "predict"],
    "pipeline.pooling": ["merge", "share", "merged_sites"],
    "pipeline.reading": ["read", "read_known_pairs", "read_labels", "read_names", "scan"],
    "pipeline.report": ["report"],
    "pipeline.run": ["demo", "run"],
    "pipeline.simulating": ["simulate"],
    "runtime.errors": ["ConvergenceWarning", "InputError", "PhenoloomError", "TooLargeError"],
    "runtime.progress": ["show_progress"],
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = ["__version__", *_MODULES]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'phenoloom' has no attribute {name!r}")
    return getattr(import_module(f"phenoloom.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
