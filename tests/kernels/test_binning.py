"""Quantile bins."""

import numpy as np

from propensa.kernels.binning import bin_columns


def test_bins_keep_order_few_values_and_a_rare_dummy():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.lognormal(size=250_000), rng.integers(0, 9, 250_000), np.arange(250_000) == 1])
    binned = bin_columns(x, 64)
    assert binned.bins.tolist() == [64, 9, 2]
    assert (binned.codes[1:] == x.T[1:]).all()
    assert (np.diff(binned.codes[0][np.argsort(x[:, 0])].astype(int)) >= 0).all()
    np.testing.assert_allclose(np.bincount(binned.codes[0]), 250_000 / 64, rtol=0.08)
