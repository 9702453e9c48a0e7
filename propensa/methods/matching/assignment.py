"""Optimal matching on the Mahalanobis distance: an assignment problem for each group of competing seekers."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from propensa.arrays import Floats, Ints
from propensa.errors import InputError
from propensa.kernels.matching.line import Line, Pairs
from propensa.run import Run
from propensa.spec.workload import MAX_ASSIGNMENT_CELLS


def on_points(line: Line, copies: Ints, points: Floats, run: Run) -> Pairs:
    """The most pairs, then the least total distance. Seeker i seeks copies[i] matches."""
    seekers = line.seekers
    owner = np.repeat(np.arange(len(seekers)), copies)
    # Seekers whose windows do not overlap never compete, which also separates the exact strata.
    groups = np.split(owner, np.flatnonzero(seekers.first[owner[1:]] >= seekers.end[owner[:-1]]) + 1)
    cells = np.array([len(group) * (seekers.end[group[-1]] - seekers.first[group[0]]) for group in groups], float)
    # An assignment takes up to the cube of its side, and all of them together may take as long as the largest allowed.
    if np.sum(cells**1.5) > MAX_ASSIGNMENT_CELLS**1.5:
        raise InputError(
            "method_too_slow",
            f"Optimal Mahalanobis matching takes the work of at most {MAX_ASSIGNMENT_CELLS:,} competing pairs of rows, "
            "and this sample needs more. Use algorithm 'greedy' or distance 'logit', or divide the rows with 'exact'.",
        )
    found = []
    for done, group in enumerate(groups):
        run.report(done / len(groups))
        found.append(_assign(line, points, group))
    return np.concatenate([pairs[0] for pairs in found]), np.concatenate([pairs[1] for pairs in found])


def _assign(line: Line, points: Floats, group: Ints) -> Pairs:
    first, end = line.seekers.first[group], line.seekers.end[group]
    pool = np.arange(first[0], end[-1])
    cost = cdist(points[line.seekers.positions[group]], points[line.pool.positions[pool]])
    forbidden = (cost.max() + 1) * min(cost.shape)  # dearer than any matching with one more pair
    np.putmask(cost, (pool < first[:, None]) | (pool >= end[:, None]), forbidden)
    rows, columns = linear_sum_assignment(cost)
    allowed = cost[rows, columns] < forbidden
    return group[rows[allowed]], pool[columns[allowed]]
