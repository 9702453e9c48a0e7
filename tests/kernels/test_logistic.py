"""Logistic regression, against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit

from propensa.kernels.logistic import fit_logistic, log_odds
from tests.learners.samples import linear_assignment, sample_of


@pytest.mark.parametrize(("rows", "intercept"), [(60, 0), (5000, -5), (90_000, -1)])
def test_weighted_fit_equals_statsmodels(rows, intercept):
    x, y, rng = linear_assignment(rows, intercept)
    weights = rng.exponential(size=rows) * (rng.random(rows) < 0.95)
    design, kept = sm.add_constant(x), weights > 0
    expected = sm.GLM(y[kept], design[kept], sm.families.Binomial(), var_weights=weights[kept]).fit(tol=1e-12)
    fit = fit_logistic(design, y, weights)
    assert fit.converged and not fit.separated
    np.testing.assert_allclose(fit.coefficients, expected.params, atol=1e-8)


@pytest.mark.parametrize("oddity", ["a near copy", "an outlier"])
def test_an_odd_column_is_not_taken_for_separation(oddity):
    x, y, rng = linear_assignment(400)
    if oddity == "a near copy":
        x[:, 3] = x[:, 0] + 1e-4 * rng.normal(size=400)
    else:
        x[0, 0], y[0] = 1e5, 1
    x = sample_of(x, y).x
    fit = fit_logistic(x, y, intercept=True)
    assert fit.converged and not fit.separated
    assert np.abs((y - expit(log_odds(x, fit.coefficients))) @ sm.add_constant(x)).max() < 1e-7


@pytest.mark.parametrize("rows", [400, 90_000])
def test_a_level_of_one_row_is_separated_until_it_is_penalised(rows):
    x, y, _ = linear_assignment(rows)
    x = sample_of(np.column_stack([x, np.arange(rows) == 0]), y).x
    fit = fit_logistic(x, y, intercept=True)
    assert fit.separated and not fit.converged and np.isfinite(fit.coefficients).all()
    assert fit_logistic(x, y, penalty=1, intercept=True).converged


def test_equal_rows_get_exactly_equal_log_odds():
    rng = np.random.default_rng(0)
    x, coefficients = np.tile(rng.normal(size=11), (40_003, 1)), rng.normal(size=12)
    (found,) = np.unique(log_odds(x, coefficients))
    assert found == pytest.approx(coefficients[0] + x[0] @ coefficients[1:])
