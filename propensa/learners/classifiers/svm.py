"""A support vector machine with a Gaussian kernel and the squared hinge loss.

The decision function is a sum over a few hundred landmark rows (Nyström's method), so time is linear in
the rows, and it is solved in the primal by Newton's method (Chapelle, 2007).
"""

import numpy as np

from propensa.arrays import Floats
from propensa.kernels.neighbors import Singles
from propensa.learners.metrics import log_loss
from propensa.learners.propensity.platt import calibrate
from propensa.learners.propensity.relevance import relevant_view
from propensa.learners.propensity.training import Prediction, Training

TRAINING_ROWS = 20_000
BLOCK_ROWS = 4096
GAMMA = 0.25
PENALTIES = (4.0, 0.5, 0.06)
NEWTON_STEPS = 4


def predict(data: Training) -> Prediction:
    def decisions(fold: int) -> Floats:
        view, rows, queries = relevant_view(data, fold), data.outside(fold, TRAINING_ROWS), data.inside(fold)
        points = view.rows(rows)
        landmarks = points[: min(250, 60 + len(rows) // 25)]
        weights = solve_path(_features(points, landmarks), 2 * data.y[rows] - 1)
        return np.concatenate(
            [
                _features(view.rows(queries[first : first + BLOCK_ROWS]), landmarks) @ weights
                for first in range(0, len(queries), BLOCK_ROWS)
            ]
        )

    choices = [calibrate(decision, data.y) for decision in data.by_fold(decisions).T]
    return Prediction(min(choices, key=lambda choice: log_loss(data.y, choice)))


def _features(points: Singles, landmarks: Singles) -> Floats:
    """An intercept, then the kernel with each landmark."""
    exponent = points @ (2 * GAMMA * landmarks.T)
    exponent -= GAMMA * np.sum(points**2, axis=1)[:, None]
    exponent -= GAMMA * np.sum(landmarks**2, axis=1)
    features = np.ones((len(points), len(landmarks) + 1))
    features[:, 1:] = np.exp(exponent, out=exponent)
    return features


def solve_path(features: Floats, sign: Floats) -> Floats:
    """A column of weights for each penalty. The first rows of `features` are the landmarks' own."""
    size = features.shape[1]
    norm = 1e-4 * np.eye(size)  # two landmarks may be the same point
    norm[1:, 1:] += features[: size - 1, 1:]
    # Each step is a ridge regression on the rows inside the margin; few rows enter or leave it.
    inside = np.ones(len(sign), dtype=bool)
    gram = features.T @ features
    path = []
    for penalty in PENALTIES:
        for _ in range(NEWTON_STEPS):
            weights = np.linalg.solve(gram + penalty * norm, (sign * inside) @ features)
            now_inside = sign * (features @ weights) < 1
            entered, left = features[now_inside & ~inside], features[inside & ~now_inside]
            gram += entered.T @ entered - left.T @ left
            inside = now_inside
            if len(entered) + len(left) <= len(sign) // 100:
                break
        path.append(weights)
    return np.column_stack(path)
