"""Opens a saved result of any kind."""

from pkgutil import resolve_name
from typing import Any

from phenoloom.data.atomic import StrPath
from phenoloom.data.storage import open_result, saved_kind
from phenoloom.runtime.errors import InputError

_TYPES = {
    "counts": "phenoloom.data.counts:Counts",
    "embedding": "phenoloom.data.embedding:Embedding",
    "evaluation": "phenoloom.evaluation.performance:Performance",
    "factors": "phenoloom.phenotypes.factors:Factorization",
    "phenotypes": "phenoloom.phenotypes.model:PhenotypeModel",
    "profile": "phenoloom.evaluation.profile:Profile",
    "run": "phenoloom.pipeline.run_result:Run",
    "share": "phenoloom.federation.share:Share",
}


def load(path: StrPath) -> Any:
    """The Counts, Embedding, PhenotypeModel or other result that is saved in the folder `path`."""
    kind = saved_kind(path)
    if kind not in _TYPES:
        raise InputError(
            f"{path} holds a '{open_result(path).kind}' result, which does not load as an "
            "object. Read its Parquet tables directly."
        )
    return resolve_name(_TYPES[kind]).load(path)
