"""Naive Bayes: in each arm, independent covariates that are Gaussian, or Bernoulli if they have two values."""

import numpy as np

from propensa.arrays import Floats
from propensa.learners.propensity.platt import calibrate
from propensa.learners.propensity.relevance import LARGEST_VALUE
from propensa.learners.propensity.training import Prediction, Training

PRIOR_ROWS = 5  # each arm's moments are pulled toward those of all rows by this many


def predict(data: Training) -> Prediction:
    folds = len(data.folds)
    cell = 2 * data.fold + data.y.astype(np.int64)

    def outside_sums(values: Floats) -> Floats:
        """Folds x arms: sums over the other folds."""
        sums = np.bincount(cell, values, 2 * folds).reshape(folds, 2)
        return sums.sum(axis=0) - sums

    rows = outside_sums(np.ones(len(cell))) + PRIOR_ROWS

    def means(values: Floats) -> Floats:
        return (outside_sums(values) + PRIOR_ROWS * values.mean()) / rows

    def contrast(by_arm: Floats) -> Floats:
        return (by_arm[:, 1] - by_arm[:, 0])[data.fold]

    evidence = np.zeros(len(cell))
    for column, codes, bins in zip(data.x.T, data.binned.codes, data.binned.bins, strict=True):
        if bins == 2:
            p = means(codes.astype(np.float64))
            evidence += np.where(codes, contrast(np.log(p)), contrast(np.log1p(-p)))
        elif bins > 2:
            values = np.clip(column, -LARGEST_VALUE, LARGEST_VALUE)
            mean = means(values)
            precision = 1 / (means(values**2) - mean**2 + 1e-9)
            evidence += contrast(np.log(precision) - precision * mean**2) / 2
            evidence += values * (contrast(precision * mean) - values * contrast(precision / 2))
    return Prediction(calibrate(evidence, data.y))
