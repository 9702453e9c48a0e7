"""Logistic regression with a light ridge penalty."""

import numpy as np
from scipy.special import expit

from propensa.arrays import Floats
from propensa.kernels.logistic import fit_logistic, log_odds, ridge, with_intercept
from propensa.learners.propensity.training import Prediction, Training

FOLD_ROWS = 200_000


def predict(data: Training) -> Prediction:
    *folds, full = coefficients(data)
    held_out = data.by_fold(lambda fold: log_odds(data.x, folds[fold])[data.inside(fold)])
    return Prediction(expit(held_out), fitted=expit(log_odds(data.x, full)))


def coefficients(data: Training) -> Floats:
    """A row of them for the fit outside each fold, then one for the fit to all rows."""
    return data.once("logistic", lambda: _fit(data))


def _fit(data: Training) -> Floats:
    terms = data.x.shape[1]
    # A prior under which the log odds have an SD of about 1.4, however many terms share it.
    penalty = ridge(terms, terms / 2)
    design = with_intercept(data.x)
    full = fit_logistic(design, data.y, penalty=penalty).coefficients
    strength = full[1:] @ full[1:]
    if strength > 1:  # shrinking strong selection would leave its confounding in the weights
        penalty /= strength
        full = fit_logistic(design, data.y, penalty=penalty, start=full).coefficients
    del design  # it is as large as the table

    def outside(fold: int) -> Floats:
        rows = data.outside(fold, FOLD_ROWS)
        return fit_logistic(with_intercept(data.x, rows), data.y[rows], penalty=penalty, start=full).coefficients

    return np.array([*data.run.map(outside, data.folds), full])
