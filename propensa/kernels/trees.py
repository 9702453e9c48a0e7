"""Regression trees on binned covariates, grown as a forest or by boosting.

No tree is stored: the rows to be predicted go down each split beside the training rows.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from propensa.arrays import Bools, Floats, Ints

Codes = NDArray[np.uint8]
Rows = NDArray[np.uint32]
State = NDArray[np.uint64]

MAX_DEPTH = 40  # the size of the stack of nodes
# A row's gradient and weight share one integer, in fixed point, so a histogram takes one addition a row.
WEIGHT_BITS = 32
WEIGHT_MASK = 2**WEIGHT_BITS - 1
# The sum over all rows then fits in each half, with a bit to spare for the sign.
FULL_SCALE = 2.0**30


class TreeSettings(NamedTuple):
    """How to grow each tree. A row's weight (its Hessian) is 1 in a forest and p(1 - p) in boosting."""

    max_samples: int  # training rows, drawn with replacement
    max_features: int  # columns tried at each split
    max_depth: int
    min_leaf: float  # the least weight in a leaf
    penalty: float  # L2: weight added to every leaf, which shrinks its value toward 0
    increasing: bool = False  # a monotonic constraint: a split's upper side has the larger value


@njit(cache=True, nogil=True)
def add_forest(
    codes: Codes,
    bins: Ints,
    residual: Floats,
    training: Rows,
    wanted: Bools,
    settings: TreeSettings,
    trees: int,
    state: State,
    total: Floats,
    votes: Rows,
    gains: Floats,
) -> None:
    """Add to `total`, and count in `votes`, each tree's prediction for the `wanted` rows it did not draw."""
    size = len(residual)
    counts, rows, others = np.empty(size, np.uint32), np.empty(size + 1, np.uint32), np.empty(size + 1, np.uint32)
    packed = np.empty(settings.max_samples, np.int64)
    scale = FULL_SCALE / settings.max_samples
    for _ in range(trees):
        drawn = _bootstrap(training, settings.max_samples, state, counts, rows)
        for i in range(drawn):
            weight = counts[rows[i]] * scale
            packed[i] = (int(weight * residual[rows[i]]) << WEIGHT_BITS) + int(weight)
        left_out = 0
        for row in range(size):
            vote = wanted[row] & (counts[row] == 0)
            others[left_out] = row
            left_out += vote
            votes[row] += vote
        _grow(codes, bins, rows[:drawn], packed, others[:left_out], settings, 1.0, state, total, gains)


@njit(cache=True, nogil=True)
def add_boosting(
    codes: Codes,
    bins: Ints,
    y: Floats,
    training: Rows,
    settings: TreeSettings,
    trees: int,
    rate: float,
    state: State,
    log_odds: Floats,
    gains: Floats,
) -> None:
    """Add to every row's `log_odds` some trees, each a damped Newton step on the log loss."""
    size = len(y)
    counts, rows, others = np.empty(size, np.uint32), np.empty(size + 1, np.uint32), np.empty(size, np.uint32)
    packed = np.empty(settings.max_samples, np.int64)
    scale = FULL_SCALE / settings.max_samples
    for _ in range(trees):
        drawn = _bootstrap(training, settings.max_samples, state, counts, rows)
        for i in range(drawn):
            row = rows[i]
            weight, p = counts[row] * scale, 1 / (1 + np.exp(-log_odds[row]))
            packed[i] = (int(weight * (y[row] - p)) << WEIGHT_BITS) + int(weight * p * (1 - p))
        for row in range(size):
            others[row] = row
        _grow(codes, bins, rows[:drawn], packed, others, settings, rate, state, log_odds, gains)


@njit(cache=True, nogil=True)
def _random_below(state: State, limit: int) -> int:
    """A random whole number under `limit`, from the high bits of Knuth's congruential generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64((state[0] >> np.uint64(32)) * np.uint64(limit) >> np.uint64(32))  # type: ignore[return-value]


@njit(cache=True, nogil=True)
def _bootstrap(training: Rows, draws: int, state: State, counts: Rows, rows: Rows) -> int:
    """How often each row was drawn, and the list of those that were."""
    for row in range(len(counts)):
        counts[row] = 0
    for _ in range(draws):
        counts[training[_random_below(state, len(training))]] += 1
    drawn = 0
    for row in range(len(counts)):
        rows[drawn] = row
        drawn += counts[row] > 0
    return drawn


@njit(cache=True, nogil=True, error_model="numpy")
def _grow(
    codes: Codes,
    bins: Ints,
    rows: Rows,
    packed: Ints,
    others: Rows,
    settings: TreeSettings,
    rate: float,
    state: State,
    total: Floats,
    gains: Floats,
) -> None:
    """Grow one tree on `rows`, depth first, and add `rate` times its prediction to `total[others]`."""
    scale = FULL_SCALE / settings.max_samples
    leaf, penalty = settings.min_leaf * scale, settings.penalty * scale
    columns, histograms = np.arange(len(bins)), np.empty(4 * 256, np.int64)
    spare_rows, spare_packed = np.empty(max(len(rows), len(others)), np.uint32), np.empty(len(rows), np.int64)
    sums = int(packed[: len(rows)].sum())

    # A node is a stretch of `rows`, a stretch of `others`, its depth and its packed sums.
    start, stop, other_start, other_stop, depth = 0, len(rows), 0, len(others), 0
    waiting, pending = np.empty((MAX_DEPTH, 4), np.int64), 0
    while True:
        node_rows, node_packed, node_others = rows[start:stop], packed[start:stop], others[other_start:other_stop]
        column, cut, lower, gain = -1, 0, 0, 0.0
        if depth < settings.max_depth and (sums & WEIGHT_MASK) >= 2 * leaf and len(node_others):
            for j in range(settings.max_features):
                swap = j + _random_below(state, len(columns) - j)
                columns[j], columns[swap] = columns[swap], columns[j]
            tried = columns[: settings.max_features]
            column, cut, lower, gain = _best_split(
                codes, bins, tried, node_rows, node_packed, sums, leaf, penalty, settings.increasing, histograms
            )
        if column >= 0:
            gains[column] += gain / scale
            depth += 1
            waiting[pending, 0], waiting[pending, 1] = stop, other_stop
            waiting[pending, 2], waiting[pending, 3] = depth, sums - lower
            pending += 1
            sums = lower
            if depth < settings.max_depth:
                stop = start + _partition(codes[column], cut, node_rows, node_packed, spare_rows, spare_packed)
            other_stop = other_start + _partition(codes[column], cut, node_others, packed[:0], spare_rows, spare_packed)
            continue

        value = rate * (sums >> WEIGHT_BITS) / ((sums & WEIGHT_MASK) + penalty)
        for i in range(len(node_others)):
            total[node_others[i]] += value
        if pending == 0:
            return
        pending -= 1
        start, other_start = stop, other_stop
        stop, other_stop = waiting[pending, 0], waiting[pending, 1]
        depth, sums = waiting[pending, 2], waiting[pending, 3]


@njit(cache=True, nogil=True, error_model="numpy")
def _best_split(
    codes: Codes,
    bins: Ints,
    tried: Ints,
    rows: Rows,
    packed: Ints,
    sums: int,
    leaf: float,
    penalty: float,
    increasing: bool,
    histograms: Ints,
) -> tuple[int, int, int, float]:
    """The column (-1 for none), its last bin on the lower side, that side's sums, and the gain.

    The gain is the fall in squared error: for a 0/1 target in a forest, the fall in Gini impurity.
    """
    gradient, weight = float(sums >> WEIGHT_BITS), float(sums & WEIGHT_MASK)
    unsplit = gradient * gradient / (weight + penalty)
    best, best_column, best_cut, best_lower = unsplit * (1 + 1e-6), -1, 0, 0
    last = len(tried) - 1
    for first in range(0, len(tried), 4):  # four columns share each pass over the rows
        a, b = tried[first], tried[min(first + 1, last)]
        c, d = tried[min(first + 2, last)], tried[min(first + 3, last)]
        for i in range(4 * max(max(bins[a], bins[b]), max(bins[c], bins[d]))):
            histograms[i] = 0
        codes_a, codes_b, codes_c, codes_d = codes[a], codes[b], codes[c], codes[d]
        for i in range(len(rows)):
            row, value = rows[i], packed[i]
            histograms[4 * codes_a[row]] += value
            histograms[4 * codes_b[row] + 1] += value
            histograms[4 * codes_c[row] + 2] += value
            histograms[4 * codes_d[row] + 3] += value
        for slot in range(min(4, len(tried) - first)):
            column, lower = tried[first + slot], 0
            for cut in range(bins[column] - 1):
                lower += histograms[np.uint64(4 * cut + slot)]
                g, w = float(lower >> WEIGHT_BITS), float(lower & WEIGHT_MASK)
                below, above = w + penalty, weight - w + penalty
                fit = g * g * above + (gradient - g) * (gradient - g) * below
                if (fit > best * below * above) & (w >= leaf) & (weight - w >= leaf):
                    if increasing and g * above >= (gradient - g) * below:
                        continue
                    best, best_column, best_cut, best_lower = fit / (below * above), column, cut, lower
    return best_column, best_cut, best_lower, best - unsplit


@njit(cache=True, nogil=True)
def _partition(column: Codes, cut: int, rows: Rows, packed: Ints, spare_rows: Rows, spare_packed: Ints) -> int:
    """Move the rows at or below the cut to the front, in order, and `packed` (if any) with them."""
    lower, upper = np.uint64(0), np.uint64(0)
    for i in range(len(rows)):  # writing to both sides is faster than a branch that cannot be predicted
        row = rows[i]
        rows[lower] = spare_rows[upper] = row
        if len(packed):
            packed[lower] = spare_packed[upper] = packed[i]
        is_lower = np.uint64(column[row] <= cut)
        lower += is_lower
        upper += np.uint64(1) - is_lower
    for j in range(upper):
        rows[lower + np.uint64(j)] = spare_rows[j]
        if len(packed):
            packed[lower + np.uint64(j)] = spare_packed[j]
    return np.int64(lower)  # type: ignore[return-value]
