"""Logistic regression with a light ridge penalty."""

from copy import deepcopy

import numpy as np
from scipy.special import expit

from propensa.arrays import Floats
from propensa.kernels.logistic import coefficients_of, log_odds, ridge_logistic
from propensa.learners.training import Prediction, Training

MAX_ROWS = 200_000  # in a fold's fit; bounds the time


def predict(data: Training) -> Prediction:
    *folds, full = coefficients(data)
    held_out = data.cross_predict(lambda fold: log_odds(data.x, folds[fold])[data.test_rows(fold)])
    return Prediction(expit(held_out), fitted=expit(log_odds(data.x, full)))


def coefficients(data: Training) -> Floats:
    """A row of them for each fold's fit, then one for the fit to all rows."""
    return data.cached("logistic", lambda: _fit(data))


def _fit(data: Training) -> Floats:
    # A prior under which the log odds have an SD of about 1.4, however many terms share it.
    full = ridge_logistic(data.x.shape[1] / 2).set_params(warm_start=True).fit(data.x, data.y)
    if (strength := np.sum(full.coef_**2)) > 1:  # shrinking strong selection would leave its confounding in the weights
        full.set_params(C=full.C * strength).fit(data.x, data.y)

    def refit(fold: int) -> Floats:
        rows = data.train_rows(fold, MAX_ROWS)
        return coefficients_of(deepcopy(full).fit(data.x[rows], data.y[rows]))

    return np.array([*data.run.map(refit, data.folds), coefficients_of(full)])
