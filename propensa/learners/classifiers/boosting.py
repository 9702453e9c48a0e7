"""Gradient-boosted trees, with early stopping."""

import numpy as np

from propensa.arrays import Floats
from propensa.kernels.trees import TreeSettings, add_boosting
from propensa.learners.forest import tree_seed
from propensa.learners.platt import platt_scale
from propensa.learners.training import Prediction, Training

# These are heuristics, checked by benchmarks/score_accuracy.py.
MAX_SAMPLES = 60_000
LARGE = 50_000  # rows, from which fewer and stronger trees save time
# A stage's trees, as (depth, count, rate). Shallow trees learn main effects with the least noise,
# which leaves only the interactions to the deep ones.
STAGE = ((1, 4, 0.1), (2, 4, 0.07), (4, 2, 0.05))
LARGE_STAGE = ((2, 4, 0.3), (5, 4, 0.12))


def predict(data: Training) -> Prediction:
    size, terms = data.x.shape
    codes, bins = data.binned.codes, data.binned.bins
    max_features = max(min(terms, 4), terms // 2)
    log_odds = [np.full(size, data.base_log_odds) for _ in data.folds]
    training = [data.train_rows(fold).astype(np.uint32) for fold in data.folds]
    states = [tree_seed(data, f"boosting {fold}") for fold in data.folds]

    def advance(fold: int) -> Floats:
        rows, gains = training[fold], np.zeros(terms)
        for depth, count, rate in STAGE if size < LARGE else LARGE_STAGE:
            settings = TreeSettings(min(len(rows), MAX_SAMPLES), max_features, depth, min_leaf=1.0, penalty=10.0)
            add_boosting(codes, bins, data.y, rows, settings, count, rate, states[fold], log_odds[fold], gains)
        return log_odds[fold][data.test_rows(fold)]

    return Prediction(platt_scale(data.early_stopping(advance, stages=50, patience=4), data.y))
