"""The data of the concept explorer. The page works out neighbours itself, from 8-bit vectors."""

from base64 import b64encode
from typing import Any

import numpy as np
import pandas as pd

from phenoloom.data.embedding import Embedding, unit_rows
from phenoloom.data.features import locate
from phenoloom.reporting.concept_map import lay_out
from phenoloom.reporting.palette import modality_colours

# Past this many numbers, vectors are cut to their leading principal axes to keep the file small.
_MOST_NUMBERS = 4_000_000
_FEWEST_AXES = 32


def explorer_data(
    embedding: Embedding, named: np.ndarray, opening: pd.DataFrame
) -> dict[str, Any] | None:
    """What the page needs for the features marked in `named`; None if fewer than two are left.

    It opens on the first feature of `opening` that it holds, or else on the commonest.
    """
    rows = np.flatnonzero(named & embedding.vectors.any(axis=1))
    if len(rows) < 2:
        return None
    if "patients" in embedding.features:  # Commonest first: a search lists its matches in order.
        rows = rows[np.argsort(-embedding.features["patients"].to_numpy()[rows], kind="stable")]
    features = embedding.features.iloc[rows]
    units = unit_rows(embedding.vectors[rows].astype(np.float32))
    dim = max(_MOST_NUMBERS // len(rows), _FEWEST_AXES)
    if dim < embedding.dim:
        units = unit_rows(units @ np.linalg.eigh(units.T @ units)[1][:, -dim:])
    largest = np.maximum(np.abs(units).max(axis=1, keepdims=True), 1e-30)
    modality, modalities = pd.factorize(features["modality"], sort=True)
    return {
        "modalities": modalities.tolist(),
        "colours": list(modality_colours(modalities).values()),
        "modality": modality.tolist(),
        "codes": features["code"].tolist(),
        "names": features["name"].fillna("").tolist(),
        "first": next((int(row) for row in locate(opening, features) if row >= 0), 0),
        "dim": units.shape[1],
        "shortened": dim < embedding.dim,
        "vectors": _packed(units * (127 / largest), "i1"),
        "points": _packed(lay_out(units) * 65535, "<u2"),
    }


def _packed(values: np.ndarray, dtype: str) -> str:
    return b64encode(values.round().astype(dtype).tobytes()).decode()
