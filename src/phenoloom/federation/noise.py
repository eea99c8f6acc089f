"""The privacy budget, and the only way that a number leaves it: with OpenDP's noise added."""

import math
from typing import Any

import numpy as np

from phenoloom.runtime.errors import require_extra
from phenoloom.runtime.threads import Pool

# No patient moves a released array by more than this in the Euclidean norm. Sums are integers,
# so the bound is exact and OpenDP's discrete sampler, which is its quicker one, applies.
SENSITIVITY = 2**20
_DRAWS_AT_ONCE = 2**14


class Budget:
    """(epsilon, delta) for adding or removing one patient, spent in fractions.

    The accounts are kept in zero-concentrated differential privacy, whose rho adds up over
    releases even when each is chosen in the light of those before it.
    """

    def __init__(self, epsilon: float, delta: float) -> None:
        require_extra("opendp", "privacy", "--epsilon")
        from opendp.mod import binary_search, enable_features

        enable_features("contrib")
        self.epsilon, self.delta = float(epsilon), float(delta)
        self.releases: list[dict[str, Any]] = []
        # The margin absorbs the rounding of each release's own rho.
        self.rho = (1 - 1e-9) * binary_search(
            lambda rho: _epsilon(rho, self.delta) <= self.epsilon, (1e-9, self.epsilon)
        )

    @property
    def spent(self) -> float:
        return math.fsum(release["rho"] for release in self.releases)

    def release(
        self, what: str, sums: np.ndarray, fraction: float, pool: Pool
    ) -> tuple[np.ndarray, float]:
        """Noisy `sums` (int64) and the noise's standard deviation, in units of SENSITIVITY."""
        rho = fraction * self.rho * (1 - 1e-12)
        measurement = _gaussian(rho)
        cost = measurement.map(SENSITIVITY)
        if self.spent + cost > self.rho:
            raise RuntimeError(f"Releasing {what} would overspend the privacy budget.")
        self.releases.append(
            {"what": what, "numbers": sums.size, "noise": _deviation(rho), "rho": cost}
        )
        # Each number gets its own independent draw, so pieces amount to one measurement.
        pieces = np.array_split(sums.ravel(), sums.size // _DRAWS_AT_ONCE + 1)
        noisy = np.concatenate(pool.map(lambda piece: np.array(measurement(piece)), pieces))
        return noisy.reshape(sums.shape) / SENSITIVITY, _deviation(rho)

    def account(self) -> dict[str, Any]:
        """The manifest's record of the guarantee and of every release."""
        return {
            "epsilon": self.epsilon,
            "delta": self.delta,
            "unit": "one patient, added or removed",
            "mechanism": "OpenDP discrete Gaussian",
            "sensitivity": 1.0,
            "rho": self.spent,
            "epsilon_spent": _epsilon(self.spent, self.delta),
            "releases": self.releases,
        }


def _deviation(rho: float) -> float:
    return 1 / math.sqrt(2 * rho)


def _gaussian(rho: float) -> Any:
    # opendp.prelude would also import scikit-learn.
    from opendp.domains import atom_domain, vector_domain
    from opendp.measurements import make_gaussian
    from opendp.metrics import l2_distance

    integers = vector_domain(atom_domain(T="i64"))
    return make_gaussian(integers, l2_distance(T="i64"), SENSITIVITY * _deviation(rho))


def _epsilon(rho: float, delta: float) -> float:
    from opendp.combinators import make_zCDP_to_approxDP

    return make_zCDP_to_approxDP(_gaussian(rho)).map(SENSITIVITY).epsilon(delta)
