"""A network with one hidden layer, stopped where the held-out loss is least."""

import numpy as np

from propensa.arrays import Floats
from propensa.scores.calibration import calibrate
from propensa.scores.network import Network, Singles
from propensa.scores.relevance import relevant_view
from propensa.scores.training import Prediction, Training

TRAINING_ROWS = 100_000
UNITS = 32
INPUT_SCALE = 2  # reaches the bend of tanh


def predict(data: Training) -> Prediction:
    def prepare(fold: int) -> tuple[Network, Singles, Singles, Singles]:
        view, rows = relevant_view(data, fold), data.outside(fold, TRAINING_ROWS)
        rng = data.run.rng(f"neural_network {fold}")
        network = Network(
            len(view.columns), [UNITS], "tanh", "logistic", rng, 2 / len(rows), data.base_log_odds
        )
        return (
            network,
            INPUT_SCALE * view.rows(rows),
            data.y[rows].astype(np.float32),
            INPUT_SCALE * view.rows(data.inside(fold)),
        )

    prepared = data.run.map(prepare, data.folds)

    def advance(fold: int) -> Floats:
        network, x, y, queries = prepared[fold]
        network.train(x, y, np.arange(len(y)))
        return network.predict(queries)

    return Prediction(calibrate(data.best_stage(advance, stages=40, patience=5), data.y))
