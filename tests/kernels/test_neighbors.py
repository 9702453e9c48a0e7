"""The neighbour search, against a full sort."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from propensa.kernels.neighbors import nearest_rows
from propensa.run import Run


@pytest.mark.parametrize("power", [1, 2, 3, 1.5])
@pytest.mark.parametrize(("rows", "k"), [(900, 1), (900, 40), (7, 10)])
def test_nearest_rows_equal_a_full_sort(power, rows, k):
    rng = np.random.default_rng(0)
    reference, queries = rng.normal(size=(rows, 5)), rng.normal(size=(400, 5))
    distances = cdist(queries, reference, "minkowski", p=power)
    found = np.take_along_axis(distances, nearest_rows(reference, queries, k, power), axis=1)
    np.testing.assert_allclose(found, np.sort(distances)[:, :k], atol=1e-4)


@pytest.mark.parametrize("power", [2, 3])
def test_ties_fall_the_same_way_in_any_thread_and_with_any_number_of_them(monkeypatch, power):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")  # or scikit-learn stops at the physical cores
    points = np.random.default_rng(0).integers(-1, 2, (3000, 3)).astype("f4")

    def search(threads):
        with threadpool_limits(threads, "openmp"):
            return nearest_rows(points, points[:100], 30, power)

    expected = search(1)
    assert all((found == expected).all() for found in [search(4), *Run(threads=2).map(search, [2, 3])])
