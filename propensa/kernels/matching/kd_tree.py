"""Mahalanobis matching with few covariates or few distinct rows: a k-d tree that forgets the rows taken.

A pool row's place in the line is one more coordinate of each node's box, so a seeker's stratum and caliper prune
the search as distance does. Node i has the children 2i and 2i + 1, and every leaf lies at the same depth.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from propensa.arrays import Floats, Ints
from propensa.kernels.matching.line import Line, Pairs
from propensa.run import Run

LEAF_ROWS = 32
WAVE = 20_000  # seekers between reports of progress


class Tree(NamedTuple):
    points: Floats  # the pool, leaf after leaf; the last column is the place in the line
    starts: Ints  # leaf k holds rows starts[k] to starts[k + 1] - 1
    low: Floats  # nodes x columns: the box around the rows still on offer, inside out if there are none
    high: Floats
    load: Ints  # matches made from each node
    uses: Ints  # and from each row


def find_pairs(line: Line, points: Floats, turns: Ints, ratio: int, replace: bool, run: Run) -> Pairs:
    """Seekers take their nearest rows in turn; without replacement, one a round."""
    points = points.round(12)  # a matrix product may round equal rows unequally
    tree, seekers = _grow(line, points), line.seekers
    rounds, each = (1, ratio) if replace else (ratio, 1)
    owners, matches = [], []
    for done in range(rounds):
        found = np.full((len(turns), each), -1)
        for start in range(0, len(turns), WAVE):
            run.report((done + start / len(turns)) / rounds)
            wave = turns[start : start + WAVE]
            own = points[seekers.positions[wave]]
            _serve(tree, own, seekers.first[wave], seekers.end[wave], replace, found[start : start + WAVE])
        owners.append(turns[np.nonzero(found >= 0)[0]])
        matches.append(tree.points[found[found >= 0], -1].astype(np.int64))
        turns = turns[found[:, 0] >= 0]
    return np.concatenate(owners), np.concatenate(matches)


def _grow(line: Line, points: Floats) -> Tree:
    size = len(line.pool)
    pool = np.column_stack([points[line.pool.positions], np.arange(size)])
    leaves = 1 << (size // LEAF_ROWS).bit_length()
    starts = np.arange(leaves + 1) * size // leaves
    window = np.mean(line.seekers.end - line.seekers.first)

    def split(first: int, count: int, in_line_order: bool) -> None:
        """Share the rows among `count` leaves. Cuts follow the line until a node is no wider than a window."""
        if count == 1:
            return
        start, middle, end = starts[first], starts[first + count // 2], starts[first + count]
        in_line_order &= end - start > window or line.pool.stratum[start] != line.pool.stratum[end - 1]
        if not in_line_order:
            rows = pool[start:end]
            widest = rows[:: len(rows) // 64 + 1, :-1].var(axis=0).argmax()
            rows[:] = rows[np.argpartition(rows[:, widest], middle - start)]
        split(first, count // 2, in_line_order)
        split(first + count // 2, count // 2, in_line_order)

    split(0, leaves, True)
    low, high = np.empty((2, 2 * leaves, pool.shape[1]))
    tree = Tree(pool, starts, low, high, np.zeros(2 * leaves, np.int64), np.zeros(size, np.int64))
    for node in range(2 * leaves - 1, 0, -1):
        _fit_box(tree, node)
    return tree


@njit(cache=True, nogil=True)
def _fit_box(tree: Tree, node: int) -> None:
    """Around a leaf's unused rows, or another node's children."""
    points, starts, low, high, _, uses = tree
    leaf = node - (len(starts) - 1)
    for k in range(points.shape[1]):
        if leaf < 0:
            least, most = min(low[2 * node, k], low[2 * node + 1, k]), max(high[2 * node, k], high[2 * node + 1, k])
        else:
            least, most = np.inf, -np.inf
            for row in range(starts[leaf], starts[leaf + 1]):
                if uses[row] == 0:
                    least, most = min(least, points[row, k]), max(most, points[row, k])
        low[node, k], high[node, k] = least, most


@njit(cache=True, nogil=True)
def _serve(tree: Tree, seekers: Floats, first: Ints, end: Ints, replace: bool, found: Ints) -> None:
    leaves = len(tree.starts) - 1
    distances = np.empty(found.shape[1])
    nodes, bounds = np.empty(64, np.int64), np.empty(64)
    for i in range(len(seekers)):
        _search(tree, seekers[i], first[i], end[i], replace, found[i], distances, nodes, bounds)
        for row in found[i]:
            if row >= 0:
                tree.uses[row] += 1
                node = leaves + ((row + 1) * leaves - 1) // len(tree.points)
                while node:
                    tree.load[node] += 1
                    if not replace:
                        _fit_box(tree, node)
                    node //= 2


@njit(cache=True, nogil=True)
def _search(
    tree: Tree, seeker: Floats, first: int, end: int, replace: bool, found: Ints, distances: Floats,
    nodes: Ints, bounds: Floats,
) -> None:  # fmt: skip
    """Fill `found` with the nearest rows. Ties go to the less used node and row, to share the load."""
    points, starts, low, high, load, uses = tree
    leaves, last = len(starts) - 1, len(found) - 1
    for rank in range(len(found)):
        distances[rank] = np.inf
    nodes[0], bounds[0], waiting = 1, 0.0, 1  # a stack of nodes, each with the least distance that it could hold
    while waiting:
        waiting -= 1
        node = nodes[waiting]
        if bounds[waiting] >= distances[last]:
            continue
        if node < leaves:
            for child in (2 * node, 2 * node + 1):
                bound = 0.0 if low[child, -1] < end and high[child, -1] >= first else np.inf
                for k in range(len(seeker)):
                    bound += max(low[child, k] - seeker[k], seeker[k] - high[child, k], 0.0) ** 2
                nodes[waiting], bounds[waiting] = child, bound
                waiting += 1
            under, top = waiting - 2, waiting - 1
            if (bounds[under], load[nodes[under]]) < (bounds[top], load[nodes[top]]):
                nodes[under], nodes[top] = nodes[top], nodes[under]
                bounds[under], bounds[top] = bounds[top], bounds[under]
            continue
        for row in range(starts[node - leaves], starts[node - leaves + 1]):
            if first <= points[row, -1] < end and (replace or uses[row] == 0):
                distance = 0.0
                for k in range(len(seeker)):
                    distance += (points[row, k] - seeker[k]) ** 2
                rank = len(found)
                while rank and (distance, uses[row]) < (distances[rank - 1], uses[found[rank - 1]]):
                    rank -= 1
                    if rank < last:
                        found[rank + 1], distances[rank + 1] = found[rank], distances[rank]
                    found[rank], distances[rank] = row, distance
