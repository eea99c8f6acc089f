import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from phenoloom.evaluation.metrics import curves, score


def sample(seed, size=300, digits=2):
    rng = np.random.default_rng(seed)
    risk = expit(rng.normal(-1, 1.2, size)).round(digits).clip(0.01, 0.99)
    return (rng.random(size) < risk).astype(float), risk


def scored(outcome, risk, person):
    return score(outcome, risk, person, risk >= 0.3).set_index("metric")


@settings(max_examples=10)
@given(st.integers(0, 1000), st.sampled_from([1, 2, 9]))
def test_values_match_scikit_learn_with_and_without_ties(seed, digits):
    outcome, risk = sample(seed, digits=digits)
    slope = LogisticRegression(C=1e9, tol=1e-9).fit(logit(risk)[:, None], outcome).coef_[0, 0]
    expected = [
        metrics.roc_auc_score(outcome, risk),
        metrics.average_precision_score(outcome, risk),
        metrics.brier_score_loss(outcome, risk),
        slope,
        risk.mean() - outcome.mean(),
        metrics.recall_score(outcome, risk >= 0.3),
        metrics.recall_score(1 - outcome, risk < 0.3),
    ]
    values = scored(outcome, risk, np.arange(300) // 2)["value"]
    np.testing.assert_allclose(values, expected, atol=1e-4)


def test_auroc_does_not_compare_the_risks_of_two_folds():
    outcome, risk = sample(0)
    fold = np.arange(300) % 3
    parts = [(outcome[fold == k], risk[fold == k]) for k in range(3)]
    pairs = [y.sum() * (1 - y).sum() for y, _ in parts]
    expected = np.average([metrics.roc_auc_score(*part) for part in parts], weights=pairs)
    table = score(outcome, risk / (1 + fold), np.arange(300), risk > 0.3, fold=fold)
    assert table["value"][0] == pytest.approx(expected)


def test_the_interval_matches_a_plain_bootstrap():
    outcome, risk = sample(0)
    draws = np.random.default_rng(1).integers(300, size=(500, 300))
    plain = [metrics.roc_auc_score(outcome[rows], risk[rows]) for rows in draws]
    interval = scored(outcome, risk, np.arange(300)).loc["auroc", ["low", "high"]]
    np.testing.assert_allclose(interval, np.quantile(plain, [0.025, 0.975]), atol=0.012)


def test_copies_of_a_persons_sample_do_not_narrow_intervals():
    outcome, risk = sample(0)
    copied = scored(*(np.repeat(array, 5) for array in (outcome, risk, np.arange(300))))
    np.testing.assert_allclose(copied, scored(outcome, risk, np.arange(300)), atol=1e-4)


def test_constant_risks_score_a_half_and_have_no_slope():
    values = scored(sample(0)[0], np.full(300, 0.2), np.arange(300))["value"]
    assert values["auroc"] == 0.5 and np.isnan(values["calibration_slope"])


def test_curves_follow_the_metrics_on_a_fixed_grid():
    outcome, risk = sample(0, size=5000, digits=9)
    drawn = dict(list(curves(outcome, risk, np.arange(5000)).groupby("curve")))
    area = np.trapezoid(drawn["roc"]["y"], drawn["roc"]["x"])
    assert area == pytest.approx(metrics.roc_auc_score(outcome, risk), abs=0.003)
    precision = metrics.average_precision_score(outcome, risk)
    assert drawn["precision_recall"]["y"].mean() == pytest.approx(precision, abs=0.01)
    np.testing.assert_allclose(drawn["calibration"]["x"], drawn["calibration"]["y"], atol=0.05)


@pytest.mark.parametrize(("cases", "bins"), [(10, 0), (15, 1), (25, 2)])
def test_calibration_bins_hold_eleven_cases(cases, bins):
    outcome = np.zeros(1000)
    outcome[np.linspace(0, 999, cases).astype(int)] = 1
    drawn = curves(outcome, np.linspace(0.01, 0.5, 1000), np.arange(1000))
    assert (drawn["curve"] == "calibration").sum() == bins


@pytest.mark.parametrize(("cases", "has_interval"), [(9, False), (10, True)])
def test_a_handful_of_cases_gets_no_interval(cases, has_interval):
    outcome, risk = (np.arange(200) < cases).astype(float), np.linspace(0.9, 0.1, 200)
    scores = score(outcome, risk, np.arange(200), risk > 0.5).set_index("metric")
    assert scores.loc["auroc", "value"] == 1
    assert scores["low"].notna().any() == has_interval
