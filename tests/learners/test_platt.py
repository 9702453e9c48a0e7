"""Platt scaling."""

import numpy as np
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from propensa.learners.platt import platt_scale
from tests.learners.samples import (
    linear_assignment,
)


def test_platt_scaling_recovers_probabilities_but_never_reverses_a_decision():
    x, y, _ = linear_assignment(20_000)
    truth = -1 + x @ [1, -0.5, 0.2, 0]
    np.testing.assert_allclose(platt_scale(7 * truth + 3, y), expit(truth), atol=0.02)
    assert roc_auc_score(y, platt_scale(-y, y)) == 0
    assert np.ptp(platt_scale(-y, y)) < 0.02
