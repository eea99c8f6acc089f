import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from phenoloom.phenotypes.covariates import covariate_columns, describe_covariates
from phenoloom.phenotypes.logistic import fit_logistic
from phenoloom.phenotypes.risk import best_threshold, calibrate
from phenoloom.phenotypes.sampling import inner_folds


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_logistic_fits_match_scikit_learn(form):
    rng = np.random.default_rng(0)
    features = (rng.random((400, 12)) < 0.3).astype(float)
    outcome = (rng.random(400) < expit(features @ rng.standard_normal(12) - 1)).astype(float)
    weights = 1 + rng.random(400)
    expected = LogisticRegression(C=0.5, tol=1e-10).fit(features, outcome, sample_weight=weights)
    coefficients, intercept = fit_logistic(form(features), outcome, 2.0, weights)
    np.testing.assert_allclose(coefficients, expected.coef_[0], atol=1e-3)
    assert intercept == pytest.approx(expected.intercept_[0], abs=1e-3)


def test_calibration_undoes_overconfidence_and_weighs_a_covariate():
    rng = np.random.default_rng(0)
    signal, age = rng.standard_normal((2, 20_000))
    truth = expit(signal + 0.5 * age - 2)
    values = pd.DataFrame({"age": 60 + 10 * age})
    fitted = calibrate(3 * signal, values, (rng.random(20_000) < truth).astype(float))
    assert fitted.slope == pytest.approx(1 / 3, abs=0.02)
    assert np.abs(fitted.risk(3 * signal, values) - truth).mean() < 0.005


def test_a_backward_score_is_flattened_and_not_turned_round():
    scores = np.linspace(-3, 3, 500)
    fitted = calibrate(scores, pd.DataFrame(index=range(500)), (scores < 0).astype(float))
    assert 0 < fitted.slope < 0.1


def test_each_kind_of_covariate_gets_its_transform_and_stays_finite():
    values = pd.DataFrame(
        {
            "probability": np.linspace(0, 1, 100),
            "flag": np.arange(100) == 0,
            "cost": np.exp(np.linspace(0, 3, 100) ** 2),
            "age": np.linspace(20, 90, 100),
            "constant": 3.0,
            "blank": np.nan,
        }
    ).astype(float)
    described = describe_covariates(values)
    assert described["transform"].tolist() == ["logit", "none", "log1p", "none", "none", "none"]
    odd = pd.DataFrame({name: [np.nan, np.inf, -5, 1e12] for name in values})
    columns = covariate_columns(described, odd)
    assert np.abs(columns).max() <= 6
    assert columns[:2].tolist() == [[0] * 6 + [1] * 6] * 2


@pytest.mark.parametrize("seed", range(5))
def test_the_threshold_is_the_best_of_all_cuts(seed):
    rng = np.random.default_rng(seed)
    risk = rng.random(80).round(1)
    outcome = (rng.random(80) < risk).astype(float)

    def youden(cut):
        return (risk >= cut)[outcome == 1].mean() - (risk >= cut)[outcome == 0].mean()

    assert youden(best_threshold(risk, outcome)) == pytest.approx(max(map(youden, risk)))


def test_inner_folds_keep_people_whole_and_share_out_the_cases():
    person = np.repeat(np.arange(30), 2)
    outcome = np.where(person < 6, 1.0, np.where(person < 20, 0.0, np.nan))
    folds = inner_folds(person, outcome, seed=0)
    assert (np.sum(folds, axis=0) == 1).all()
    assert all((fold[::2] == fold[1::2]).all() for fold in folds)
    assert [(outcome[fold] == 1).sum() for fold in folds] == [4, 4, 4]
