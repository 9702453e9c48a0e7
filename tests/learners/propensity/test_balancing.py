"""The ensemble's balancing step, against statsmodels."""

import numpy as np
import statsmodels.api as sm
from scipy.special import expit, logit

from propensa.learners.propensity.balancing import TOLERANCE, balance_scores


def test_the_balancing_step_is_a_lasso_with_the_scores_as_offset():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(size=(800, 8)), rng.random(800) < 0.02])
    scores = expit(x[:, 0] - 1)
    y = 1.0 * (rng.random(800) < expit(x[:, 0] + 0.4 * x[:, 1] - 0.8))
    penalty = TOLERANCE * np.sqrt(scores * (1 - scores) @ x**2)
    model = sm.GLM(y, sm.add_constant(x), sm.families.Binomial(), offset=logit(scores))
    expected = model.fit_regularized(alpha=np.append(0, penalty) / 800, cnvrg_tol=1e-8)
    found = balance_scores(x, y, scores)
    np.testing.assert_allclose(found, model.predict(expected.params), atol=3e-3)
    assert np.abs((y - scores) @ x / penalty).max() > 5
    assert np.abs((y - found) @ x / penalty).max() < 1.03
