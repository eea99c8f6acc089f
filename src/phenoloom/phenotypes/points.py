"""Membership as a function of a patient's own codes, which needs no label and no second modality.

A code's points are its weight, scaled up if the code is rare: a rare code is better evidence. A
patient who collects s points of a phenotype has membership s / (1 + s).
"""

import numpy as np
from scipy import sparse

_RARITY = 0.75
_TYPICAL_POINTS = 0.5


def saturate(sums: np.ndarray) -> np.ndarray:
    """Memberships, from 0 to 1, from sums of points."""
    return sums / (1 + sums)


def memberships(held: sparse.csr_array, points: np.ndarray) -> np.ndarray:
    """float32 (records, R), from presence (records, codes) and points (codes, R)."""
    return saturate(held @ points.astype(np.float32))


def rarity(held: sparse.csr_array) -> np.ndarray:
    """(codes,): points a unit of weight, up to each phenotype's scale."""
    return ((held.sum(axis=0, dtype=float) + 1) / (held.shape[0] + 1)) ** -_RARITY


def first_points(held: sparse.csr_array, weights: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """(codes, R): the weights times `scale`, such that a typical member has half a point."""
    points = weights * scale[:, None]
    sums = held @ points.astype(np.float32)
    # Weighing each patient by their own sum leaves out the many who have none.
    total, squares = sums.sum(axis=0, dtype=float), np.einsum("ir,ir->r", sums, sums, dtype=float)
    return (
        points * _TYPICAL_POINTS * np.divide(total, squares, out=1 / points.max(0), where=total > 0)
    )
