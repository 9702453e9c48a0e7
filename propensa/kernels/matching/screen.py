"""Mahalanobis matching with many covariates.

With tens of covariates a tree prunes almost nothing, so the search is exhaustive within each seeker's
stratum and caliper. Single-precision matrix products screen the pool a tile at a time; the few rows that
might be among the nearest are then measured in double precision, so the result is exact.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from propensa.arrays import Bools, Floats, Ints
from propensa.kernels.matching.line import Line, Pairs
from propensa.run import Run

Singles = NDArray[np.float32]

SHORTLIST = 12  # neighbours remembered for each seeker, in case others take the nearest
GROUP = 64  # seekers screened together
TILE = 1024  # pool rows screened together
LANE = 64  # pool rows that one vectorised test passes over
LOOKAHEAD = 32  # seekers whose spent shortlists are renewed along with the one whose turn it is
NO_MORE = -1  # ends a shortlist that holds every row the seeker may have


def without_replacement(line: Line, points: Floats, turns: Ints, ratio: int, run: Run) -> Pairs:
    """Seekers take their nearest free row in turn; all get a first match before any gets a second."""
    search = _Search(line, points, run)
    unknown = len(line.pool)  # counts as taken, so that a new shortlist is a spent one
    taken = np.arange(len(line.pool) + 2) == unknown  # the last entry, NO_MORE, is never taken
    shortlists = np.full((len(turns), SHORTLIST), unknown)

    def renew(seekers: Ints) -> None:
        spent = np.sort(seekers[taken[shortlists[seekers]].all(axis=1)])
        shortlists[spent] = search.nearest(spent, SHORTLIST)

    # Shortlists are drawn up a wave at a time: late enough to skip most taken rows, yet in large batches.
    wave_size = max(16 * GROUP, len(turns) // 32)
    seekers, matches = [], []
    for done in range(ratio):
        chosen = np.full(len(turns), NO_MORE)
        for start in range(0, len(turns), wave_size):
            run.report((done + start / len(turns)) / ratio)
            waiting = turns[start : start + wave_size]
            renew(waiting)
            while len(waiting := waiting[_take_first_free(waiting, shortlists, taken, search.pool, chosen) :]):
                renew(waiting[:LOOKAHEAD])
        seekers.append(np.flatnonzero(chosen != NO_MORE))
        matches.append(chosen[seekers[-1]])
        if not len(seekers[-1]):
            break
    return np.concatenate(seekers), np.concatenate(matches)


def with_replacement(line: Line, points: Floats, ratio: int, run: Run) -> Pairs:
    search = _Search(line, points, run)
    waves = np.array_split(np.arange(len(line.seekers)), min(len(line.seekers) // (16 * GROUP) + 1, 32))
    found = []
    for done, wave in enumerate(waves):
        run.report(done / len(waves))
        found.append(search.nearest(wave, ratio))
    nearest = np.concatenate(found)
    return np.nonzero(nearest != NO_MORE)[0], nearest[nearest != NO_MORE]


class _Search:
    """The screen's rows are (-2 a, 1) for a seeker and (b, |b|^2) for a pool row, so their product is
    the squared distance less |a|^2. Both squares are shrunk by a bound on the rounding error, which
    makes the screen a lower bound on the distance."""

    def __init__(self, line: Line, points: Floats, run: Run) -> None:
        self.line, self.points, self.run = line, points, run
        shrink = 1 - 4 * (points.shape[1] + 4) * float(np.finfo(np.float32).eps)
        self.squares = np.einsum("ij,ij->i", points, points) * shrink
        self.pool = np.empty((len(line.pool), points.shape[1] + 1), np.float32)
        self.pool[:, :-1] = points[line.pool.positions]
        self.pool[:, -1] = self.squares[line.pool.positions]

    def nearest(self, seekers: Ints, count: int) -> Ints:
        """Each seeker's nearest free rows, nearest first. Sorted seekers share most of their windows."""
        arm = self.line.seekers
        found = np.full((len(seekers), count), NO_MORE)

        def search(start: int) -> None:
            group = seekers[start : start + GROUP]
            positions = arm.positions[group]
            screen = np.ones((len(group), self.pool.shape[1]), np.float32)
            screen[:, :-1] = -2 * self.points[positions]
            _search_group(
                screen, self.pool, self.squares[positions], self.points, positions, self.line.pool.positions,
                arm.first[group], arm.end[group], found[start : start + GROUP],
                np.full((len(group), count), np.inf),
            )  # fmt: skip

        self.run.map(search, range(0, len(seekers), GROUP))
        return found


@njit(cache=True, nogil=True)
def _take_first_free(waiting: Ints, shortlists: Ints, taken: Bools, pool: Singles, chosen: Ints) -> int:
    """Serve seekers until one's shortlist is spent, and say how many were served."""
    for served in range(len(waiting)):
        i = waiting[served]
        rank = 0
        while taken[shortlists[i, rank]]:
            rank += 1
            if rank == shortlists.shape[1]:
                return served
        j = chosen[i] = shortlists[i, rank]
        if j != NO_MORE:
            taken[j] = True
            pool[j, -1] = 1e30  # never passes the screen again
    return len(waiting)


@njit(cache=True, nogil=True)
def _search_group(
    screen: Singles, pool: Singles, squares: Floats, points: Floats, positions: Ints, pool_positions: Ints,
    first: Ints, end: Ints, found: Ints, distances: Floats,
) -> None:  # fmt: skip
    for tile in range(first[0], end[-1], TILE):
        products = np.dot(screen, pool[tile : min(tile + TILE, end[-1])].T)
        for s in range(len(screen)):
            stop = min(end[s], tile + TILE)
            bound = np.float32(min(distances[s, -1] - squares[s], 1e29))
            for lane in range(max(first[s], tile), stop, LANE):
                values = products[s, lane - tile : min(lane + LANE, stop) - tile]
                passing = np.int32(0)
                for k in range(len(values)):
                    passing = np.int32(passing + (values[k] <= bound))
                if passing == 0:
                    continue
                for k in range(len(values)):
                    if values[k] <= bound:
                        _consider(points, positions[s], pool_positions, lane + k, found[s], distances[s])
                        bound = np.float32(min(distances[s, -1] - squares[s], 1e29))


@njit(cache=True, nogil=True)
def _consider(points: Floats, seeker: int, pool_positions: Ints, j: int, found: Ints, distances: Floats) -> None:
    """Put pool row j in the seeker's sorted shortlist, if it belongs there."""
    other = pool_positions[j]
    distance = 0.0
    for k in range(points.shape[1]):
        distance += (points[seeker, k] - points[other, k]) ** 2
    # Each seeker breaks ties its own way, by an amount just over rounding error: otherwise the first
    # of many identical rows would be everyone's match.
    mixed = (seeker + 1) * 0x2545F4914F6CDD1D + (other + 1) * 0x5851F42D4C957F2D
    mixed = (mixed ^ (mixed >> 32)) * 0x2545F4914F6CDD1D
    distance += (distance + 1e-9) * ((mixed >> 24) & 0xFFFFFFFF) * 1e-20
    rank = len(found) - 1
    if distance >= distances[rank]:
        return
    while rank > 0 and distances[rank - 1] > distance:
        found[rank], distances[rank] = found[rank - 1], distances[rank - 1]
        rank -= 1
    found[rank], distances[rank] = j, distance
