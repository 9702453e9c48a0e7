"""The logistic score and a column of scores."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit
from scipy.stats import mannwhitneyu

from propensa.errors import InputError
from propensa.learners.propensity.fit import fit_scores
from propensa.run import Run
from propensa.spec.propensity import ColumnPropensity, LogisticPropensity
from tests.learners.samples import ENSEMBLE, FOREST, LOGISTIC, linear_assignment, sample_of


def test_the_penalty_is_a_ridge_on_the_standardised_slopes():
    x, y, _ = linear_assignment(300)
    sample = sample_of(x, y)
    model = sm.GLM(y, sm.add_constant(sample.x), sm.families.Binomial())
    expected = model.fit_regularized(alpha=np.array([0, 20, 20, 20, 20]) / 300, L1_wt=0).params
    scores = fit_scores(sample, LogisticPropensity(penalty=20), Run())
    np.testing.assert_allclose(scores.values, model.predict(expected), atol=1e-4)


def test_the_fit_is_described_by_its_likelihood_and_its_rank_sum():
    x, y, _ = linear_assignment(500)
    x = x[:, :2].round()  # many ties
    expected, found = sm.Logit(y, sm.add_constant(x)).fit(disp=0), fit_scores(sample_of(x, y), LOGISTIC, Run())
    pairs = mannwhitneyu(found.values[y == 1], found.values[y == 0]).statistic
    assert found.fit.log_loss == pytest.approx(-expected.llf / 500)
    assert found.fit.auc == pytest.approx(pairs / y.sum() / (500 - y.sum()))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("complete", [True, False])
def test_separation_is_named_and_leaves_finite_weights(complete):
    x, y, _ = linear_assignment(400)
    x[:, 3] = x[:, 0] > 1.5
    y = x[:, 0] > 0 if complete else np.maximum(y, x[:, 3])
    scores = fit_scores(sample_of(x, y), LOGISTIC, Run())
    assert [warning.code for warning in scores.fit.warnings] == ["separation"]
    assert np.isfinite(1 / scores.values + 1 / (1 - scores.values)).all()


def test_given_scores_come_back_untouched_unless_they_are_certain():
    x, y, _ = linear_assignment(50)
    given, spec = np.linspace(0.1, 0.9, 50), ColumnPropensity(column="p")
    scores = fit_scores(sample_of(x, y, given=given), spec, Run())
    assert (scores.values == given).all() and not scores.fit.warnings

    certain = np.concatenate([[0], given[1:-1], [1]])
    scores = fit_scores(sample_of(x, y, given=certain), spec, Run())
    assert [warning.code for warning in scores.fit.warnings] == ["scores_clipped"]
    assert (np.diff(scores.values, prepend=0, append=1) > 0).all()
    assert (scores.values[1:-1] == given[1:-1]).all()


@pytest.mark.parametrize("spec", [LOGISTIC, ColumnPropensity(column="p")], ids=["logistic", "column"])
def test_a_row_weight_counts_as_that_many_copies_of_the_row(spec):
    x, y, rng = linear_assignment(300)
    copies, given = rng.integers(1, 4, 300) + 2 * (x[:, 1] * y > 0), expit(x[:, 0])
    rows = np.repeat(np.arange(300), copies)
    weighted = fit_scores(replace(sample_of(x, y, given=given), weights=copies / copies.mean()), spec, Run())
    repeated = fit_scores(sample_of(x[rows], y[rows], given=given[rows]), spec, Run())
    np.testing.assert_allclose(weighted.values[rows], repeated.values, rtol=1e-9)
    assert (weighted.fit.log_loss, weighted.fit.auc) == pytest.approx((repeated.fit.log_loss, repeated.fit.auc))


@pytest.mark.parametrize("spec", [FOREST, ENSEMBLE], ids=["forest", "ensemble"])
def test_a_model_that_would_ignore_row_weights_refuses_them(spec):
    x, y, _ = linear_assignment(100)
    with pytest.raises(InputError, match="cannot use row weights") as refusal:
        fit_scores(replace(sample_of(x, y), weights=np.linspace(0.5, 1.5, 100)), spec, Run())
    assert (refusal.value.code, refusal.value.pointer) == ("unsupported_method", "/propensity/model")


def test_a_logistic_score_loads_none_of_the_ensemble():
    script = """
import sys
from tests.learners.samples import LOGISTIC, Run, fit_scores, linear_assignment, sample_of
fit_scores(sample_of(*linear_assignment(100)[:2]), LOGISTIC, Run())
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[3], text=True).split()
    assert "sklearn.linear_model" in loaded
    assert not {"numba", "sklearn.neighbors", "sklearn.ensemble", "propensa.learners.classifiers"} & set(loaded)
