"""Makes each kind of Share. Only what is named here is copied into one."""

import secrets
import warnings
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from phenoloom.data.counts import Counts, Window
from phenoloom.data.embedding import Embedding
from phenoloom.data.events import Events
from phenoloom.data.features import IDENTITY
from phenoloom.embeddings.fit import default_min_patients, embed_counts
from phenoloom.federation.noise import Budget
from phenoloom.federation.private_embedding import private_vectors
from phenoloom.federation.share import COUNTS, EMBEDDING, PRIVATE_EMBEDDING, Share
from phenoloom.federation.site import Site, rounded_down, rounded_total
from phenoloom.federation.sketch import tokenize
from phenoloom.federation.withheld_cells import withhold
from phenoloom.runtime.errors import InputError
from phenoloom.runtime.progress import tell
from phenoloom.runtime.threads import worker_pool

# The more dimensions for each feature, the closer the vectors come to single cells.
FEATURES_PER_DIMENSION = {"asked": 4, "default": 8}
_LEADING_VALUES = 10
_LARGEST_SIGNAL_TO_NOISE = 30
_USEFUL_SIGNAL_SHARE = 0.15


def counted_site(counts: Counts, name: str | None, fingerprint: str, min_cell: int) -> Site:
    """`counts` has been filtered at `min_cell` patients."""
    if counts.features.empty:
        raise InputError(
            f"No code has {min_cell} patients or more, so nothing may be shared at this "
            "--min-cell. Add patients, or group codes with --rollup."
        )
    patients = rounded_total(counts.n_patients, min_cell)
    return Site(name, fingerprint, min_cell, patients, withheld_features=len(counts.excluded))


def counts_share(counts: Counts, site: Site, min_cell: int) -> Share:
    counts = replace(counts, excluded=counts.excluded[:0], n_patients=site.patients or 0)
    return Share(COUNTS, counts if min_cell == 1 else withhold(counts, min_cell), site)


def embedding_share(
    counts: Counts, site: Site, min_cell: int, dim: int | None, seed: int, threads: int | None
) -> Share:
    def largest_dim(features: int) -> int:
        if min_cell == 1:
            return features
        limit = features // FEATURES_PER_DIMENSION["asked"]
        return limit if dim else min(limit, max(features // FEATURES_PER_DIMENSION["default"], 2))

    usable = int(np.count_nonzero(counts.features["patients"] >= default_min_patients(counts)))
    asked = dim and max(min(dim, largest_dim(usable), usable - 1), 1)
    embedding = embed_counts(counts, dim=asked, seed=seed, threads=threads)
    placed = embedding.vectors.any(axis=1)
    kept = min(embedding.dim, largest_dim(int(placed.sum())))
    if kept == 0:
        raise InputError(
            f"Only {placed.sum()} codes of {min_cell} patients or more pair with another, and "
            "vectors of so few would give their cells back. Use --kind counts, or add patients."
        )
    if kept < (dim or embedding.dim):
        tell(
            f"Sharing {kept} dimensions, not {dim or embedding.dim}: with {placed.sum():,} "
            "features, more would come too close to giving single cells back."
        )
    features = embedding.features[placed].reset_index(drop=True)
    features = features[IDENTITY].assign(patients=rounded_down(features["patients"], min_cell))
    settings = {"method": "auto", "dim": kept, "seed": seed}
    settings |= {"window": counts.window, "rollups": list(counts.rollups)}
    site = replace(
        site,
        precision=_precision(features["patients"].sum(), embedding.spectrum[: kept + 1]),
        withheld_features=len(counts.excluded) + len(counts.features) - len(features),
    )
    vectors = np.ascontiguousarray(embedding.vectors[placed, :kept])
    return Share(EMBEDDING, Embedding(features, vectors, settings), site)


def private_share(
    batches: Iterable[Events],
    vocabulary: pd.DataFrame,
    budget: Budget,
    *,
    name: str | None,
    window: Window,
    rollups: list[str],
    dim: int | None,
    seed: int,
    threads: int | None,
) -> Share:
    """Every argument but `batches` is public. The share lists the whole vocabulary."""
    tokens = tokenize(batches, vocabulary, window)
    if len(tokens.feature) == 0:
        raise InputError(
            "No event has a code of the --vocabulary and a place in the --window. Check that "
            "both spell modalities and codes alike; `phenoloom convert` shows the records' codes."
        )
    with worker_pool(threads) as pool:
        private = private_vectors(tokens, len(vocabulary), dim, budget, seed, pool)
    if private.signal_share < _USEFUL_SIGNAL_SHARE:
        warnings.warn(
            f"At --epsilon {budget.epsilon:g} these vectors are mostly noise. More patients, a "
            "lower --dim or codes grouped with --rollup would help.",
            stacklevel=2,
        )
    settings = {"method": "private sketch", "dim": private.vectors.shape[1], "seed": seed}
    settings |= {"window": window, "rollups": rollups}
    # A digest of the records would be a release without noise.
    site = Site(name, secrets.token_hex(8), None, None, private.precision, privacy=budget.account())
    return Share(PRIVATE_EMBEDDING, Embedding(vocabulary, private.vectors, settings), site)


def _precision(records: int, spectrum: np.ndarray) -> float:
    """The amount of data, times the squared ratio of the leading values to the first discarded.

    That last value measures the noise, as in BELT. Taken alone it would favour the smallest
    site, whose whole spectrum is lower.
    """
    signal = np.sqrt(np.mean(spectrum[:-1][:_LEADING_VALUES] ** 2))
    ratio = signal / max(spectrum[-1], signal / _LARGEST_SIGNAL_TO_NOISE)
    return float(f"{records * ratio**2:.3g}")
