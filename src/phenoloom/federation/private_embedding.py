"""A differentially private embedding, by noisy subspace iteration on a sketch.

Noise on every cell drowns the rare codes and takes features^2 draws. Here each round releases
only (features, dim) numbers: for each code, the sum over its patients of the direction of their
other codes. Early, cheap rounds find those directions among the common codes, and the last
spends most of the budget to place every code. Nothing here sees the records but `_Site.ask`.
"""

from dataclasses import dataclass

import numpy as np

from phenoloom.federation.noise import Budget
from phenoloom.federation.sketch import Tokens
from phenoloom.runtime.memory import require_memory
from phenoloom.runtime.progress import stage
from phenoloom.runtime.threads import Pool

# Fractions of the budget, which add up to one.
_FREQUENCY, _PRESENCE, _ROUNDS, _LAST_ROUND = 0.03, 0.07, (0.03, 0.05, 0.07, 0.13), 0.62
# A patient's allowance goes to codes in proportion to frequency^-0.75: the rare ones need it.
_ROW_POWER = -0.75
_CONTEXT_POWER = -0.35
_COMMON_CODES = 1000
_PRESENCE_DEVIATIONS = 2.0
_LARGEST_DEFAULT_DIM = 64


@dataclass(frozen=True)
class PrivateVectors:
    vectors: np.ndarray  # (features, dim); zero for a code that did not rise above the noise.
    precision: float
    signal_share: float  # Of a vector's squared length, on average.


@dataclass(frozen=True)
class _Site:
    tokens: Tokens
    budget: Budget
    pool: Pool

    def ask(
        self, what: str, contexts: np.ndarray, weights: np.ndarray, fraction: float
    ) -> tuple[np.ndarray, float]:
        """The noisy rows of the features that have a weight, and the noise's deviation."""
        sums = self.tokens.sketch(contexts, weights, self.pool)
        return self.budget.release(what, sums[weights > 0], fraction, self.pool)


def private_vectors(
    tokens: Tokens, features: int, dim: int | None, budget: Budget, seed: int, pool: Pool
) -> PrivateVectors:
    """`seed` sets the public starting directions only. The noise never depends on it."""
    site = _Site(tokens, budget, pool)
    require_memory(
        features * min(dim or _LARGEST_DEFAULT_DIM, features) * (16 * pool.size + 40),
        f"A private embedding of {features:,} codes",
        "Lower --dim or shorten the --vocabulary.",
    )
    with stage("Adding noise", total=len(_ROUNDS) + 2) as advance:
        frequency, evidence = _frequencies(site, features)
        present = int(np.count_nonzero(evidence > _PRESENCE_DEVIATIONS))
        dim = min(dim or int(np.clip(present // 16, 2, _LARGEST_DEFAULT_DIM)), features)
        kept = _largest(evidence, max(present, 2 * dim))
        common = kept & _largest(np.where(kept, frequency, 0), max(_COMMON_CODES, 2 * dim))
        weights = frequency**_ROW_POWER
        advance(1)

        directions = np.random.default_rng(seed).normal(size=(np.count_nonzero(common), dim))
        for number, fraction in enumerate(_ROUNDS, 1):
            contexts = _contexts(directions, frequency, common)
            what = f"contexts of the common codes, round {number}"
            rows, noise = site.ask(what, contexts, weights * common, fraction)
            directions = _denoised(rows, noise, whitening=0.25)[0]
            advance(1)
        contexts = _contexts(directions, frequency, common)
        rows, noise = site.ask("contexts of all kept codes", contexts, weights * kept, _LAST_ROUND)

    vectors = np.zeros((features, dim), np.float32)
    vectors[kept], reliability = _denoised(rows, noise, whitening=0)
    return PrivateVectors(vectors, float(frequency[kept] @ reliability), float(reliability.mean()))


def _frequencies(site: _Site, features: int) -> tuple[np.ndarray, np.ndarray]:
    """Each code's noisy frequency (positive), and the evidence that it occurs, as a z-score."""
    ones = np.ones((features, 1))
    first, noise = site.ask("frequency of each code", ones, ones[:, 0], _FREQUENCY)
    frequency = np.maximum(first[:, 0], 0) + noise
    what = "frequency of each code, with rare codes stressed"
    second, second_noise = site.ask(what, ones, frequency**_ROW_POWER, _PRESENCE)
    # For a rare code, the second answer is about twice as many deviations from zero.
    return frequency, (first[:, 0] / noise + 2 * second[:, 0] / second_noise) / np.sqrt(5)


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    mask = np.zeros(len(values), bool)
    mask[np.argsort(-values)[:count]] = True
    return mask


def _contexts(directions: np.ndarray, frequency: np.ndarray, common: np.ndarray) -> np.ndarray:
    """Centred, since the average patient's context says nothing and would use up the bound."""
    scaled = directions * frequency[common, None] ** _CONTEXT_POWER
    contexts = np.zeros((len(common), directions.shape[1]))
    contexts[common] = scaled - np.average(scaled, axis=0, weights=frequency[common])
    return contexts


def _denoised(rows: np.ndarray, noise: float, whitening: float) -> tuple[np.ndarray, np.ndarray]:
    """Unit rows on their principal axes, each row and axis shrunk by its share of signal.

    Also returns the rows' shares. Axes are further scaled by their variance^-whitening.
    """
    squares = np.maximum((rows**2).sum(axis=1), noise**2)
    reliability = np.maximum(1 - rows.shape[1] * noise**2 / squares, 0.02)
    scale = reliability / np.sqrt(squares)
    shrunk = rows * scale[:, None]
    variances, axes = np.linalg.eigh(shrunk.T @ shrunk)
    floor = noise**2 * (scale**2).sum()  # What noise alone adds to every variance.
    variances = np.maximum(variances, 1.02 * floor)
    gains = (1 - floor / variances) * (variances / variances[-1]) ** -whitening
    return (shrunk @ (axes * gains))[:, ::-1], reliability
