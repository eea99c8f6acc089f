"""Synthetic records from the CLAIME paper's generative model (2.1)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from phenoloom.data.embedding import Embedding, vector_frame
from phenoloom.data.events import Events
from phenoloom.data.provenance import Provenance
from phenoloom.runtime.errors import InputError
from phenoloom.runtime.memory import require_memory

SETTINGS = ("case1", "case2", "corollary", "skewed")
MODALITIES = ("code", "note")
_CHUNK_CELLS = 2**20

# Draws the noise of so many patients: (patients, features of one modality).
Noise = Callable[[int], np.ndarray]


class SimulatedRecords(NamedTuple):
    events: Events
    truth: Embedding  # V*, with a row for every feature, drawn or not.
    states: pd.DataFrame  # c_i, indexed by patient_id.


def simulate_claime(
    setting: str,
    *,
    patients: int = 20_000,
    features: int | None = None,
    dim: int = 4,
    c: float = 0.2,
    rho: float = 0.8,
    seed: int = 0,
) -> SimulatedRecords:
    """Records of two modalities with half of the `features` each (default 200; skewed: 800).

    `c` sets the noise of Case 1, and `rho` that of Case 2 and of the skewed setting.
    """
    skewed = setting == "skewed"
    features = (800 if skewed else 200) if features is None else features
    _check(patients, features, dim, c, rho)
    rng = np.random.default_rng(seed)
    sizes = features // 2, features - features // 2
    vectors = _true_vectors(sizes, dim, rng)
    if setting == "corollary":
        # The corollary needs the PMI of Theorem 3.1, V V' / p. Model (2.1) gives V V'.
        vectors = [np.linalg.qr(block)[0] / np.sqrt(dim) for block in vectors]
    if skewed:
        vectors = [6 * block for block in vectors]
    states = rng.standard_normal((patients, dim))

    tables = []
    for index, block in enumerate(vectors):
        if setting == "case1":
            noise = _few_noisy_features(len(block), dim // 2, 1 / c, rng)
        elif setting == "corollary":
            noise = _orthogonal_noise(block, 1 / (index + 1), rng)
        else:
            noise = _autoregressive_noise(len(block), rho, rng)
        offset = -1.2 * np.log(rng.permutation(len(block)) + 1) if skewed else np.zeros(len(block))
        lengths = _record_lengths(patients, skewed, rng)
        tables.append(_draw_counts(states, block, offset, noise, lengths, rng))

    table = pd.DataFrame(
        {
            "modality": np.repeat(MODALITIES, sizes),
            "code": _numbered("w", features),
            "name": pd.array([None] * features, dtype="str"),
        }
    )
    ids = pd.Index(_numbered("p", patients), name="patient_id")
    settings = {"method": "truth", "setting": setting, "dim": dim, "seed": seed}
    return SimulatedRecords(
        _events(tables, ids, table),
        Embedding(table, np.vstack(vectors).astype(np.float32), settings),
        vector_frame(states, ids),
    )


def _check(patients: int, features: int, dim: int, c: float, rho: float) -> None:
    if patients < 1 or dim < 1:
        raise InputError("--patients and --dim must be 1 or more.")
    if features < (least := 4 * dim + 2):
        raise InputError(f"--features is {features}. With --dim {dim}, give {least} or more.")
    if not 0.001 <= c < np.inf:
        raise InputError(f"--c is {c}. Give a number from 0.001 up; the paper uses 0.2 to 0.8.")
    if not 0 <= rho < 1:
        raise InputError(f"--rho is {rho}. Give a number from 0 to below 1.")
    require_memory(
        patients * (3000 + 8 * dim) + features * 200 * dim,
        f"Simulating {patients:,} patients",
        "Lower --patients or --features.",
    )


def _true_vectors(sizes: tuple[int, int], dim: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Gaussian, centred within each modality, with a largest singular value of 1.

    The paper also turns the matrix by a random rotation, which leaves its distribution as it is.
    """
    blocks = [rng.standard_normal((size, dim)) for size in sizes]
    blocks = [block - block.mean(axis=0) for block in blocks]
    largest = np.linalg.norm(np.vstack(blocks), 2)
    return [block / largest for block in blocks]


def _few_noisy_features(size: int, noisy: int, variance: float, rng: np.random.Generator) -> Noise:
    """Case 1: Sigma = diag(I, 0) * variance."""
    padding = (0, 0), (0, size - noisy)
    return lambda patients: np.pad(rng.normal(0, variance**0.5, (patients, noisy)), padding)


def _autoregressive_noise(size: int, rho: float, rng: np.random.Generator) -> Noise:
    """Case 2: Sigma[w, w'] = rho^|w - w'| sigma_w sigma_w' / 2."""
    deviation = rng.uniform(size=size) / np.sqrt(2)

    def draw(patients: int) -> np.ndarray:
        series = rng.standard_normal((size, patients))
        for w in range(1, size):
            series[w] = rho * series[w - 1] + np.sqrt(1 - rho**2) * series[w]
        return series.T * deviation

    return draw


def _orthogonal_noise(signal: np.ndarray, variance: float, rng: np.random.Generator) -> Noise:
    """Corollary 3.1: Sigma = variance * P P', with P orthonormal and orthogonal to the signal."""
    size, dim = signal.shape
    spanning = np.hstack([signal, np.ones((size, 1)), rng.standard_normal((size, dim))])
    directions = np.linalg.qr(spanning)[0][:, -dim:]
    return lambda patients: rng.normal(0, variance**0.5, (patients, dim)) @ directions.T


def _record_lengths(patients: int, skewed: bool, rng: np.random.Generator) -> np.ndarray:
    lengths = rng.lognormal(3.3, 1.1, patients).round() if skewed else rng.poisson(50, patients)
    return np.maximum(lengths, 1).astype(np.int64)


def _draw_counts(
    states: np.ndarray,
    vectors: np.ndarray,
    offset: np.ndarray,
    noise: Noise,
    lengths: np.ndarray,
    rng: np.random.Generator,
) -> sparse.csr_array:
    """(patients, features): multinomial with the probabilities of (2.1)."""
    step = max(_CHUNK_CELLS // len(vectors), 1)
    chunks = []
    for start in range(0, len(states), step):
        chunk = states[start : start + step]
        logits = chunk @ vectors.T + offset + noise(len(chunk))
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        probabilities = odds / odds.sum(axis=1, keepdims=True)
        counts = rng.multinomial(lengths[start : start + step], probabilities)
        chunks.append(sparse.csr_array(counts, dtype=np.int32))
    return sparse.vstack(chunks, format="csr")


def _events(tables: list[sparse.csr_array], ids: pd.Index, features: pd.DataFrame) -> Events:
    matrix = sparse.hstack(tables, format="csr")
    return Events(
        ids,
        features,
        matrix.indptr.astype(np.int64),
        matrix.indices.astype(np.int32),
        count=matrix.data,
        provenance=Provenance(synthetic=True),
    )


def _numbered(prefix: str, count: int) -> list[str]:
    """Zero-padded, so that text order is number order."""
    return [f"{prefix}{number:0{len(str(count))}}" for number in range(1, count + 1)]
