"""A support vector machine with a Gaussian kernel and the squared hinge loss.

The decision function is a sum over a few hundred landmark rows (Nyström's method), so time is linear in
the rows, and it is solved in the primal by Newton's method (Chapelle, 2007).
"""

import numpy as np
from sklearn.utils import gen_batches

from propensa.arrays import Floats
from propensa.kernels.network import Singles
from propensa.learners.platt import best_platt_scaled
from propensa.learners.screening import screener
from propensa.learners.training import Prediction, Training

MAX_ROWS = 20_000  # bounds the time
BLOCK_ROWS = 4096  # whose kernel values are held in memory
# Heuristics, checked by benchmarks/score_accuracy.py.
GAMMA = 0.25  # the screened columns' variances sum to 1
PENALTIES = (4.0, 0.5, 0.06)
NEWTON_STEPS = 4


def predict(data: Training) -> Prediction:
    def decisions(fold: int) -> Floats:
        screened, rows, queries = screener(data, fold), data.train_rows(fold, MAX_ROWS), data.test_rows(fold)
        points = screened(rows)
        landmarks = points[: landmark_count(len(rows))]
        weights = solve_path(kernel_features(points, landmarks), 2 * data.y[rows] - 1)
        blocks = gen_batches(len(queries), BLOCK_ROWS)
        return np.concatenate([kernel_features(screened(queries[block]), landmarks) @ weights for block in blocks])

    return Prediction(best_platt_scaled(data.cross_predict(decisions), data.y))


def landmark_count(rows: int) -> int:
    return min(250, 60 + rows // 25)


def kernel_features(points: Singles, landmarks: Singles) -> Floats:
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
