"""Tallies over patient records."""

import numpy as np

from phenoloom.runtime.jit import kernel


@kernel
def distinct_patients(offsets: np.ndarray, feature: np.ndarray, features: int) -> np.ndarray:
    patients = np.zeros(features, np.int64)
    last_seen = np.full(features, -1, np.int64)
    for patient in range(len(offsets) - 1):
        for f in feature[offsets[patient] : offsets[patient + 1]]:
            patients[f] += last_seen[f] != patient
            last_seen[f] = patient
    return patients
