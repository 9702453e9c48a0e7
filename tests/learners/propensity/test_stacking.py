"""The convex stack's weights."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import softmax

from propensa.learners.propensity.stacking import mixture_weights


@pytest.mark.parametrize("seed", range(5))
def test_mixture_weights_equal_a_general_optimiser(seed):
    rng = np.random.default_rng(seed)
    likelihoods, prior = rng.beta(rng.uniform(1, 4, (5, 1)), 2, (5, 300)), np.array([2, 0.02, 0.02, 0.02, 0.02])
    likelihoods[4] = likelihoods[3]  # two learners may be alike

    def loss(free):
        return -np.log(softmax(free) @ likelihoods).sum() - prior @ np.log(softmax(free))

    expected = softmax(minimize(loss, np.zeros(5), jac="3-point", tol=1e-9).x)
    np.testing.assert_allclose(mixture_weights(likelihoods, prior), expected, atol=1e-3)
