"""Whole records as a matrix, for the methods that work on patients and not on summaries."""

import numpy as np
import pandas as pd
from scipy import sparse

from phenoloom.data.events import Events


def token_matrix(events: Events, features: pd.DataFrame) -> sparse.csr_array:
    """(patients, features): x_i. A dated code counts once a day, an undated one by its count."""
    events = events.with_features(features)
    shape = events.n_patients, len(features)
    weights = np.ones(len(events)) if events.count is None else events.count.astype(float)
    if events.time is not None:
        dated = ~np.isnat(events.time)
        day = events.time.astype("datetime64[D]").view(np.int64)
        # Rows are in time order, so a patient's day is one run of rows.
        starts = np.append(True, day[1:] != day[:-1])[: len(day)]
        starts[events.offsets[:-1][events.offsets[:-1] < len(day)]] = True
        repeated = pd.Index(np.cumsum(starts) * shape[1] + events.feature).duplicated()
        weights = np.where(dated, ~repeated, weights)
    matrix = sparse.csr_array((weights, events.feature.copy(), events.offsets.copy()), shape)
    matrix.sum_duplicates()
    return matrix
