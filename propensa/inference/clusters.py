"""The one correction for rows that are not independent."""

import numpy as np

from propensa.arrays import Bools, Floats, Ints


def cluster_covariance(influence: Floats, cluster: Ints | None) -> Floats:
    """From influence values (rows x quantities): summed within each of G clusters, and times G / (G - 1)."""
    if cluster is None:
        return influence.T @ influence
    totals = np.column_stack([np.bincount(cluster, column) for column in influence.T])
    return count_clusters(cluster) / (count_clusters(cluster) - 1) * (totals.T @ totals)


def count_clusters(cluster: Ints) -> int:
    return int(np.count_nonzero(np.bincount(cluster)))


def clusters_in_smaller_arm(cluster: Ints, treated: Bools) -> int:
    return min(count_clusters(cluster[arm]) for arm in (treated, ~treated))


def cluster_degrees_of_freedom(cluster: Ints, treated: Bools) -> int:
    """G - 1, or fewer when a few clusters carry a whole arm."""
    return min(count_clusters(cluster), 2 * clusters_in_smaller_arm(cluster, treated)) - 1
