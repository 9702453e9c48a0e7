"""Platt scaling: from any held-out decision function to a probability."""

import numpy as np
from scipy.special import expit, logit
from sklearn.metrics import log_loss

from propensa.arrays import Floats
from propensa.kernels.logistic import coefficients_of, ridge_logistic

MAX_ROWS = 200_000  # plenty for two coefficients, given 1,000 of each arm
MIN_SLOPE = 0.02  # per SD: keeps the rows' order, and moves a probability by 0.005 at most


def platt_scale(decision: Floats, y: Floats) -> Floats:
    """Regress `y` on `decision` by logistic regression. Unlike scikit-learn's calibration, the slope stays positive.

    Where nothing predicts treatment, a held-out decision falls with the row's own label, since that label is
    missing from its training rows. A negative slope would turn that into a leak.
    """
    if decision.std() < 1e-9:
        return np.full(len(y), y.mean())
    z = (decision - decision.mean()) / decision.std()
    rows = slice(MAX_ROWS if 1000 < y[:MAX_ROWS].sum() < MAX_ROWS - 1000 else None)
    intercept, slope = coefficients_of(ridge_logistic(0.5).fit(z[rows, None], y[rows]))  # the logistic learner's prior
    return expit(intercept + slope * z if slope >= MIN_SLOPE else logit(y.mean()) + MIN_SLOPE * z)


def best_platt_scaled(decisions: Floats, y: Floats) -> Floats:
    """Of a column of decisions for each setting of a learner, the one with the least log loss."""
    return min((platt_scale(decision, y) for decision in decisions.T), key=lambda p: log_loss(y, p))


def shrunk_logit(probabilities: Floats, base_rate: float) -> Floats:
    """Finite even for a unanimous vote."""
    return logit(0.98 * probabilities + 0.02 * base_rate)
