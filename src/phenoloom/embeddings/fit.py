"""From Counts to an Embedding."""

import numpy as np
import pandas as pd

from phenoloom.data.counts import Counts
from phenoloom.data.embedding import Embedding
from phenoloom.data.features import IDENTITY
from phenoloom.embeddings.auto import auto_association, auto_eigenpairs, auto_vectors
from phenoloom.embeddings.cells import Cells
from phenoloom.runtime.threads import worker_pool


def default_min_patients(counts):
    if counts.min_patients > 1:
        return counts.min_patients
    return int(np.clip(round(counts.n_patients**0.5 / 5), 1, 10))


def embed_counts(
    counts, *, method="auto", dim=None, min_patients=None, sides=None, seed=0, threads=None
):
    min_patients = min_patients or default_min_patients(counts)
    with worker_pool(threads) as pool:
        cells = Cells(counts, pool, (counts.features["patients"] >= min_patients).to_numpy())
        values, vectors = auto_eigenpairs(auto_association(cells), dim, pool=pool, seed=seed)
    return Embedding(
        cells.features[[*IDENTITY, "patients", "events"]],
        auto_vectors(values, vectors),
        {"method": method},
        spectrum=values,
    )
