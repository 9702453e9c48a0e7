"""A random forest: each split chooses among a few random columns."""

import math

from propensa.learners.propensity.forest import calibrated_forest, tree_count
from propensa.learners.propensity.training import Prediction, Training


def predict(data: Training, trees: int | None = None) -> Prediction:
    terms = data.x.shape[1]
    candidates = min(terms, max(math.ceil(math.sqrt(terms)), terms // 6))
    trees = trees or tree_count(data, 500, 250, 100)
    return Prediction(calibrated_forest(data, "random_forest", trees, candidates))
