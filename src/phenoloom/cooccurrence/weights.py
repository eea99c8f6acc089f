"""The weight of a patient's pairs, which keeps long records from outvoting short ones."""

import numpy as np


def pair_weights(neighbours: np.ndarray) -> np.ndarray:
    """Weights in (0, 1], shape (patients, modalities, modalities), symmetric in the last two.

    `neighbours[i, M]` is the mean number of tokens of modality M inside the window of one of
    patient i's tokens, itself included. For the whole record it is the record length T_i^M.

    The weight is 1 / sqrt(T^M T^M'): the variance of a patient's counts grows as T, so counts
    over sqrt(T) are equally noisy for all patients.
    """
    scale = 1 / np.sqrt(np.maximum(neighbours, 1))
    return scale[:, :, None] * scale[:, None, :]
