"""From Counts to an Embedding."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from phenoloom.data.counts import Counts
from phenoloom.data.embedding import Embedding
from phenoloom.data.events import Events
from phenoloom.data.features import IDENTITY, KEY
from phenoloom.embeddings.cells import Cells
from phenoloom.embeddings.methods import (
    DEFAULT_EPOCHS,
    METHODS,
    Method,
    Task,
    find_method,
)
from phenoloom.embeddings.sides import Sides, resolve_sides, side_numbers
from phenoloom.runtime.errors import InputError
from phenoloom.runtime.memory import require_memory
from phenoloom.runtime.progress import stage, tell
from phenoloom.runtime.threads import worker_pool


def default_min_patients(counts: Counts) -> int:
    """The filter that the counts were made with; else 1 for tiny data, rising to 10."""
    if counts.min_patients > 1:
        return counts.min_patients
    return int(np.clip(round(counts.n_patients**0.5 / 5), 1, 10))


def check_options(method: str, sides: Sides | None, **numbers: Any) -> Method:
    """Refuse what is wrong whatever the data, before any is read."""
    chosen = find_method(method)
    for name, value in numbers.items():
        option = f"--{name.replace('_', '-')} is {value!r}."
        if value is None:
            continue
        if name == "temperature":
            if not 0 < value < np.inf:
                raise InputError(f"{option} Give a positive number.")
        elif not isinstance(value, Integral) or value < int(name != "seed"):
            raise InputError(f"{option} Give a whole number from {int(name != 'seed')} up.")
    given = numbers | {"sides": sides or None}
    for name, methods in {
        "sides": [name for name, one in METHODS.items() if one.uses_sides],
        "epochs": [name for name, one in METHODS.items() if one.on_patients],
        "temperature": ["claime-softmax"],
    }.items():
        if given.get(name) is not None and method not in methods:
            raise InputError(
                f"--method {method} has no use for --{name}. Leave it out, or use --method "
                f"{' or '.join(methods)}."
            )
    return chosen


def embed_counts(
    counts: Counts,
    *,
    method: str = "auto",
    dim: int | None = None,
    min_patients: int | None = None,
    sides: Sides | None = None,
    seed: int = 0,
    threads: int | None = None,
    events: Events | None = None,
    epochs: int | None = None,
    temperature: float | None = None,
) -> Embedding:
    """Fit `method`. The gradient methods also need the `events` that were counted."""
    numbers = {"dim": dim, "min_patients": min_patients, "epochs": epochs, "seed": seed}
    chosen = check_options(method, sides, temperature=temperature, **numbers)
    if chosen.on_patients and events is None:
        raise InputError(
            f"--method {method} works on patients, and counts hold none. Give the records, or "
            f"use --method {method.split('-')[0]}."
        )
    min_patients = max(min_patients or default_min_patients(counts), counts.min_patients)
    keep = (counts.features["patients"] >= min_patients).to_numpy()
    if keep.sum() < 2:
        raise InputError(
            f"Fewer than two codes have {min_patients:,} or more patients, so there is nothing to "
            "embed. Lower --min-patients or add patients."
        )
    settings: dict[str, Any] = {"method": method, **counts.settings, "min_patients": min_patients}
    if chosen.on_patients:
        settings["epochs"] = epochs or DEFAULT_EPOCHS

    with stage(f"Embedding {keep.sum():,} features"), worker_pool(threads) as pool:
        cells = Cells(counts, pool, keep)
        resolved = resolve_sides(sides, cells.features["modality"].unique().tolist())
        side = side_numbers(resolved, cells.features)
        paired = _paired_features(cells, side, method)
        max_dim = _checked_max_dim(dim, side, method)
        task = Task(cells, side, dim, seed, events, epochs or DEFAULT_EPOCHS, temperature, max_dim)
        vectors, spectrum, temperature = chosen.fit(task)
    if dim is None:
        tell(f"Chose {vectors.shape[1]} dimensions from the spectrum.")
    if not keep.all():
        tell(f"Left out {(~keep).sum():,} features of fewer than {min_patients:,} patients.")
    if temperature:
        settings["temperature"] = temperature
    if chosen.uses_sides:
        settings["sides"] = resolved
    return Embedding(
        cells.features[[*IDENTITY, "patients", "events"]],
        np.where(paired[:, None], vectors, 0).astype(np.float32, order="C"),
        settings | {"dim": vectors.shape[1], "seed": seed},
        _excluded(counts, keep, min_patients),
        spectrum,
    )


def _paired_features(cells: Cells, side: np.ndarray, method: str) -> np.ndarray:
    """Marks the features that are in any pair, and refuses data that give `method` nothing."""
    margins = cells.margins("count", side)
    paired = margins.sum(axis=1) > 0
    if not paired.any():
        raise InputError(
            "No two events of one patient fall inside the window, so there is nothing to embed. "
            "Widen --window, lower --min-patients, or check the patient_id column."
        )
    if METHODS[method].cross_modal:
        if margins.shape[1] < 2:
            raise InputError(
                f"--method {method} needs two modalities, and all features that have enough "
                f"patients are {cells.features['modality'][0]}. Use --method auto, add a modality "
                "or lower --min-patients."
            )
        margins[np.arange(cells.size), side] = 0
        if not margins.any():
            raise InputError(
                f"--method {method} needs pairs of two modalities, and no patient has both inside "
                "the window. Widen --window, check that the ids agree, or use --method auto."
            )
    if method.startswith("cl") and cells.counts.n_patients < 2:
        raise InputError(
            f"--method {method} contrasts patients, and there is only one. Use --method auto."
        )
    return paired


def _checked_max_dim(dim: int | None, side: np.ndarray, method: str) -> int:
    """A cross-modal matrix has no more rank than the features outside its largest side."""
    most, bound = len(side), "features"
    if METHODS[method].cross_modal:
        most, bound = most - int(np.bincount(side).max()), "features outside the largest side"
    if dim is not None and dim > most:
        raise InputError(
            f"--dim is {dim:,}, and there are only {most:,} {bound}. Give --dim {most} or less, "
            "leave it out, or lower --min-patients."
        )
    basis = min(3 * (dim or 0) + 500, len(side))
    require_memory(basis * (16 * len(side) + 32 * basis), f"--dim {dim}", "Lower --dim.")
    return most


def _excluded(counts: Counts, keep: np.ndarray, min_patients: int) -> pd.DataFrame:
    reason = "fewer than {:,} patients have it. Lower --min-patients to keep it".format
    tables = [
        counts.excluded[IDENTITY].assign(reason=reason(counts.min_patients)),
        counts.features[~keep][IDENTITY].assign(reason=reason(min_patients)),
    ]
    return pd.concat(tables).astype("str").sort_values(KEY, ignore_index=True)
