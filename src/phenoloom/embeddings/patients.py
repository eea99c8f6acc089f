"""Patient vectors from concept vectors."""

import numpy as np

from phenoloom.data.embedding import Embedding
from phenoloom.data.events import Events
from phenoloom.embeddings.association import reciprocal
from phenoloom.embeddings.records import token_matrix


def patient_vectors(embedding: Embedding, events: Events) -> np.ndarray:
    """float32 (patients, dim): the mean of v_w - E[v] over a patient's tokens, or 0 with none.

    E[v] is the training mean of the token's modality. Under model (2.1) this is the gradient of
    the log-likelihood at c_i = 0, and to first order its expectation is linear in c_i. It depends
    on no other patient, so it serves new patients as it does those that were counted.
    """
    features = embedding.features
    known = [name for name in ("events", "patients") if name in features]
    frequency = features[known[0]].to_numpy(float) if known else np.ones(len(features))
    centred = embedding.vectors.astype(float)
    for rows in features.groupby("modality").indices.values():
        centred[rows] -= np.average(centred[rows], axis=0, weights=np.fmax(frequency[rows], 1))
    tokens = token_matrix(events, features)
    return ((tokens @ centred) * reciprocal(tokens.sum(axis=1))[:, None]).astype(np.float32)
