"""How well probabilities predict a binary label."""

import numpy as np

from propensa.arrays import Bools, Floats


def row_losses(y: Floats | Bools, p: Floats) -> Floats:
    """Each row's negative log likelihood; finite even for a wrong 0 or 1."""
    return -np.log(np.maximum(np.where(y > 0, p, 1 - p), 1e-15))


def log_loss(y: Floats | Bools, p: Floats) -> float:
    return float(row_losses(y, p).mean())


def auc(y: Floats | Bools, p: Floats) -> float:
    """The chance that a positive row outscores a negative one, ties counting half; NaN with one class."""
    positive, negative = np.sort(p[y > 0]), np.sort(p[~(y > 0)])
    if not len(positive) or not len(negative):
        return float("nan")
    below = np.searchsorted(negative, positive, "left") + np.searchsorted(negative, positive, "right")
    return float(below.sum() / (2 * len(positive) * len(negative)))
