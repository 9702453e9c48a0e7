"""Covariates scaled by how much they say about treatment, for learners that noise columns would swamp."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from propensa.arrays import Floats, Ints
from propensa.kernels.trees import Growth, add_boosting
from propensa.learners.propensity.forest import tree_seed
from propensa.learners.propensity.training import Training

MOST_COLUMNS = 40
SCREENING_ROWS = 30_000
LARGEST_VALUE = 4.0  # in SDs: an outlier or a rare level would otherwise decide every distance


@dataclass(frozen=True)
class View:
    """The columns that one fold's training rows found relevant. Their squared scales sum to about 1."""

    x: Floats
    columns: Ints
    scales: Floats

    def rows(self, rows: Ints) -> NDArray[np.float32]:
        picked = np.empty((len(rows), len(self.columns)), dtype=np.float32)
        for j, column in enumerate(self.columns):
            picked[:, j] = self.x[:, column][rows]
        return np.clip(picked, -LARGEST_VALUE, LARGEST_VALUE) * self.scales.astype(np.float32)


def relevant_view(data: Training, fold: int) -> View:
    gains = data.once(f"relevance {fold}", lambda: _relevance(data, fold))
    columns = np.argsort(-gains, kind="stable")[:MOST_COLUMNS]
    return View(data.x, columns, np.sqrt(gains[columns] / gains[columns].sum()))


def _relevance(data: Training, fold: int) -> Floats:
    """Each column's gain in a short run of boosting outside the fold, plus a little for every column."""
    rows = data.outside(fold, SCREENING_ROWS)
    bins, gains = data.binned.bins, np.zeros(data.x.shape[1])
    growth = Growth(len(rows), len(bins), 3, 2.0, 5.0)
    add_boosting(
        data.binned.codes.take(rows, axis=1),
        bins,
        data.y[rows],
        np.arange(len(rows), dtype=np.uint32),
        growth,
        25,
        0.15,
        tree_seed(data, f"relevance {fold}"),
        np.full(len(rows), data.base_log_odds),
        gains,
    )
    return gains + 0.02 * gains.mean() + 1e-9
