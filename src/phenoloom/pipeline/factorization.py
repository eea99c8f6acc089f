"""`ph.factorize`: the paper's models on a tensor that was made elsewhere."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from phenoloom.data.assembly import events_from_arrays
from phenoloom.phenotypes.factors import Factorization
from phenoloom.phenotypes.fibres import capped
from phenoloom.phenotypes.paper import PAPER_METHODS, fit_paper_method
from phenoloom.phenotypes.settings import FitSettings
from phenoloom.phenotypes.similarity import similarity_graph
from phenoloom.phenotypes.tensor import GroupedTensor
from phenoloom.phenotypes.tensor_input import read_tensor
from phenoloom.runtime.errors import InputError
from phenoloom.runtime.progress import stage


def factorize(
    tensor: Any,
    rank: int,
    *,
    method: str = "cp",
    labels: Any = None,
    cap: float | None = None,
    supervision: float | None = None,
    similarity: float | None = None,
    max_sweeps: int | None = None,
    tolerance: float | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Factorization:
    """Non-negative CP factors of a tensor of two or more modes, of which the first is patients.

    `tensor` is a .tns or .npz file, a sparse or dense array, or (coordinates, values[, shape]).
    `labels` is an array of 0, 1 or NaN along the first mode, or a table whose patient_id counts
    that mode from 1.
    """
    if str(method).strip().lower() not in PAPER_METHODS:
        raise InputError(f"--method is {method!r}. Choose from {', '.join(PAPER_METHODS)}.")
    tuning: dict[str, Any] = {
        "supervision": supervision,
        "similarity": similarity,
        "max_sweeps": max_sweeps,
        "tolerance": tolerance,
        "seed": seed,
    }
    settings = FitSettings(rank, method=method, cap=cap, threads=threads, **tuning)
    if labels is not None and not settings.needs_labels:
        raise InputError(f"--method {method} reads no --labels. Use --method supervised or kim.")
    with stage("Reading the tensor"):
        grouped = read_tensor(tensor)
    result = fit_paper_method(
        grouped if cap is None else capped(grouped, cap),
        rank,
        settings.method,
        outcome=None if labels is None else _outcome(labels, grouped.shape[0]),
        graphs=_graphs(grouped, seed, threads) if settings.uses_similarity else None,
        threads=threads,
        **tuning,
    )
    return replace(result, settings=settings.given("method", "rank", "cap", *tuning))


def _outcome(labels: Any, patients: int) -> np.ndarray:
    if isinstance(labels, np.ndarray | list):
        outcome = pd.to_numeric(np.ravel(labels), errors="coerce").astype(float)
        is_valid = np.isin(outcome, (0, 1)) | pd.isna(np.ravel(labels))
        if len(outcome) != patients or not is_valid.all():
            raise InputError(f"labels= must hold 0, 1 or NaN for each of {patients:,} patients.")
        return outcome
    from phenoloom.pipeline.reading import read_labels

    table = read_labels(labels).table
    row = pd.Index(np.arange(1, patients + 1).astype(str)).get_indexer(table["patient_id"])
    if (wrong := (row < 0) | table["patient_id"].duplicated().to_numpy()).any():
        raise InputError(
            f"In the labels, patient_id {table['patient_id'][wrong].iloc[0]!r} is repeated or not "
            f"in the tensor. Give each index of its first mode at most once, from 1 to {patients}."
        )
    outcome = np.full(patients, np.nan)
    outcome[row] = table["outcome"]
    return outcome


def _graphs(tensor: GroupedTensor, seed: int, threads: int | None) -> list[sparse.csr_array]:
    """Similarity graphs from an embedding of which indices each patient has."""
    from phenoloom.pipeline.phenotyping import training_embedding

    def names(count: int) -> pd.Index:
        return pd.Index(np.strings.zfill(np.arange(count).astype(str), 10))  # Sorted as text.

    modes = range(1, len(tensor.shape))
    tables = [
        pd.DataFrame({"modality": f"{m:03}", "code": names(tensor.shape[m]), "name": None})
        for m in modes
    ]
    features = pd.concat(tables, ignore_index=True).astype("str")
    patient, feature = sparse.hstack([tensor.totals(m) for m in modes]).nonzero()
    events = events_from_arrays(names(tensor.shape[0]), features, patient, feature, threads=threads)
    embedding = training_embedding(events, seed, threads)
    if embedding is None:
        raise InputError("The tensor has too few cells for a similarity term. Use --method cp.")
    return [similarity_graph(embedding, table, threads) for table in tables]
