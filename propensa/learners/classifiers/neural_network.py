"""A network with one hidden layer and early stopping."""

from collections.abc import Callable

import numpy as np

from propensa.arrays import Floats
from propensa.kernels.logistic import log_odds
from propensa.kernels.network import BATCH, Network
from propensa.learners.classifiers import logistic
from propensa.learners.platt import platt_scale
from propensa.learners.screening import MAX_COLUMNS, screener
from propensa.learners.training import Prediction, Training

MAX_ROWS = 400_000  # bounds the time
UNITS = 32  # a heuristic, checked by benchmarks/score_accuracy.py
INPUT_SCALE = 2  # reaches the bend of tanh


def predict(data: Training) -> Prediction:
    size, terms = data.x.shape
    # Screening a wide table leaves out many small effects, such as a large category's. A linear fit holds them.
    linear = logistic.coefficients(data) if terms > MAX_COLUMNS else None

    def start(fold: int) -> Callable[[], Floats]:
        screened, rows, queries = screener(data, fold), data.train_rows(fold, MAX_ROWS), data.test_rows(fold)
        base = np.full(size, data.base_log_odds) if linear is None else log_odds(data.x, linear[fold])
        x, query_x = INPUT_SCALE * screened(rows), INPUT_SCALE * screened(queries)
        y, offset, query_offset = data.y[rows].astype(np.float32), base[rows].astype(np.float32), base[queries]
        rng = data.run.rng(f"neural_network {fold}")
        network = Network(x.shape[1], [UNITS], "tanh", "logistic", rng, decay=2 / len(rows))

        def advance() -> Floats:
            network.train(x, y, np.arange(len(y)), offset, max_steps=MAX_ROWS // BATCH)
            return query_offset + network.predict(query_x)

        return advance

    advances = data.run.map(start, data.folds)
    return Prediction(platt_scale(data.early_stopping(lambda fold: advances[fold](), stages=40, patience=5), data.y))
