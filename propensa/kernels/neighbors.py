"""Exact nearest neighbours: scikit-learn's search if Euclidean, and otherwise a loop that vectorises."""

import numpy as np
from numba import njit
from numpy.typing import NDArray
from sklearn.utils import gen_batches

from propensa.arrays import Ints
from propensa.kernels.threads import one_openmp_thread

BLOCK_CELLS = 2**18  # distances held at once, so that they stay in the cache


def nearest_rows(reference: NDArray[np.floating], queries: NDArray[np.floating], k: int, power: float = 2.0) -> Ints:
    """For each query, the positions of its `k` nearest reference rows by Minkowski distance, nearest first.

    Ties fall by position, so `reference` should be in random order. The GIL is released.
    """
    k, queries = min(k, len(reference)), np.ascontiguousarray(queries)
    if power == 2:
        from sklearn.neighbors import NearestNeighbors  # here, since every job imports this module and few use it

        with one_openmp_thread():
            search = NearestNeighbors(n_neighbors=k, algorithm="brute").fit(np.ascontiguousarray(reference))
            return search.kneighbors(queries, return_distance=False)
    columns, found = np.ascontiguousarray(reference.T, np.float32), np.empty((len(queries), k), np.int64)
    for block in gen_batches(len(queries), max(16, BLOCK_CELLS // len(reference))):
        distances = _sums_of_powers(queries[block].astype(np.float32), columns, float(power))
        nearest = np.argpartition(distances, k - 1)[:, :k]
        found[block] = np.take_along_axis(nearest, np.take_along_axis(distances, nearest, 1).argsort(), 1)
    return found


@njit(cache=True, nogil=True, fastmath={"contract", "afn"})
def _sums_of_powers(queries: NDArray[np.float32], columns: NDArray[np.float32], power: float) -> NDArray[np.float32]:
    whole, fraction, size = int(power), np.float32(power - int(power)), columns.shape[1]
    sums, terms = np.zeros((len(queries), size), np.float32), np.empty(size, np.float32)
    for q in range(len(queries)):
        for j in range(len(columns)):
            total, column, value = sums[q], columns[j], queries[q, j]
            for i in range(size):
                terms[i] = abs(column[i] - value)
            for _ in range(whole - 1):  # products vectorise; a general power does not
                for i in range(size):
                    terms[i] *= abs(column[i] - value)
            if fraction:
                for i in range(size):
                    terms[i] *= abs(column[i] - value) ** fraction
            for i in range(size):
                total[i] += terms[i]
    return sums
