"""The convex stack's weights."""

import numpy as np
import pytest

from propensa.learners.propensity.stacking import mixture_weights


@pytest.mark.parametrize("seed", range(5))
def test_mixture_weights_equal_those_of_expectation_maximisation(seed):
    rng = np.random.default_rng(seed)
    likelihoods, prior = rng.beta(rng.uniform(1, 4, (5, 1)), 2, (5, 300)), np.array([2, 0.02, 0.02, 0.02, 0.02])
    likelihoods[4] = likelihoods[3]  # two learners may be alike

    expected = np.full(5, 0.2)
    for _ in range(5000):
        responsibilities = expected[:, None] * likelihoods / (expected @ likelihoods)
        expected = (responsibilities.sum(axis=1) + prior) / (300 + prior.sum())
    np.testing.assert_allclose(mixture_weights(likelihoods, prior), expected, atol=1e-3)
