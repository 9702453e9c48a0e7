"""Logistic regression, its metrics and Platt scaling, against statsmodels and scikit-learn."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from propensa.kernels.logistic import fit_logistic, log_odds, ridge, with_intercept
from propensa.learners.metrics import auc, log_loss
from propensa.learners.propensity.fit import fit_scores
from propensa.learners.propensity.platt import calibrate
from propensa.run import Run
from propensa.spec.propensity import ColumnPropensity, LogisticPropensity
from tests.learners.samples import LOGISTIC, sample_of


def draw(rows, intercept=-1.0):
    rng = np.random.default_rng(rows)
    x = rng.normal(size=(rows, 4))
    return x, 1.0 * (rng.random(rows) < expit(intercept + x @ [1, -0.5, 0.2, 0])), rng


@pytest.mark.parametrize(("rows", "intercept"), [(60, 0), (5000, -5), (90_000, -1)])
def test_weighted_fit_equals_statsmodels(rows, intercept):
    x, y, rng = draw(rows, intercept)
    weights = rng.exponential(size=rows) * (rng.random(rows) < 0.95)
    design, kept = with_intercept(x), weights > 0
    expected = sm.GLM(y[kept], design[kept], sm.families.Binomial(), var_weights=weights[kept]).fit(tol=1e-12)
    fit = fit_logistic(design, y, weights)
    assert fit.converged and not fit.separated
    np.testing.assert_allclose(fit.coefficients, expected.params, atol=1e-8)


def test_ridge_equals_scikit_learn():
    x, y, _ = draw(300)
    sample = sample_of(x, y)
    expected = LogisticRegression(C=1 / 20, solver="newton-cholesky", tol=1e-12).fit(sample.x, y)
    scores = fit_scores(sample, LogisticPropensity(penalty=20), Run())
    np.testing.assert_allclose(scores.values, expected.predict_proba(sample.x)[:, 1], atol=1e-8)


def test_odd_units_and_a_repeated_column_leave_the_fit_alone():
    x, y, _ = draw(400)
    odd = with_intercept(np.column_stack([x * [1e9, 1e-9, 1, 1], x[:, 2], np.zeros(400)]))
    plain = with_intercept(x)
    expected = plain @ fit_logistic(plain, y).coefficients
    np.testing.assert_allclose(odd @ fit_logistic(odd, y).coefficients, expected, atol=1e-6)


@pytest.mark.parametrize("complete", [True, False])
def test_separation_is_named_and_leaves_finite_weights(complete):
    x, y, _ = draw(400)
    x[:, 3] = x[:, 0] > 1.5
    y = x[:, 0] > 0 if complete else np.maximum(y, x[:, 3])
    scores = fit_scores(sample_of(x, y), LOGISTIC, Run())
    assert [warning.code for warning in scores.fit.warnings] == ["separation"]
    assert np.isfinite(1 / scores.values + 1 / (1 - scores.values)).all()
    assert fit_logistic(with_intercept(x), y, penalty=ridge(4, 1)).converged


def test_equal_rows_get_exactly_equal_log_odds():
    rng = np.random.default_rng(0)
    x, coefficients = np.tile(rng.normal(size=11), (40_003, 1)), rng.normal(size=12)
    (found,) = np.unique(log_odds(x, coefficients))
    assert found == pytest.approx(coefficients[0] + x[0] @ coefficients[1:])


def test_metrics_equal_scikit_learn_with_ties():
    x, y, _ = draw(500)
    p = expit(x[:, 0].round(1))
    assert auc(y, p) == pytest.approx(metrics.roc_auc_score(y, p), abs=1e-12)
    assert log_loss(y > 0, p) == pytest.approx(metrics.log_loss(y, p), abs=1e-12)


def test_calibration_recovers_probabilities_but_never_reverses_an_index():
    x, y, _ = draw(20_000)
    truth = -1 + x @ [1, -0.5, 0.2, 0]
    np.testing.assert_allclose(calibrate(7 * truth + 3, y), expit(truth), atol=0.02)
    assert auc(y, calibrate(-y, y)) == 0
    assert np.ptp(calibrate(-y, y)) < 0.02


def test_given_scores_come_back_untouched_unless_they_are_certain():
    x, y, _ = draw(50)
    given, spec = np.linspace(0.1, 0.9, 50), ColumnPropensity(column="p")
    scores = fit_scores(sample_of(x, y, given=given), spec, Run())
    assert (scores.values == given).all() and not scores.fit.warnings

    certain = np.concatenate([[0], given[1:-1], [1]])
    scores = fit_scores(sample_of(x, y, given=certain), spec, Run())
    assert [warning.code for warning in scores.fit.warnings] == ["scores_clipped"]
    assert (np.diff(scores.values, prepend=0, append=1) > 0).all()
    assert (scores.values[1:-1] == given[1:-1]).all()
