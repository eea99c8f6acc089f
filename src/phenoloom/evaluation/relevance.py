"""How well cosines agree with relevance scores, by Kendall's tau for each anchor concept."""

from typing import Any

import numpy as np
import pandas as pd

from phenoloom.data.embedding import Embedding
from phenoloom.data.features import KEY, locate
from phenoloom.evaluation.known_pairs import pair_ends
from phenoloom.runtime.errors import InputError
from phenoloom.tables.columns import Column, Id, Number, Text
from phenoloom.tables.table import open_table

_ENDS = ["modality_a", "code_a", "modality_b", "code_b"]
_SCORE = ("relevance", "score", "rating")


def read_relevance(source: Any) -> pd.DataFrame:
    """A table of modality_a, code_a (the anchor), modality_b, code_b and relevance."""
    table = open_table(source, expect=[*_ENDS, *_SCORE])
    wanted: dict[str, Column] = {
        it: (Id if "code" in it else Text)(table.require(it)) for it in _ENDS
    }
    frame = table.frame(wanted | {"relevance": Number(table.require(*_SCORE))})
    if frame.empty:
        raise InputError(f"{table.name} has no rows. Give one row for each rated pair.")
    for name in frame.columns[frame.isna().any()]:
        raise table.fault(frame[name].isna().idxmax(), name, None, "and every rated pair needs it")
    modalities = {it: frame[it].str.lower() for it in ("modality_a", "modality_b")}
    return frame.assign(**modalities).reset_index(drop=True)


def relevance_tau(embedding: Embedding, relevance: pd.DataFrame) -> pd.DataFrame:
    """For each anchor: modality, code, name, tau (tau-b), its pairs and those with vectors.

    Several ratings of one pair are averaged. tau is NaN where ratings or cosines do not vary.
    """
    from scipy.stats import kendalltau

    rated = relevance.groupby(_ENDS, as_index=False)["relevance"].mean()
    anchors, others = pair_ends(rated)
    a, b = locate(anchors, embedding.features), locate(others, embedding.features)
    units = embedding.unit_vectors()
    cosine = np.einsum("ij,ij->i", units[a], units[b])
    rows = []
    for (modality, code), pairs in anchors.groupby(KEY).indices.items():
        covered = pairs[(a[pairs] >= 0) & (b[pairs] >= 0)]
        tau = np.nan
        if len(covered) > 1:
            tau = kendalltau(cosine[covered], rated["relevance"].to_numpy()[covered]).statistic
        name = embedding.features["name"].iloc[a[pairs[0]]] if a[pairs[0]] >= 0 else None
        rows.append([modality, code, name, tau, len(pairs), len(covered)])
    columns = [*KEY, "name", "tau", "pairs", "covered"]
    return pd.DataFrame(rows, columns=columns).sort_values(KEY, ignore_index=True)
