"""Scoring an embedding against what is already known."""

from typing import Any

import pandas as pd

from phenoloom.evaluation.known_pairs import known_pair_auc
from phenoloom.evaluation.relevance import read_relevance, relevance_tau
from phenoloom.pipeline.embedding import as_embedding
from phenoloom.pipeline.reading import read_known_pairs
from phenoloom.runtime.errors import InputError


def evaluate_embedding(
    embedding: Any,
    *,
    known_pairs: Any = None,
    relevance: Any = None,
    rollup: Any = None,
    seed: int = 0,
) -> dict[str, pd.DataFrame]:
    """A table for each of `known_pairs` (AUC by relation) and `relevance` (tau by anchor).

    known_pairs: a table of relation, modality_a, code_a, modality_b and code_b. Its codes are
        rolled up as the embedding's were; give any map files again as `rollup`.
    relevance: a table of modality_a, code_a, modality_b, code_b and relevance.
    """
    if known_pairs is None and relevance is None:
        raise InputError("An embedding is scored against --known-pairs or --relevance. Give one.")
    embedding = as_embedding(embedding)
    tables = {}
    if known_pairs is not None:
        rollups = embedding.settings.get("rollups")
        pairs = read_known_pairs(known_pairs, rollups=rollups, rollup=rollup)
        tables["known_pairs"] = known_pair_auc(embedding, pairs, seed=seed)
    if relevance is not None:
        tables["relevance"] = relevance_tau(embedding, read_relevance(relevance))
    for name, table in tables.items():
        if not table["covered"].any():
            example = embedding.features.iloc[0]
            raise InputError(
                f"No pair of --{name.replace('_', '-')} has both its codes in the embedding. Spell "
                f"them as it does, as in modality {example['modality']}, code {example['code']}."
            )
    return tables
