"""Platt scaling: from any held-out index of treatment to a probability."""

import numpy as np
from scipy.special import expit

from propensa.arrays import Floats
from propensa.kernels.logistic import fit_logistic, log_odds, ridge, with_intercept

CALIBRATION_ROWS = 200_000
LEAST_SLOPE = 0.02


def calibrate(index: Floats, y: Floats) -> Floats:
    """Regress `y` on `index` by logistic regression, with a slope kept positive.

    Where nothing predicts treatment, a held-out index falls with the row's own label, since that label is
    missing from its training rows. A negative slope would turn that into a leak.
    """
    spread = index.std()
    if spread < 1e-9:
        return np.full(len(y), y.mean())
    unit = ((index - index.mean()) / spread)[:, None]
    some = slice(CALIBRATION_ROWS if 1000 < y[:CALIBRATION_ROWS].sum() < CALIBRATION_ROWS - 1000 else None)
    coefficients = fit_logistic(with_intercept(unit[some]), y[some], penalty=ridge(1, 0.5)).coefficients
    if coefficients[1] < LEAST_SLOPE:
        coefficients = np.array([np.log(y.mean() / (1 - y.mean())), LEAST_SLOPE])
    return expit(log_odds(unit, coefficients))
