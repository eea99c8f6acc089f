"""The logistic loss of a points model with its gradient, and the filling of its slots."""

import numpy as np

from phenoloom.runtime.jit import kernel


@kernel
def points_loss(
    record_offsets: np.ndarray,
    codes: np.ndarray,
    outcome: np.ndarray,
    weights: np.ndarray,
    entry_offsets: np.ndarray,
    phenotype: np.ndarray,
    point: np.ndarray,
    gradient: np.ndarray,
) -> float:
    """`point` is the entries' points, a coefficient a phenotype and the intercept.

    Code j owns entries entry_offsets[j]:entry_offsets[j + 1]. The gradient is added to `gradient`.
    """
    entries = len(phenotype)
    rank = len(point) - entries - 1
    coefficients, by_coefficient = point[entries:], gradient[entries:]
    rest = np.empty(rank)
    loss = 0.0
    for i in range(len(outcome)):
        for r in range(rank):
            rest[r] = 1.0
        for k in range(record_offsets[i], record_offsets[i + 1]):
            for e in range(entry_offsets[codes[k]], entry_offsets[codes[k] + 1]):
                rest[phenotype[e]] += point[e]
        log_odds = coefficients[rank]
        for r in range(rank):
            rest[r] = 1.0 / rest[r]  # 1 - membership
            log_odds += coefficients[r] * (1.0 - rest[r])
        small = np.exp(-abs(log_odds))
        loss += weights[i] * (max(log_odds, 0.0) + np.log1p(small) - outcome[i] * log_odds)
        risk = (1.0 if log_odds > 0 else small) / (1.0 + small)
        residual = weights[i] * (risk - outcome[i])
        by_coefficient[rank] += residual
        for r in range(rank):
            by_coefficient[r] += residual * (1.0 - rest[r])
            rest[r] *= rest[r] * residual * coefficients[r]
        for k in range(record_offsets[i], record_offsets[i + 1]):
            for e in range(entry_offsets[codes[k]], entry_offsets[codes[k] + 1]):
                gradient[e] += rest[phenotype[e]]
    return loss


@kernel
def fill_slots(
    code: np.ndarray,
    phenotype: np.ndarray,
    is_new: np.ndarray,
    mode: np.ndarray,
    free: np.ndarray,
    taken: np.ndarray,
) -> None:
    """Mark in `taken` the candidates, best first, that find a slot in `free` (modes, R).

    A code gets at most one new place, so that the slots cover many codes.
    """
    placed = np.zeros(len(mode), np.bool_)
    for k in range(len(code)):
        j, r = code[k], phenotype[k]
        if free[mode[j], r] > 0 and not (is_new[k] and placed[j]):
            free[mode[j], r] -= 1
            placed[j] |= is_new[k]
            taken[k] = True
