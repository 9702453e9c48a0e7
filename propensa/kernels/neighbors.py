"""Exact nearest neighbours by brute force, a block of rows at a time."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from propensa.arrays import Floats

Singles = NDArray[np.float32]

BLOCK_CELLS = 2**18  # distances held at once


def nearest_rows(
    reference: Floats | Singles, queries: Floats | Singles, k: int, power: float = 2.0
) -> NDArray[np.int32]:
    """For each query, the positions of its `k` nearest reference rows, nearest first.

    `power` is Minkowski's: 1 is Manhattan and 2 Euclidean. Columns should be centred, since distances
    have single precision. Time grows with the product of the two row counts; the GIL is released.
    """
    k = min(k, len(reference))
    columns = np.ascontiguousarray(reference.T, dtype=np.float32)
    half_norms = np.einsum("ji,ji->i", columns, columns) / 2
    found = np.empty((len(queries), k), dtype=np.int32)
    rows = max(16, BLOCK_CELLS // len(reference))
    for first in range(0, len(queries), rows):
        block = np.ascontiguousarray(queries[first : first + rows], dtype=np.float32)
        if power == 2:  # in the order of |q - r|^2, since |q|^2 is the same for every r
            distances = block @ columns
            np.subtract(half_norms, distances, out=distances)
        else:
            distances = np.zeros((len(block), len(reference)), dtype=np.float32)
            _add_powers(block, columns, float(power), distances)
        _keep_smallest(distances, found[first : first + rows])
    return found


@njit(cache=True, nogil=True, fastmath={"contract", "afn"})
def _add_powers(queries: Singles, columns: Singles, power: float, distances: Singles) -> None:
    whole, fraction = int(power), np.float32(power - int(power))
    gaps, terms = np.empty(columns.shape[1], np.float32), np.empty(columns.shape[1], np.float32)
    for q in range(len(queries)):
        total = distances[q]
        for j in range(len(columns)):
            column, value = columns[j], queries[q, j]
            if power == 1:
                for i in range(len(column)):
                    total[i] += abs(column[i] - value)
                continue
            for i in range(len(column)):
                gaps[i] = terms[i] = abs(column[i] - value)
            for _ in range(whole - 1):  # products vectorise; a general power does not
                for i in range(len(column)):
                    terms[i] *= gaps[i]
            if fraction:
                for i in range(len(column)):
                    terms[i] *= gaps[i] ** fraction
            for i in range(len(column)):
                total[i] += terms[i]


@njit(cache=True, nogil=True)
def _keep_smallest(distances: Singles, found: NDArray[np.int32]) -> None:
    """Of equal distances, the earlier row comes first."""
    k = found.shape[1]
    kept = np.empty(k, np.float32)
    lows = np.empty(min(4 * k + 60, distances.shape[1]), np.float32)
    for q in range(len(distances)):
        row, positions = distances[q], found[q]
        # The k-th smallest of the minima of interleaved groups bounds the k-th distance tightly.
        for i in range(len(lows)):
            lows[i] = row[i]
        for first in range(len(lows), len(row), len(lows)):
            part = row[first : first + len(lows)]
            for i in range(len(part)):
                lows[i] = part[i] if part[i] < lows[i] else lows[i]
        bound = np.float32(np.inf)
        for i in range(len(lows)):
            if lows[i] < bound:
                rank = np.int32(0)
                for j in range(len(lows)):
                    rank = np.int32(rank + (lows[j] <= lows[i]))
                if rank >= k:
                    bound = lows[i]

        count = 0
        for i in range(len(row)):
            if row[i] <= bound and (count < k or row[i] < kept[k - 1]):
                at = min(count, k - 1)
                while at > 0 and kept[at - 1] > row[i]:
                    kept[at], positions[at] = kept[at - 1], positions[at - 1]
                    at -= 1
                kept[at], positions[at] = row[i], i
                count += 1
