"""Summaries of one variable."""

import numpy as np

from propensa.arrays import Bools, Floats
from propensa.result import Distribution, Histogram

BINS = 20


def distribution(values: Floats) -> Distribution:
    if not len(values):
        return Distribution()
    # Sorting first makes the repeated selection of the quantiles quick.
    minimum, lower, median, upper, maximum = np.quantile(np.sort(values), np.linspace(0, 1, 5), overwrite_input=True)
    return Distribution(
        mean=values.mean(),
        sd=values.std(ddof=1) if len(values) > 1 else None,
        minimum=minimum,
        lower_quartile=lower,
        median=median,
        upper_quartile=upper,
        maximum=maximum,
    )


def histogram(
    values: Floats, treated: Bools, weights: Floats | None = None, limits: tuple[float, float] | None = None
) -> Histogram:
    """With weights, each arm is scaled to the number of its rows that have any."""
    low, high = limits or (float(values.min()), float(values.max()))
    if high - low <= 1e-9 * max(abs(low), abs(high)):
        low, high = low - max(abs(low), 1) / 2, high + max(abs(high), 1) / 2
    bins = np.clip(((values - low) * (BINS / (high - low))).astype(np.int64), 0, BINS - 1)
    counts = np.bincount(bins + BINS * treated, weights, 2 * BINS).reshape(2, BINS).astype(float)
    if weights is not None:
        counts *= (np.bincount(treated[weights > 0], minlength=2) / counts.sum(axis=1))[:, None]
    return Histogram(
        edges=np.linspace(low, high, BINS + 1).tolist(),
        treated=counts[1].tolist(),
        control=counts[0].tolist(),
    )
