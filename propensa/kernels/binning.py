"""Covariates as one-byte bin numbers, which is all that a tree needs of them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from propensa.arrays import Floats, Ints

QUANTILE_ROWS = 100_000  # bounds the sort; hundreds of rows still fall in each bin


@dataclass(frozen=True)
class Binned:
    codes: NDArray[np.uint8]  # columns x rows, each column contiguous
    bins: Ints  # how many each column has: its codes run from 0 to bins - 1


def bin_columns(x: Floats, max_bins: int = 256) -> Binned:
    """Cut each column of `x` (rows x columns) into at most `max_bins` bins of about equal counts."""
    codes, bins = np.empty(x.T.shape, dtype=np.uint8), np.empty(x.shape[1], dtype=np.int64)
    for j, column in enumerate(x.T):
        cuts = _cuts(column, max_bins)
        codes[j], bins[j] = column > cuts[0] if len(cuts) == 1 else np.searchsorted(cuts, column), len(cuts) + 1
    return Binned(codes, bins)


def _cuts(column: Floats, max_bins: int) -> Floats:
    """Midway between neighbouring values: all of them if there are few, else those at the quantiles."""
    ordered = np.sort(column[:: max(1, len(column) // QUANTILE_ROWS)])
    if len(ordered) < len(column):  # a rare dummy's ones may all have been skipped
        ordered[0], ordered[-1] = column.min(), column.max()
    steps = np.flatnonzero(ordered[1:] > ordered[:-1])
    if len(steps) >= max_bins:
        wanted = np.arange(1, max_bins) * len(ordered) / max_bins - 1
        steps = steps[np.unique(np.minimum(np.searchsorted(steps, wanted), len(steps) - 1))]
    return (ordered[steps] + ordered[steps + 1]) / 2
