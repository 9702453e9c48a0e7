"""Gradient-boosted trees, stopped where the held-out loss is least."""

import numpy as np

from propensa.arrays import Floats
from propensa.kernels.trees import Growth, add_boosting
from propensa.learners.propensity.forest import tree_seed
from propensa.learners.propensity.platt import calibrate
from propensa.learners.propensity.training import Prediction, Training

MOST_DRAWS = 60_000
LARGE = 50_000
# A stage's trees, as (depth, count, rate). Shallow trees learn main effects with the least noise,
# which leaves only the interactions to the deep ones.
STAGE = ((1, 4, 0.1), (2, 4, 0.07), (4, 2, 0.05))
LARGE_STAGE = ((2, 4, 0.3), (5, 4, 0.12))


def predict(data: Training) -> Prediction:
    size, terms = data.x.shape
    codes, bins = data.binned.codes, data.binned.bins
    candidates = max(min(terms, 4), terms // 2)
    log_odds = [np.full(size, data.base_log_odds) for _ in data.folds]
    training = [data.outside(fold).astype(np.uint32) for fold in data.folds]
    states = [tree_seed(data, f"boosting {fold}") for fold in data.folds]

    def advance(fold: int) -> Floats:
        rows, gains = training[fold], np.zeros(terms)
        for depth, count, rate in STAGE if size < LARGE else LARGE_STAGE:
            growth = Growth(min(len(rows), MOST_DRAWS), candidates, depth, leaf=1.0, penalty=10.0)
            add_boosting(codes, bins, data.y, rows, growth, count, rate, states[fold], log_odds[fold], gains)
        return log_odds[fold][data.inside(fold)]

    return Prediction(calibrate(data.best_stage(advance, stages=50, patience=4), data.y))
