"""The paper's contrastive losses on patients, with their gradients.

Patients are dealt into batches, and the others of its batch are a patient's negatives. One batch
of all patients gives the exact loss.
"""

from collections.abc import Callable, Iterator
from itertools import combinations

import numpy as np
from scipy import sparse

from phenoloom.embeddings.association import indicator, reciprocal
from phenoloom.embeddings.contrastive import frequencies

Gradient = Callable[[], np.ndarray]


class Loss:
    """Loss (2.3), summed over pairs of sides; or with one side, loss (2.5). lambda is 1.

    With a `temperature` it is that many times loss (2.4), plus the same penalty.
    """

    def __init__(self, tokens: sparse.csr_array, side: np.ndarray) -> None:
        self.side = side
        self.temperature: float | None = None
        self.patients = tokens.shape[0]
        self.sides = int(side.max()) + 1
        self.pairs = list(combinations(range(self.sides), 2)) or [(0, 0)]
        lengths = tokens @ indicator(side)
        gamma = (tokens.T @ (lengths - 1))[np.arange(len(side)), side]
        totals = tokens.sum(axis=0)
        per_token = reciprocal(frequencies(gamma, totals, side))
        # Each side gets one more patient, with an empty record, to fill up the last batch.
        self._lengths = np.vstack([lengths, np.zeros(self.sides)]).T
        cells = tokens.tocoo()
        rows = side[cells.col] * (self.patients + 1) + cells.row
        self._weights = sparse.csr_array(
            (cells.data * per_token[cells.col], (rows, cells.col)), (self._lengths.size, len(side))
        )
        # With one side, s_ii would also pair each token with itself.
        self._self_tokens = totals.sum() if self.sides == 1 else 0.0
        self._self_weights = totals * per_token**2 * (self.sides == 1)

    def deal(self, negatives: int, rng: np.random.Generator) -> np.ndarray:
        """(batches, negatives + 1): the patients in random order."""
        size = min(negatives + 1, self.patients)
        filling = np.full(-self.patients % size, self.patients)
        return np.append(rng.permutation(self.patients), filling).reshape(-1, size)

    def grams(self, vectors: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each side, its rows and the sum of V'V over the sides that it is contrasted with."""
        for index in range(self.sides):
            rows = self.side == index
            others = vectors[~rows] if self.sides > 1 else vectors
            yield rows, others.T @ others

    def score_spread(self, vectors: np.ndarray) -> float:
        """The root mean square of s_ij / (T_i T_j) over token pairs, for any two patients."""
        means = self._sums(vectors) * reciprocal(self._lengths)[:, :, None]
        shares = self._lengths / self._lengths.sum(axis=1, keepdims=True)
        moments = (means * shares[:, :, None]).transpose(0, 2, 1) @ means
        return float(np.sqrt(np.mean([np.vdot(moments[a], moments[b]) for a, b in self.pairs])))

    def at(self, vectors: np.ndarray, batches: np.ndarray) -> tuple[float, Gradient]:
        """The loss, and a function that computes its gradient."""
        sums = self._sums(vectors)[:, batches]
        direct = np.empty_like(vectors)
        for rows, gram in self.grams(vectors):
            direct[rows] = vectors[rows] @ gram * (2 if self.sides == 1 else 1)
        value = np.vdot(vectors, direct) / 4  # The penalty has degree four.
        slopes = []
        for first, second in self.pairs:
            positives = self._lengths[first] @ self._lengths[second] - self._self_tokens
            scores = sums[first] @ sums[second].transpose(0, 2, 1)
            if positives > 0:
                term, slope = self._contrast(scores, batches, first, second, positives)
                self_pairs = self._self_weights[:, None] * vectors / positives
                value += term + np.vdot(vectors, self_pairs)
                direct += 2 * self_pairs
                slopes.append((first, second, slope))

        def gradient() -> np.ndarray:
            by_sum = np.zeros((self.sides, self.patients + 1, vectors.shape[1]))
            for first, second, slope in slopes:
                by_sum[first, batches] += slope @ sums[second]
                by_sum[second, batches] += slope.transpose(0, 2, 1) @ sums[first]
            return direct + self._weights.T @ by_sum.reshape(-1, vectors.shape[1])

        return float(value), gradient

    def _sums(self, vectors: np.ndarray) -> np.ndarray:
        """(sides, patients + 1, dim): the sum of v_w / q_w over each record."""
        return (self._weights @ vectors).reshape(self.sides, self.patients + 1, -1)

    def _contrast(
        self, scores: np.ndarray, batches: np.ndarray, first: int, second: int, positives: float
    ) -> tuple[float, np.ndarray]:
        """One pair of sides' term, and its derivative by each s_ij of (batches, size, size)."""
        own, other = self._lengths[first], self._lengths[second]
        negatives = own.sum() * other.sum() - own @ other  # K
        same = np.eye(batches.shape[1])
        if self.temperature is None:
            filled = (batches < self.patients).sum(axis=1)
            sampled_share = filled @ (filled - 1) / (self.patients * (self.patients - 1))
            slope = reciprocal((1 - same) * negatives * sampled_share) - same / positives
            return float(np.vdot(scores.sum(axis=0), slope)), slope[None]

        eta = self.temperature
        alpha = positives * (other.sum() - other) * reciprocal(negatives * other)
        token_pairs = own[batches][:, :, None] * other[batches][:, None, :]
        rivals = token_pairs * (1 - same)
        has_rival = rivals.any(axis=2, keepdims=True)
        weight = (own * other / positives)[batches][:, :, None] * has_rival
        per_score = alpha[batches][:, :, None] * reciprocal(rivals)
        logits = np.where(rivals > 0, per_score * scores / eta, -np.inf)
        highest = np.where(has_rival, logits.max(axis=2, keepdims=True), 0)
        odds = rivals * np.exp(logits - highest)
        total = np.where(has_rival, odds.sum(axis=2, keepdims=True), 1)
        attraction = same * (weight > 0) / positives
        value = eta * np.vdot(weight, highest + np.log(total)) - np.vdot(attraction, scores)
        return float(value), weight * per_score * odds / total - attraction
