"""Naive Bayes: in each arm, independent covariates that are Gaussian, or Bernoulli if they have two values."""

import numpy as np
from sklearn.naive_bayes import BernoulliNB, GaussianNB

from propensa.arrays import Floats
from propensa.learners.platt import platt_scale
from propensa.learners.screening import MAX_Z
from propensa.learners.training import Prediction, Training

MAX_ROWS = 200_000  # bounds the memory


def predict(data: Training) -> Prediction:
    binary = data.binned.bins == 2

    def log_likelihood_ratio(fold: int) -> Floats:
        rows = data.train_rows(fold, MAX_ROWS)
        train, test = (np.clip(data.x[part], -MAX_Z, MAX_Z) for part in (rows, data.test_rows(fold)))
        ratio = np.zeros(len(test))
        # The columns are centred, so a binary one's values lie either side of BernoulliNB's threshold of 0.
        # A tiny arm may have no variance: it is smoothed by five rows' worth.
        gaussian = GaussianNB(priors=[0.5, 0.5], var_smoothing=5 / len(rows))
        numeric = ~binary & (np.ptp(train, axis=0) > 0)
        for model, columns in ((gaussian, numeric), (BernoulliNB(fit_prior=False), binary)):
            if columns.any():
                ratio += model.fit(train[:, columns], data.y[rows]).predict_joint_log_proba(test[:, columns]) @ [-1, 1]
        return ratio

    return Prediction(platt_scale(data.cross_predict(log_likelihood_ratio), data.y))
