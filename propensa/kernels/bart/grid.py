"""Covariates as the trees see them: a byte a value."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from propensa.arrays import Ints
from propensa.kernels.bart.lanes import padded
from propensa.kernels.binning import bin_columns


@dataclass(frozen=True)
class Grid:
    bins: NDArray[np.uint8]  # variables x padded rows
    cuts: Ints  # one fewer than each variable's bins
    rows: int


def make_grid(columns: Sequence[NDArray[Any]]) -> Grid:
    rows = len(columns[0])
    bins = padded(rows, np.uint8, len(columns))
    for variable, values in enumerate(columns):
        bins[variable, :rows] = bin_columns(values.astype(np.float64)[:, None]).codes[0]
    return Grid(bins, bins.max(axis=1).astype(np.int64), rows)
