"""A random forest: each split chooses among a few random columns."""

import math

from propensa.scores.forest import calibrated_forest
from propensa.scores.training import Prediction, Training


def predict(data: Training, trees: int | None = None) -> Prediction:
    terms = data.x.shape[1]
    candidates = min(terms, max(math.ceil(math.sqrt(terms)), terms // 6))
    # On many rows each tree draws only some, so a row is out of nearly every bag and fewer trees do.
    trees = trees or (500 if len(data.y) < 2000 else 250 if len(data.y) < 200_000 else 100)
    return Prediction(calibrated_forest(data, "random_forest", trees, candidates))
