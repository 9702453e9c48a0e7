"""Stratified cross-validation folds that keep clusters whole.

scikit-learn's StratifiedGroupKFold can leave a fold empty, or its training rows without one of the arms.
"""

import numpy as np

from propensa.arrays import Bools, Ints


def assign_folds(treated: Bools, folds: int, cluster: Ints | None = None) -> Ints:
    """Each row's fold, from 0, for rows in random order (as a sample's are).

    There are fewer folds than asked for (`result.max() + 1`) where an arm has fewer rows, or lies in
    fewer clusters. With two or more folds, the rows outside any one fold hold both arms.
    """
    cluster = np.arange(len(treated)) if cluster is None else cluster
    _, first_row, group = np.unique(cluster, return_index=True, return_inverse=True)
    size, treated_rows = np.bincount(group), np.bincount(group, treated)
    count = max(1, min(folds, int((treated_rows > 0).sum()), int((treated_rows < size).sum())))
    # Clusters of controls, mixed ones, then treated ones: so each arm's clusters are dealt in one run.
    kind = (treated_rows > 0).astype(int) + (treated_rows == size)
    order = np.lexsort((first_row, size, treated_rows, kind))
    cluster_fold = np.empty(len(size), dtype=np.int64)
    cluster_fold[order] = np.arange(len(size)) % count
    return cluster_fold[group]
