"""The weight of a patient's pairs, which keeps long records from outvoting short ones."""

import numpy as np


def pair_weights(neighbours: np.ndarray) -> np.ndarray:
    """Weights in (0, 1], shape (patients, modalities, modalities), symmetric in the last two.

    `neighbours[i, M]` is the mean number of tokens of modality M inside the window of one of
    patient i's tokens, itself included. For the whole record it is the record length T_i^M.
    """
    patients, modalities = neighbours.shape
    others = np.maximum(neighbours.sum(axis=1) - 1, 1)
    return np.broadcast_to(1 / others[:, None, None], (patients, modalities, modalities))
