"""Covariates as one-byte bin numbers, which is all that a tree needs of them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from propensa.arrays import Floats, Ints

QUANTILE_ROWS = 100_000


@dataclass(frozen=True)
class Binned:
    codes: NDArray[np.uint8]  # columns x rows, each column contiguous
    bins: Ints  # how many each column has: its codes run from 0 to bins - 1
    cuts: tuple[Floats, ...]  # a value's code is the number of its column's cuts below it

    def apply(self, x: Floats) -> NDArray[np.uint8]:
        """The codes of other rows."""
        return _encode(x, self.cuts)


def bin_columns(x: Floats, most: int = 256) -> Binned:
    """Cut each column of `x` (rows x columns) into at most `most` bins of about equal counts."""
    cuts = tuple(_cuts(column, most) for column in x.T)
    return Binned(_encode(x, cuts), np.array([len(cut) + 1 for cut in cuts], dtype=np.int64), cuts)


def _cuts(column: Floats, most: int) -> Floats:
    """Midway between neighbouring values: all of them if there are few, else those at the quantiles."""
    ordered = np.sort(column[:: max(1, len(column) // QUANTILE_ROWS)])
    if len(ordered) < len(column):  # a rare dummy's ones may all have been skipped
        ordered[0], ordered[-1] = column.min(), column.max()
    steps = np.flatnonzero(ordered[1:] > ordered[:-1])
    if len(steps) >= most:
        wanted = np.arange(1, most) * len(ordered) / most - 1
        steps = steps[np.unique(np.minimum(np.searchsorted(steps, wanted), len(steps) - 1))]
    return (ordered[steps] + ordered[steps + 1]) / 2


def _encode(x: Floats, cuts: tuple[Floats, ...]) -> NDArray[np.uint8]:
    codes = np.empty((x.shape[1], len(x)), dtype=np.uint8)
    for j, cut in enumerate(cuts):
        codes[j] = x[:, j] > cut[0] if len(cut) == 1 else np.searchsorted(cut, x[:, j])
    return codes
