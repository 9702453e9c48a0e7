"""Nearest neighbours on the score, in time linear in the matches once the rows are sorted."""

import numpy as np
from numba import njit

from propensa.arrays import Floats, Ints
from propensa.kernels.matching.line import Line, Pairs


def without_replacement(line: Line, turns: Ints, ratio: int) -> Pairs:
    """Seekers take their nearest free row in turn; all get a first match before any gets a second."""
    seekers, pool = line.seekers, line.pool
    found = np.empty((2, min(len(seekers) * ratio, len(pool))), np.int64)
    # Pool row j is entry j + 1, so that each end has an entry that is never taken.
    below, above = np.arange(len(pool) + 2), np.arange(len(pool) + 2)
    count = _take_nearest(
        turns, ratio, seekers.score, seekers.first, seekers.end, _rows_below(line),
        pool.score, pool.positions, below, above, found,
    )  # fmt: skip
    return found[0, :count], found[1, :count]


def with_replacement(line: Line, ratio: int) -> Pairs:
    """Each seeker gets its nearest rows. Rows with equal scores serve in rotation, to share the load."""
    seekers, pool = line.seekers, line.pool
    opens_tie = np.concatenate(([True], (np.diff(pool.score) != 0) | (np.diff(pool.stratum) != 0)))
    tie_starts = np.append(np.flatnonzero(opens_tie), len(pool))
    ties_below = np.concatenate(([0], np.cumsum(opens_tie)))[_rows_below(line)]
    wanted = np.minimum(seekers.end - seekers.first, ratio)
    matches = np.empty(wanted.sum(), np.int64)
    _share_nearest(
        wanted, seekers.score, seekers.first, seekers.end, ties_below,
        pool.score, pool.positions, tie_starts, tie_starts.copy(), matches,
    )  # fmt: skip
    return np.repeat(np.arange(len(seekers)), wanted), matches


def _rows_below(line: Line) -> Ints:
    """How many pool rows come before each seeker."""
    return np.flatnonzero(line.seeking) - np.arange(len(line.seekers))


@njit(cache=True, nogil=True)
def _nearer(low: int, high: int, score: float, first: int, end: int, pool_score: Floats, positions: Ints) -> int:
    """The nearer of a pool row below and one above, or -1 if the seeker may have neither."""
    if low < first:
        return high if high < end else -1
    if high >= end:
        return low
    down, up = score - pool_score[low], pool_score[high] - score
    return low if down < up or (down == up and positions[low] < positions[high]) else high


@njit(cache=True, nogil=True)
def _next_free(links: Ints, entry: int) -> int:
    """Follow the links past taken rows, halving the path for the next search."""
    while links[entry] != entry:
        links[entry] = links[links[entry]]
        entry = links[entry]
    return entry


@njit(cache=True, nogil=True)
def _take_nearest(
    turns: Ints, ratio: int, score: Floats, first: Ints, end: Ints, rows_below: Ints,
    pool_score: Floats, positions: Ints, below: Ints, above: Ints, found: Ints,
) -> int:  # fmt: skip
    count = 0
    for _ in range(ratio):
        before = count
        for i in turns:
            low = _next_free(below, rows_below[i]) - 1
            high = _next_free(above, rows_below[i] + 1) - 1
            j = _nearer(low, high, score[i], first[i], end[i], pool_score, positions)
            if j >= 0:
                below[j + 1] = j
                above[j + 1] = j + 2
                found[0, count] = i
                found[1, count] = j
                count += 1
        if count == before:
            break
    return count


@njit(cache=True, nogil=True)
def _share_nearest(
    wanted: Ints, score: Floats, first: Ints, end: Ints, ties_below: Ints,
    pool_score: Floats, positions: Ints, tie_starts: Ints, next_up: Ints, matches: Ints,
) -> None:  # fmt: skip
    count = 0
    for i in range(len(score)):
        stop = count + wanted[i]
        low, high = ties_below[i] - 1, ties_below[i]  # runs of tied rows, walking outwards
        while count < stop:
            row_below = tie_starts[low + 1] - 1
            j = _nearer(row_below, tie_starts[high], score[i], first[i], end[i], pool_score, positions)
            if j == row_below:
                tie = low
                low -= 1
            else:
                tie = high
                high += 1
            for _ in range(min(stop - count, tie_starts[tie + 1] - tie_starts[tie])):
                matches[count] = next_up[tie]
                count += 1
                next_up[tie] += 1
                if next_up[tie] == tie_starts[tie + 1]:
                    next_up[tie] = tie_starts[tie]
