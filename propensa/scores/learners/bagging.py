"""Bagged trees: a forest in which each split may use any column."""

from propensa.scores.forest import calibrated_forest
from propensa.scores.training import Prediction, Training


def predict(data: Training) -> Prediction:
    trees = 200 if len(data.y) < 2000 else 100 if len(data.y) < 200_000 else 50
    return Prediction(calibrated_forest(data, "bagging", trees, data.x.shape[1]))
