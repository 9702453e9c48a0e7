"""Logistic regression with a light ridge penalty."""

import numpy as np
from scipy.special import expit

from propensa.arrays import Floats
from propensa.scores.logistic import fit_logistic, log_odds, ridge, with_intercept
from propensa.scores.training import Prediction, Training

FOLD_ROWS = 200_000


def predict(data: Training) -> Prediction:
    terms = data.x.shape[1]
    # A prior under which the log odds have an SD of about 1.4, however many terms share it.
    penalty = ridge(terms, terms / 2)
    design = with_intercept(data.x)
    full = fit_logistic(design, data.y, penalty=penalty).coefficients
    strength = full[1:] @ full[1:]
    if strength > 1:  # shrinking strong selection would leave its confounding in the weights
        penalty /= strength
        full = fit_logistic(design, data.y, penalty=penalty, start=full).coefficients

    def held_out(fold: int) -> Floats:
        rows = data.outside(fold, FOLD_ROWS)
        model = fit_logistic(design.T.take(rows, axis=1).T, data.y[rows], penalty=penalty, start=full)
        return log_odds(data.x, model.coefficients)[data.inside(fold)]

    return Prediction(expit(data.by_fold(held_out)), fitted=expit(log_odds(data.x, full)))
