"""Sums each patient's clipped contribution to a sketch of the co-occurrence matrix."""

import numpy as np

from phenoloom.runtime.jit import kernel

# Half of a token's own context stays in its window's sum. That shifts the spectrum, so that
# the iteration finds the positive eigenvalues and not the negative ones.
_OWN_CONTEXT = 0.5
_NEGLIGIBLE = 1e-18


@kernel
def add_contributions(
    offsets: np.ndarray,
    place: np.ndarray,
    feature: np.ndarray,
    reach: int,
    contexts: np.ndarray,
    weights: np.ndarray,
    bound: int,
    sums: np.ndarray,
) -> None:
    """Add to `sums` (features, width), for each patient, integers of norm at most `bound`.

    Row a of a patient's matrix points along the sum of `contexts` over the tokens within `reach`
    places of that patient's tokens of a, and its length is in proportion to `weights[a]`.
    """
    width = contexts.shape[1]
    rows = np.zeros(contexts.shape)
    window = np.zeros(width)
    last_patient = np.full(len(contexts), -1)
    touched = np.empty(len(contexts), np.int64)
    lengths = np.empty(len(contexts))
    for patient in range(len(offsets) - 1):
        low = high = offsets[patient]
        end = offsets[patient + 1]
        window[:] = 0
        distinct = 0
        for token in range(offsets[patient], end):
            while high < end and place[high] <= place[token] + reach:
                for j in range(width):
                    window[j] += contexts[feature[high], j]
                high += 1
            while place[low] < place[token] - reach:
                for j in range(width):
                    window[j] -= contexts[feature[low], j]
                low += 1
            a = feature[token]
            if high - low == 1 or weights[a] == 0:
                continue
            if last_patient[a] != patient:
                last_patient[a] = patient
                touched[distinct] = a
                distinct += 1
                rows[a] = 0
            for j in range(width):
                rows[a, j] += window[j] - _OWN_CONTEXT * contexts[a, j]

        total = 0.0
        for a in touched[:distinct]:
            squares = 0.0
            for j in range(width):
                squares += rows[a, j] * rows[a, j]
            lengths[a] = np.sqrt(squares) if squares > _NEGLIGIBLE else 0.0
            if lengths[a] > 0:
                total += weights[a] * weights[a]
        for a in touched[:distinct]:
            if lengths[a] > 0:
                # Cutting towards zero only shortens, and the 1 outweighs any rounding error.
                scale = (bound - 1) * weights[a] / (lengths[a] * np.sqrt(total))
                for j in range(width):
                    sums[a, j] += np.int64(scale * rows[a, j])
