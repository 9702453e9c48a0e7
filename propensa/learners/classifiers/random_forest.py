"""A random forest: each split chooses among a few random columns."""

import math

from propensa.learners.forest import forest_probabilities, tree_count
from propensa.learners.training import Prediction, Training


def predict(data: Training, trees: int | None = None) -> Prediction:
    terms = data.x.shape[1]
    max_features = min(terms, max(math.ceil(math.sqrt(terms)), terms // 6))  # Breiman's rule, but more if wide
    trees = trees or tree_count(data, 500, 250, 100)
    return Prediction(forest_probabilities(data, "random_forest", trees, max_features))
