"""The tree kernels, against scikit-learn's trees and plain NumPy."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

from propensa.kernels.binning import bin_columns
from propensa.kernels.trees import TreeSettings, _bootstrap, add_boosting, add_forest
from propensa.learners.forest import grow_forest
from tests.learners.samples import assigned, training_of

ROWS, COLUMNS = 1500, 7
EVERY_ROW = np.arange(ROWS, dtype=np.uint32)


def state(seed):
    return np.array([seed], dtype=np.uint64)


def bootstrap(seed, training=EVERY_ROW):
    """How often the first tree from this seed draws each row."""
    counts = np.empty(ROWS, np.uint32)
    _bootstrap(training, len(training), state(seed), counts, np.empty(ROWS + 1, np.uint32))
    return counts


def one_tree(binned, target, settings, seed):
    found = np.zeros(ROWS), np.zeros(ROWS, np.uint32), np.zeros(COLUMNS)
    add_forest(binned.codes, binned.bins, target, EVERY_ROW, np.ones(ROWS, bool), settings, 1, state(seed), *found)
    return found


def draw(seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, [2, 3, 3, 4, 4, 5, 5], (ROWS, COLUMNS)).astype(float)
    return x, np.tanh((x[:, 0] * x[:, 3] - x[:, 5] + 0.3 * x[:, 6] + rng.normal(size=ROWS)) / 3), rng


@pytest.mark.parametrize("seed", range(4))
def test_a_forest_tree_equals_scikit_learn_on_the_same_bootstrap(seed):
    x, target, _ = draw(seed)
    total, votes, gains = one_tree(bin_columns(x), target, TreeSettings(ROWS, COLUMNS, 5, 39.5, 0.0), seed)
    counts = bootstrap(seed)
    drawn = np.repeat(EVERY_ROW, counts)
    tree = DecisionTreeRegressor(max_depth=5, min_samples_leaf=40, random_state=0).fit(x[drawn], target[drawn])
    assert (votes == (counts == 0)).all()
    np.testing.assert_allclose(total, tree.predict(x) * votes, atol=1e-5)
    np.testing.assert_allclose(gains / gains.sum(), tree.feature_importances_, atol=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_a_boosting_tree_is_a_newton_step_learned_from_the_training_rows(seed):
    x, target, rng = draw(seed)
    y, binned, training = 1.0 * (target > 0), bin_columns(x), EVERY_ROW[:1200]
    start = rng.normal(0, 0.5, ROWS)
    found, settings = start.copy(), TreeSettings(len(training), COLUMNS, 2, 1.0, 0.0)
    add_boosting(binned.codes, binned.bins, y, training, settings, 1, 0.3, state(seed), found, np.zeros(COLUMNS))
    p = expit(start)
    weights = bootstrap(seed, training) * p * (1 - p)
    tree = DecisionTreeRegressor(max_depth=2, random_state=0).fit(x, (y - p) / (p * (1 - p)), weights)
    assert not weights[1200:].any()
    np.testing.assert_allclose(found - start, 0.3 * tree.predict(x), atol=1e-4)


def test_an_increasing_tree_refuses_a_falling_split():
    x, _, _ = draw(0)
    binned, settings = bin_columns(x), TreeSettings(ROWS, COLUMNS, 1, 500.0, 0.0, True)
    rising, falling = (one_tree(binned, sign * (x[:, 0] - 0.5), settings, 0)[2] for sign in (1, -1))
    assert rising[0] > 100 and falling[0] == 0


def test_the_bootstrap_is_uniform():
    counts = np.array([bootstrap(seed) for seed in np.random.default_rng(0).integers(2**63, size=300)])
    assert (counts == 0).mean() == pytest.approx(np.exp(-1), abs=0.003)
    assert counts.mean(axis=0).std() == pytest.approx(300**-0.5, rel=0.1)


def test_the_forest_agrees_with_scikit_learn_out_of_bag():
    sample, truth = assigned("mixed", 1000)
    found = grow_forest(training_of(sample), "test", 200, 3, 20).probabilities
    # Its leaves count distinct rows, which are 63% of the draws.
    peer = RandomForestRegressor(200, min_samples_leaf=13, max_features=3, oob_score=True, random_state=0)
    expected = peer.fit(sample.x, sample.treated).oob_prediction_
    assert np.corrcoef(found, expected)[0, 1] > 0.97
    assert np.mean((found - truth) ** 2) < 1.1 * np.mean((expected - truth) ** 2)
