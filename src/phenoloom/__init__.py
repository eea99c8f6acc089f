"""Concept embeddings and readable phenotypes from raw health records."""

from importlib import import_module
from typing import Any

from phenoloom.runtime.version import __version__

# Each name is imported on first use, which keeps `phenoloom --help` quick.
_EXPORTS = {
    "data.counts": ["Counts"],
    "data.embedding": ["Embedding"],
    "data.events": ["Events"],
    "pipeline.reading": ["read", "scan", "read_labels", "read_names", "read_known_pairs"],
    "pipeline.cohorts": ["cohort"],
    "pipeline.counting": ["count"],
    "pipeline.embedding": ["embed"],
    "pipeline.phenotyping": ["Phenotyper"],
    "pipeline.pooling": ["share", "merge"],
    "pipeline.notes": ["extract_concepts"],
    "pipeline.loading": ["load"],
    "runtime.errors": ["PhenoloomError", "InputError"],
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
