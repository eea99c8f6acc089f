"""The simulation study of the CLAIME paper's section 4."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from phenoloom.cooccurrence.counting import count_events
from phenoloom.embeddings.fit import embed_counts
from phenoloom.evaluation.subspace import subspace_error
from phenoloom.runtime.progress import stage
from phenoloom.runtime.threads import worker_pool
from phenoloom.simulation.claime import simulate_claime

PAPER_METHODS = ("claime", "claime-gd", "cl", "cl-gd", "concate", "kpca")
_DIM = 4


class Scenario(NamedTuple):
    setting: str
    patients: int = 20_000
    features: int = 200
    c: float = 0.2
    rho: float = 0.8


def figure_scenarios(scale: float = 1.0) -> pd.DataFrame:
    """The points of Figure 2: what is `varied`, its `value`, and the fields of its Scenario."""
    levels = 0.2, 0.4, 0.6, 0.8
    rows = []
    for setting, noise in (("case1", "c"), ("case2", "rho")):
        sizes = [round(scale * patients) for patients in (20_000, 40_000, 60_000)]
        base = Scenario(setting, sizes[0])._asdict()
        panels: dict[str, Sequence[float]] = {"patients": sizes, "features": (100, 200, 300, 400)}
        for varied, values in (panels | {noise: levels}).items():
            rows += [base | {varied: value, "varied": varied, "value": value} for value in values]
    return pd.DataFrame(rows)


def simulation_errors(
    scenarios: Sequence[Scenario],
    methods: Sequence[str],
    repetitions: int,
    seed: int = 0,
    threads: int | None = None,
) -> pd.DataFrame:
    """Err for each scenario, repetition and method. All methods see the same records."""

    def errors(job: tuple[Scenario, int]) -> list[dict]:
        scenario, repetition = job
        drawn = simulate_claime(**scenario._asdict(), dim=_DIM, seed=seed + repetition)
        counts = count_events(drawn.events, threads=1)
        rows = []
        for method in methods:
            embedding = embed_counts(
                counts,
                method=method,
                dim=_DIM,
                min_patients=1,
                seed=seed + repetition,
                threads=1,
                events=drawn.events,
            )
            error = subspace_error(embedding, drawn.truth, centre=scenario.setting == "skewed")
            rows.append(
                scenario._asdict() | {"repetition": repetition, "method": method, "error": error}
            )
        return rows

    jobs = [(scenario, repetition) for scenario in scenarios for repetition in range(repetitions)]
    rows = []
    with stage("Simulating and fitting", len(jobs)) as advance, worker_pool(threads) as pool:
        for finished in pool.stream(errors, jobs):
            rows += finished
            advance(1)
    return pd.DataFrame(rows)
