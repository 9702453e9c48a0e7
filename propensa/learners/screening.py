"""Covariates screened and scaled by their importance for the treatment, for learners that noise would swamp."""

from collections.abc import Callable

import numpy as np

from propensa.arrays import Floats, Ints
from propensa.kernels.network import Singles
from propensa.kernels.trees import TreeSettings, add_boosting
from propensa.learners.forest import tree_seed
from propensa.learners.training import Training

MAX_COLUMNS = 40  # these two bound the time
MAX_ROWS = 30_000
MAX_Z = 4.0  # winsorise at this many SDs: an outlier or a rare level would otherwise decide every distance


def screener(data: Training, fold: int) -> Callable[[Ints], Singles]:
    """Gives any rows in the columns that the fold's training rows found important. Their variances sum to about 1."""
    gains = data.cached(f"importance {fold}", lambda: _importance(data, fold))
    columns = np.argsort(-gains, kind="stable")[:MAX_COLUMNS]
    scales = np.sqrt(gains[columns] / gains[columns].sum()).astype(np.float32)
    return lambda rows: np.clip(data.x[np.ix_(rows, columns)].astype(np.float32, order="C"), -MAX_Z, MAX_Z) * scales


def _importance(data: Training, fold: int) -> Floats:
    """Each column's split gain in a short run of boosting, plus a little for every column."""
    rows = data.train_rows(fold, MAX_ROWS)
    codes, bins, gains = data.binned.codes.take(rows, axis=1), data.binned.bins, np.zeros(data.x.shape[1])
    every, log_odds = np.arange(len(rows), dtype=np.uint32), np.full(len(rows), data.base_log_odds)
    # A heuristic, checked by benchmarks/score_accuracy.py: 25 trees at a rate of 0.15, deep enough for products.
    settings = TreeSettings(len(rows), len(bins), max_depth=3, min_leaf=2.0, penalty=5.0)
    state = tree_seed(data, f"relevance {fold}")
    add_boosting(codes, bins, data.y[rows], every, settings, 25, 0.15, state, log_odds, gains)
    return gains + 0.02 * gains.mean() + 1e-9
