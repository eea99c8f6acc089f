"""Which phenotypes matter to the outcome: stepwise logistic regression."""

import numpy as np
from scipy.special import chdtri, expit

from phenoloom.phenotypes.logistic import fit_logistic

_ENTER, _LEAVE = chdtri(1, 0.05), chdtri(1, 0.10)
_PENALTY = 1.0  # For columns of unit variance. It keeps the fit finite when they separate.


def stepwise_selection(memberships: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """(R,) bool: from none, a phenotype enters at p < 0.05 and leaves again at p > 0.10.

    `outcome` is 0, 1 or NaN. The deviance of each subset comes from the quadratic expansion of the
    full model (Lawless and Singhal), so the patients are visited for one fit only.
    """
    labelled = ~np.isnan(outcome)
    columns, outcome = memberships[labelled].astype(float), outcome[labelled]
    chosen = np.zeros(columns.shape[1], bool)
    if len(np.unique(outcome)) < 2:
        return chosen
    spread = columns.std(axis=0)
    columns /= np.where(spread > 0, spread, np.inf)
    coefficients, intercept = fit_logistic(columns, outcome, _PENALTY)
    risk = expit(columns @ coefficients + intercept)
    variance = risk * (1 - risk)
    columns -= variance @ columns / variance.sum()
    columns *= np.sqrt(variance)[:, None]
    information = columns.T @ columns + 1e-6 * np.eye(len(chosen))
    score = information @ coefficients
    # It takes more to enter than to stay, so the steps cannot go round in a circle.
    while True:
        inverse = np.linalg.inv(information[np.ix_(chosen, chosen)])
        fitted = inverse @ score[chosen]
        losses = fitted**2 / np.diag(inverse)
        if losses.min(initial=np.inf) < _LEAVE:
            chosen[np.flatnonzero(chosen)[losses.argmin()]] = False
            continue
        across = information[np.ix_(~chosen, chosen)]
        left = np.diag(information)[~chosen] - ((across @ inverse) * across).sum(axis=1)
        gains = (score[~chosen] - across @ fitted) ** 2 / left
        if gains.max(initial=0) <= _ENTER:
            return chosen
        chosen[np.flatnonzero(~chosen)[gains.argmax()]] = True
