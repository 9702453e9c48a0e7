"""Optimal matching on the score: the most pairs, then the least total distance, in linear time once sorted.

Two facts make that possible. Pairs never need to cross, since uncrossing them lengthens neither the
total nor the longest. And no unmatched row lies between the ends of a pair, since it could replace
one of them. So the matched rows form unbroken stretches of the line with as many seekers as pool rows,
paired in order. Call seekers minus pool rows so far the height: the shortest such stretch that ends
at a row starts where the line last had the same height, which leaves each row two choices.
"""

import numpy as np
from numba import njit

from propensa.arrays import Bools, Floats, Ints
from propensa.kernels.matching.line import Line, Pairs


def on_score(line: Line, copies: Ints) -> Pairs:
    """Seeker i stands in the line copies[i] times, once for each match that it seeks."""
    seekers, pool = line.seekers, line.pool
    owner = np.repeat(np.arange(len(seekers)), copies)
    repeats = np.ones(len(line.seeking), np.int64)
    repeats[line.seeking] = copies
    seeking = np.repeat(line.seeking, repeats)

    signed_score = np.empty(len(seeking))
    signed_score[seeking], signed_score[~seeking] = seekers.score[owner], -pool.score
    # The k-th row of an arm may be paired with the (k + offset)-th of the other for any offset < reach.
    reach = np.empty(len(seeking), np.int64)
    reach[seeking] = seekers.end[owner] - np.arange(len(owner))
    reach[~seeking] = np.concatenate(([0], np.cumsum(copies)))[pool.end] - np.arange(len(pool))

    matched = _best_stretches(seeking, signed_score, reach, len(pool))
    return owner[matched[seeking]], np.flatnonzero(matched[~seeking])


@njit(cache=True, nogil=True)
def _best_stretches(seeking: Bools, signed_score: Floats, reach: Ints, pool_size: int) -> Bools:
    size = len(seeking)
    # The best matching of the first i rows, and where its last stretch starts (-1: row i - 1 is unmatched).
    pairs = np.zeros(size + 1, np.int64)
    distance = np.zeros(size + 1, np.float64)
    start = np.zeros(size + 1, np.int64)
    running = np.zeros(size + 1, np.float64)
    # By height, shifted up by the pool's size: the last visit plus 1, and the least reach among the
    # seekers since the line rose to it or the pool rows since it fell to it.
    visited = np.zeros(size + 1, np.int64)
    seeker_reach = np.zeros(size + 1, np.int64)
    pool_reach = np.zeros(size + 1, np.int64)

    level = pool_size
    visited[level] = 1
    for i in range(size):
        running[i + 1] = running[i] + signed_score[i]
        if seeking[i]:  # closes a stretch in which every pool row is below its seeker
            level += 1
            allowed = level - pool_size < pool_reach[level - 1]
            pool_reach[level] = min(pool_reach[level], pool_reach[level - 1])
            seeker_reach[level] = reach[i]
        else:
            level -= 1
            allowed = pool_size - level < seeker_reach[level + 1]
            seeker_reach[level] = min(seeker_reach[level], seeker_reach[level + 1])
            pool_reach[level] = reach[i]

        pairs[i + 1], distance[i + 1], start[i + 1] = pairs[i], distance[i], -1
        j = visited[level] - 1
        if j >= 0 and allowed:
            more = pairs[j] + (i + 1 - j) // 2
            total = distance[j] + abs(running[i + 1] - running[j])
            if more > pairs[i] or (more == pairs[i] and total < distance[i]):
                pairs[i + 1], distance[i + 1], start[i + 1] = more, total, j
        visited[level] = i + 2

    matched = np.zeros(size, np.bool_)
    i = size
    while i > 0:
        if start[i] < 0:
            i -= 1
        else:
            for j in range(start[i], i):
                matched[j] = True
            i = start[i]
    return matched
