import numpy as np
import pytest
from scipy.special import expit

from phenoloom.phenotypes.logistic import fit_logistic, log_loss
from phenoloom.phenotypes.selection import stepwise_selection


def by_refitting(columns, outcome):
    def deviance(chosen):
        coefficients, intercept = fit_logistic(columns[:, sorted(chosen)], outcome, 1e-6)
        return 2 * log_loss(columns[:, sorted(chosen)] @ coefficients + intercept, outcome).sum()

    chosen = set()
    while True:
        change = {r: abs(deviance(chosen ^ {r}) - deviance(chosen)) for r in range(len(columns.T))}
        weak = [r for r in chosen if change[r] < 2.706]
        strong = [r for r in change if r not in chosen and change[r] > 3.841]
        if not weak and not strong:
            return sorted(chosen)
        chosen ^= {min(weak, key=change.get) if weak else max(strong, key=change.get)}


@pytest.mark.parametrize("seed", range(5))
def test_selection_agrees_with_refitting_at_every_step(seed):
    rng = np.random.default_rng(seed)
    columns = rng.exponential(size=(3000, 6))
    columns[:, 2] += 2 * (columns[:, 0] + columns[:, 1])  # Enters first, and may leave again.
    outcome = (rng.random(3000) < expit(columns @ [0.6, 0.6, 0, -0.5, 0, 0] - 2)).astype(float)
    chosen = np.flatnonzero(stepwise_selection(columns * [1, 1e4, 1, 1e-4, 1, 1], outcome))
    assert chosen.tolist() == by_refitting(columns, outcome)
    assert 3 in chosen


def test_empty_repeated_and_separating_columns_and_missing_labels():
    outcome = np.tile([0, 1, np.nan], 40)
    perfect = np.nan_to_num(outcome, nan=5)
    columns = np.column_stack([np.zeros(120), perfect, perfect])
    assert stepwise_selection(columns, outcome).tolist() in ([0, 1, 0], [0, 0, 1])
    assert not stepwise_selection(columns, np.zeros(120)).any()
