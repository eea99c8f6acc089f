"""Patient vectors, and the patients most like a given one."""

from typing import Any

import numpy as np
import pandas as pd

from phenoloom.data.embedding import nearest_rows, unit_rows, vector_frame
from phenoloom.data.events import Events
from phenoloom.embeddings.patients import patient_vectors
from phenoloom.pipeline.embedding import as_embedding
from phenoloom.pipeline.reading import scan
from phenoloom.runtime.errors import InputError
from phenoloom.runtime.progress import tell


def embed_patients(embedding: Any, source: Any, **reading: Any) -> pd.DataFrame:
    """A row for every patient of `source`, indexed by patient_id, with columns dim_1, dim_2, ...

    The patients need not be those that the embedding was fitted on. One with none of its codes
    gets zeros. `reading` has the options of `read`.
    """
    embedding = as_embedding(embedding)
    scanned = scan(source, trained_with=embedding.settings.get("rollups", ()), **reading)
    batches = [scanned] if isinstance(scanned, Events) else scanned.batches()
    vectors = pd.concat(
        vector_frame(patient_vectors(embedding, events), events.patient_ids) for events in batches
    )
    empty = np.count_nonzero(~vectors.to_numpy().any(axis=1))
    if empty == len(vectors):
        example = embedding.features.iloc[0]
        raise InputError(
            "No patient has a code with a vector in the embedding. Spell the codes as it does, "
            f"as in modality {example['modality']}, code {example['code']}."
        )
    if empty:
        tell(f"{empty:,} patients have no code that the embedding knows, and get a zero vector.")
    return vectors.sort_index().rename_axis("patient_id")


def similar_patients(
    embedding: Any, source: Any, like: str, *, top: int = 10, **reading: Any
) -> pd.DataFrame:
    """The `top` patients of `source` nearest to the patient `like`: patient_id, similarity.

    To look up a new patient, give that record as a further source.
    """
    vectors = embed_patients(embedding, source, **reading)
    row = vectors.index.get_indexer([str(like).strip()])[0]
    if row < 0:
        raise InputError(f"--like is {like!r}, and the source has no patient with that id.")
    units = unit_rows(vectors.to_numpy())
    candidates = np.any(units != 0, axis=1)
    if not candidates[row]:
        raise InputError(
            f"Patient {like} has no code that the embedding knows, so no one is like them. "
            "Embed again with a lower --min-patients."
        )
    candidates[row] = False
    similarity = (units @ units[row]).clip(-1, 1).astype(float)
    rows = nearest_rows(similarity, candidates, top)
    return pd.DataFrame({"patient_id": vectors.index[rows], "similarity": similarity[rows]})
