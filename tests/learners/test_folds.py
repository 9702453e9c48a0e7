"""Cross-validation folds."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from propensa.learners.folds import assign_folds


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.booleans(), st.integers(0, 12)), min_size=2, max_size=60), st.integers(2, 20))
def test_folds_keep_clusters_whole_and_leave_both_arms_to_train_on(rows, folds):
    treated, cluster = map(np.array, zip(*rows, strict=True))
    by_row, by_cluster = assign_folds(treated, folds), assign_folds(treated, folds, cluster)
    assert len(set(zip(cluster, by_cluster, strict=True))) == len(set(cluster))
    for arm in (treated, ~treated):
        assert np.ptp(np.bincount(by_row[arm], minlength=by_row.max() + 1)) <= 1
    for fold, unit in ((by_row, np.arange(len(rows))), (by_cluster, cluster)):
        count = max(1, min(folds, len(set(unit[treated])), len(set(unit[~treated]))))
        assert set(fold) == set(range(count))
        assert count == 1 or all(len(set(treated[fold != k])) == 2 for k in range(count))
