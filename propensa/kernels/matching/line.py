"""Both arms laid out along the score, one exact stratum after another."""

from dataclasses import dataclass, replace

import numpy as np
from numba import njit

from propensa.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Arm:
    """One arm, sorted by stratum, then score, then position."""

    positions: Ints  # in the sample
    score: Floats
    stratum: Ints
    # The rows of the other arm in the same stratum and within the caliper are first[i] to end[i] - 1.
    first: Ints
    end: Ints

    def __len__(self) -> int:
        return len(self.positions)


@dataclass(frozen=True)
class Line:
    seekers: Arm
    pool: Arm
    seeking: Bools  # both arms merged in the same order: whether each row is a seeker

    def with_pool(self, kept: Bools) -> "Line":
        """The same seekers, and only these rows of the pool."""
        before = np.concatenate(([0], np.cumsum(kept)))
        return Line(
            replace(self.seekers, first=before[self.seekers.first], end=before[self.seekers.end]),
            Arm(**{name: values[kept] for name, values in vars(self.pool).items()}),
            np.delete(self.seeking, np.flatnonzero(~self.seeking)[~kept]),
        )


Pairs = tuple[Ints, Ints]  # indices into a line's seekers and its pool


def lay_out(score: Floats, seeking: Bools, stratum: Ints, width: float) -> Line:
    order = stable_order(score)
    if stratum.any():
        order = order[np.argsort(stratum[order].astype(np.min_scalar_type(stratum.max())), kind="stable")]
    merged = seeking[order]
    seekers, pool = ((rows, score[rows], stratum[rows]) for rows in (order[merged], order[~merged]))
    return Line(
        Arm(*seekers, *_windows(*seekers[1:], *pool[1:], width)),
        Arm(*pool, *_windows(*pool[1:], *seekers[1:], width)),
        merged,
    )


def stable_order(values: Floats) -> Ints:
    """A stable argsort, by way of NumPy's vectorised unstable one, which is several times faster."""
    order = np.argsort(values)
    ordered = values[order]
    rises = ordered[1:] != ordered[:-1]
    if rises.all():
        return order
    rank = np.concatenate(([0], np.cumsum(rises)))
    return np.sort(rank * len(values) + order) % len(values)


@njit(cache=True, nogil=True)
def _windows(score: Floats, stratum: Ints, other_score: Floats, other_stratum: Ints, width: float) -> tuple[Ints, Ints]:
    first = np.empty(len(score), np.int64)
    end = np.empty(len(score), np.int64)
    low = high = 0
    for i in range(len(score)):
        while low < len(other_score) and (
            other_stratum[low] < stratum[i]
            or (other_stratum[low] == stratum[i] and score[i] - other_score[low] > width)
        ):
            low += 1
        while high < len(other_score) and (
            other_stratum[high] < stratum[i]
            or (other_stratum[high] == stratum[i] and other_score[high] - score[i] <= width)
        ):
            high += 1
        first[i] = low
        end[i] = high
    return first, end
