"""The treated share among a row's nearest neighbours."""

import numpy as np
from scipy.special import logit
from sklearn.utils import gen_batches

from propensa.arrays import Floats
from propensa.kernels.neighbors import nearest_rows
from propensa.learners.platt import best_platt_scaled
from propensa.learners.screening import screener
from propensa.learners.training import Prediction, Training

MAX_ROWS = 6000  # to choose neighbours from, which keeps the time linear
BLOCK_ROWS = 20_000  # whose neighbours are held in memory


def predict(data: Training) -> Prediction:
    k = int(np.sqrt(min(len(data.y), MAX_ROWS)) + 10)  # the square-root rule, raised for small samples
    # Triangular kernels over the neighbours' ranks: a wide one and a narrow one.
    kernels = np.maximum(0, 1 - np.arange(k)[:, None] / np.array([k, k / 3]))

    def shares(fold: int) -> Floats:
        screened, train, test = screener(data, fold), data.train_rows(fold, MAX_ROWS), data.test_rows(fold)
        reference, labels, kernel = screened(train), data.y[train], kernels[: len(train)]
        counts = [
            labels[nearest_rows(reference, screened(test[block]), k)] @ kernel
            for block in gen_batches(len(test), BLOCK_ROWS)
        ]
        return (np.concatenate(counts) + data.treated_share) / (kernel.sum(axis=0) + 1)

    return Prediction(best_platt_scaled(logit(data.cross_predict(shares)), data.y))
