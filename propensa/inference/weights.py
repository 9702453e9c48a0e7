"""Summaries under unequal weights."""

from collections.abc import Callable

import numpy as np

from propensa.arrays import Floats

# M-estimation: from influence values with the weights fixed, the further influence of having estimated the weights.
WeightModel = Callable[[Floats], Floats]


def effective_size(weights: Floats) -> float:
    """How many equally weighted rows these are worth, by Kish's formula."""
    return float(weights.sum() ** 2 / (weights @ weights))


def weighted_quantiles(values: Floats, levels: Floats, weights: Floats) -> Floats:
    """NumPy's linear quantiles, had the lightest row occurred once and the others in proportion."""
    if np.ptp(weights) == 0:
        return np.quantile(values, levels)
    order = np.argsort(values)
    counts = (weights[order] / weights.min()).round(9)
    ends = np.cumsum(counts)
    positions = np.column_stack([ends - counts, ends - 1]).ravel()
    return np.interp(levels * (ends[-1] - 1), positions, values[order].repeat(2))
