"""Bagged trees: a forest in which each split may use any column."""

from propensa.learners.forest import forest_probabilities, tree_count
from propensa.learners.training import Prediction, Training


def predict(data: Training) -> Prediction:
    return Prediction(forest_probabilities(data, "bagging", tree_count(data, 200, 100, 50), data.x.shape[1]))
