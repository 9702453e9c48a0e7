"""Bagged trees: a forest in which each split may use any column."""

from propensa.learners.propensity.forest import calibrated_forest, tree_count
from propensa.learners.propensity.training import Prediction, Training


def predict(data: Training) -> Prediction:
    return Prediction(calibrated_forest(data, "bagging", tree_count(data, 200, 100, 50), data.x.shape[1]))
