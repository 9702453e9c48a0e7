"""The treated share among a row's nearest neighbours."""

import numpy as np
from scipy.special import logit

from propensa.arrays import Floats
from propensa.kernels.neighbors import nearest_rows
from propensa.learners.metrics import log_loss
from propensa.learners.propensity.platt import calibrate
from propensa.learners.propensity.relevance import relevant_view
from propensa.learners.propensity.training import Prediction, Training

REFERENCE_ROWS = 6000
BLOCK_ROWS = 20_000


def predict(data: Training) -> Prediction:
    k = int(np.sqrt(min(len(data.y), REFERENCE_ROWS)) + 10)
    # A wide and a narrow neighbourhood, in each of which nearer rows count for more.
    kernels = np.maximum(0, 1 - np.arange(k)[:, None] / np.array([k, k / 3]))

    def shares(fold: int) -> Floats:
        view, rows, queries = relevant_view(data, fold), data.outside(fold, REFERENCE_ROWS), data.inside(fold)
        reference, labels, kernel = view.rows(rows), data.y[rows], kernels[: len(rows)]
        counts = [
            labels[nearest_rows(reference, view.rows(queries[first : first + BLOCK_ROWS]), k)] @ kernel
            for first in range(0, len(queries), BLOCK_ROWS)
        ]
        return (np.concatenate(counts) + data.share) / (kernel.sum(axis=0) + 1)

    choices = [calibrate(logit(share), data.y) for share in data.by_fold(shares).T]
    return Prediction(min(choices, key=lambda choice: log_loss(data.y, choice)))
