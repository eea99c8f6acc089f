"""What a share says about the site that made it."""

import re
from dataclasses import dataclass
from typing import Any

MAX_FEATURES = 1_000_000
MAX_DIM = 1024
SITE_NAME = re.compile(r"\w[\w .()'&-]{0,59}")


@dataclass(frozen=True)
class Site:
    name: str | None
    fingerprint: str  # Equal for the same records; random under differential privacy.
    min_cell: int | None  # None under differential privacy, which has no threshold.
    patients: int | None  # Rounded down unless `min_cell` is 1; None under differential privacy.
    precision: float = 1.0  # An embedding's weight in a merge.
    withheld_features: int | None = None  # How many codes were left out, never which.
    privacy: dict[str, Any] | None = None  # The account of the privacy budget.


def rounded_down(patients: Any, min_cell: int) -> Any:
    """Counts as multiples of `min_cell`, so that no difference of two is a small exact number."""
    return patients // min_cell * min_cell


def rounded_total(patients: int, min_cell: int) -> int:
    """A site's size, to two digits at most: an exact one would be a margin of every table."""
    if min_cell == 1:
        return patients
    step = 10 ** max(len(str(patients)) - 2, len(str(min_cell - 1)))
    return max(rounded_down(patients, step), min_cell)
