"""A network with one hidden layer, stopped where the held-out loss is least."""

from collections.abc import Callable

import numpy as np

from propensa.arrays import Floats
from propensa.kernels.logistic import log_odds
from propensa.kernels.network import BATCH, Network
from propensa.learners.classifiers import logistic
from propensa.learners.propensity.platt import calibrate
from propensa.learners.propensity.relevance import MOST_COLUMNS, relevant_view
from propensa.learners.propensity.training import Prediction, Training

TRAINING_ROWS = 400_000
UNITS = 32
INPUT_SCALE = 2  # reaches the bend of tanh


def predict(data: Training) -> Prediction:
    size, terms = data.x.shape
    # The view of a wide table leaves out many small effects, such as a large category's. A linear fit holds them.
    linear = logistic.coefficients(data) if terms > MOST_COLUMNS else None

    def start(fold: int) -> Callable[[], Floats]:
        view, rows, queries = relevant_view(data, fold), data.outside(fold, TRAINING_ROWS), data.inside(fold)
        base = np.full(size, data.base_log_odds) if linear is None else log_odds(data.x, linear[fold])
        x, query_x = INPUT_SCALE * view.rows(rows), INPUT_SCALE * view.rows(queries)
        y, offset, query_offset = data.y[rows].astype(np.float32), base[rows].astype(np.float32), base[queries]
        rng = data.run.rng(f"neural_network {fold}")
        network = Network(len(view.columns), [UNITS], "tanh", "logistic", rng, decay=2 / len(rows))

        def advance() -> Floats:
            network.train(x, y, np.arange(len(y)), offset, most_steps=TRAINING_ROWS // BATCH)
            return query_offset + network.predict(query_x)

        return advance

    advances = data.run.map(start, data.folds)
    return Prediction(calibrate(data.best_stage(lambda fold: advances[fold](), stages=40, patience=5), data.y))
