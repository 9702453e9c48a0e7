import numpy as np
import pytest

from propensa.inference.weights import weighted_quantiles


@pytest.mark.parametrize("scale", [1, 0.013])
def test_weighted_quantiles_are_those_of_repeated_values(scale):
    rng = np.random.default_rng(0)
    values, counts, levels = rng.normal(size=40), rng.integers(1, 4, 40), np.linspace(0, 1, 101)
    expected = np.quantile(values.repeat(counts), levels)
    assert weighted_quantiles(values, levels, scale * counts) == pytest.approx(expected)
