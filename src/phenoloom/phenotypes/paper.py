"""The four models of Kim, El-Kareh, Sun, Yu and Jiang (2017): CP with none, one or both terms."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from phenoloom.phenotypes.factors import Factorization
from phenoloom.phenotypes.penalties import Penalty, SimilarityPenalty, SupervisedPenalty
from phenoloom.phenotypes.similarity import spectral_start
from phenoloom.phenotypes.solver import MAX_SWEEPS, TOLERANCE, check_settings, factorize
from phenoloom.phenotypes.tensor import GroupedTensor
from phenoloom.runtime.errors import InputError
from phenoloom.runtime.threads import worker_pool

PAPER_METHODS = ("cp", "supervised", "similarity", "kim")
USES_LABELS = ("supervised", "kim")
USES_SIMILARITY = ("similarity", "kim")
SUPERVISION = 0.02  # w
SIMILARITY = 0.1  # mu


def fit_paper_method(
    tensor: GroupedTensor,
    rank: int,
    method: str,
    *,
    outcome: np.ndarray | None = None,
    graphs: Sequence[sparse.csr_array] | None = None,
    supervision: float | None = None,
    similarity: float | None = None,
    max_sweeps: int | None = None,
    tolerance: float | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Factorization:
    """`outcome` is 0, 1 or NaN for each patient; `graphs` has one similarity graph a code mode.

    An empty slice gets no memberships: its row could hold nothing but its label.
    """
    if method not in PAPER_METHODS:
        raise InputError(f"--method is {method!r}. Give one of {', '.join(PAPER_METHODS)}.")
    max_sweeps = MAX_SWEEPS if max_sweeps is None else max_sweeps
    tolerance = TOLERANCE if tolerance is None else tolerance
    check_settings(tensor, rank, max_sweeps, tolerance)
    filled = np.diff(tensor.offsets) > 0
    # Empty slices hold no groups, so leaving them out copies nothing.
    offsets = tensor.offsets[np.append(filled, True)]
    fitted = replace(tensor, shape=(len(offsets) - 1, *tensor.shape[1:]), offsets=offsets)
    fitted = tensor if filled.all() else fitted
    penalties: list[Penalty] = []
    start = None
    if method in USES_LABELS:
        if outcome is None or not {0, 1} <= set(np.unique(outcome[filled])):
            raise InputError(
                f"--method {method} needs patients with and without the outcome, among those with "
                "codes of every mode. Give --labels, or use --method cp or similarity."
            )
        weight = _weight("supervision", supervision, SUPERVISION)
        penalties.append(SupervisedPenalty(outcome[filled].astype(float), weight))
    if method in USES_SIMILARITY:
        if graphs is None:
            raise InputError(f"--method {method} needs an embedding of the codes.")
        weight = _weight("similarity", similarity, SIMILARITY) / len(graphs)
        penalties += [SimilarityPenalty(m, graph, weight) for m, graph in enumerate(graphs, 1)]
        start = matched_clusters(fitted, graphs, rank, seed, threads)
    result = factorize(
        fitted,
        rank,
        penalties=penalties,
        start=start,
        max_sweeps=max_sweeps,
        tolerance=tolerance,
        seed=seed,
        threads=threads,
    )
    patients = np.zeros((tensor.shape[0], rank), np.float32)
    patients[filled] = result.factors[0]
    return replace(result, factors=[patients, *result.code_factors])


def matched_clusters(
    tensor: GroupedTensor,
    graphs: Sequence[sparse.csr_array],
    rank: int,
    seed: int,
    threads: int | None,
) -> list[np.ndarray]:
    """The spectral start: clusters of each mode, joined to those that they occur with most."""
    from scipy.optimize import linear_sum_assignment

    factors = [np.ones((size, rank), np.float32) for size in tensor.shape]
    with worker_pool(threads) as pool:
        clusters = pool.map(lambda graph: spectral_start(graph, rank, seed), graphs)
        factors[1] = clusters[0]
        for mode, own in enumerate(clusters[1:], 2):
            together = tensor.mttkrp(factors, mode, pool).T @ own
            factors[mode] = own[:, linear_sum_assignment(together, maximize=True)[1]]
    return factors[1:]


def _weight(option: str, given: float | None, default: float) -> float:
    if given is not None and not 0 <= given <= 1000:
        raise InputError(f"--{option} is {given}. Give a weight from 0 to 1000, such as {default}.")
    return default if given is None else given
