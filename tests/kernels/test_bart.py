"""The sampler against its prior, against posteriors that can be written down, and against dbarts."""

import itertools
import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter

from propensa.kernels.bart.chain import Chain, Data, Prior
from propensa.kernels.bart.convergence import convergence
from propensa.kernels.bart.grid import make_grid
from propensa.kernels.bart.mixed import MixedTerms
from propensa.kernels.bart.sweeps import run_sweeps
from tests.kernels.friedman import friedman, reference_case, run_propensa


def split_probability(depth):
    return 0.95 / (1 + depth) ** 2


def start(columns, y, prior, seed=0, training=None, **data):
    training = np.ones(len(y), bool) if training is None else training
    return Chain(Data(make_grid(columns), y, **data), training, prior, np.random.default_rng(seed))


def fix_noise(chain, precision):
    chain.response = chain.response._replace(noise_degrees=0.0)
    chain.model = chain.model._replace(precision=precision)


def sweep(chain, sweeps):
    run_sweeps(sweeps, chain.forest, chain.rows, chain.response, *chain.layouts, chain.model, chain.rng)


def prior_of_leaf_counts(depth=0):
    """The probabilities of 0, 1, 2, ... leaves below a node."""
    if depth == 6:
        return np.array([0.0, 1.0])
    below = prior_of_leaf_counts(depth + 1)
    counts = split_probability(depth) * np.convolve(below, below)
    counts[1] += 1 - split_probability(depth)
    return counts


def test_without_the_likelihood_trees_follow_their_prior():
    rng = np.random.default_rng(1)
    chain = start(list(rng.random((60, 4000))), rng.random(4000), Prior())
    fix_noise(chain, 0.0)
    sweep(chain, 100)
    leaves, roots, squares = [], [], []
    for _ in range(300):
        sweep(chain, 10)
        leaves.extend(chain.forest["splits"] + 1)
        roots.extend(chain.forest["cut"][chain.forest["splits"] > 0, 0])
        squares.append(np.square(chain.forest["value"]).sum() / (chain.forest["splits"] + 1).sum())
    assert np.bincount(leaves)[:7] / len(leaves) == pytest.approx(prior_of_leaf_counts()[:7], abs=0.012)
    assert np.quantile(roots, [0.1, 0.5, 0.9]) == pytest.approx([25, 127, 229], abs=5)
    assert np.mean(squares) == pytest.approx(0.5**2 / 2**2 / 200, rel=0.02)


def every_tree(box, x, depth=0):
    """(shape, prior, each leaf's rows) of every tree over a box, which gives each variable's open cuts."""
    inside = np.all([(low <= v) & (v <= high) for v, (low, high) in zip(x, box, strict=True)], axis=0)
    if not inside.any():
        return
    yield None, 1 - split_probability(depth), [inside]
    for variable, (low, high) in enumerate(box):
        for cut in range(low, high):
            left, right = list(box), list(box)
            left[variable], right[variable] = (low, cut), (cut + 1, high)
            rule = split_probability(depth) / len(box) / (high - low)
            for a, b in itertools.product(every_tree(left, x, depth + 1), every_tree(right, x, depth + 1)):
                yield (variable, cut, a[0], b[0]), rule * a[1] * b[1], a[2] + b[2]


def shape(tree, node=0):
    for split in range(tree["splits"]):
        if tree["node"][split] == node:
            rule = int(tree["variable"][split]), int(tree["cut"][split])
            return (*rule, shape(tree, 2 * split + 1), shape(tree, 2 * split + 2))
    return None


def exact_fit(leaves, chain):
    """The marginal likelihood and the posterior mean of the scaled outcome, given the leaves."""
    y = (chain.data.y - chain.center) / chain.scale
    signal = chain.model.leaf_variance * np.array(leaves, float).T @ np.array(leaves, float)
    covariance = signal + np.eye(len(y)) / chain.model.precision
    solved = np.linalg.solve(covariance, y)
    return np.exp(-(y @ solved + np.linalg.slogdet(covariance)[1]) / 2), signal @ solved


def test_one_tree_visits_each_shape_as_often_as_the_exact_posterior_says():
    x = np.array([[0, 0, 1, 1, 2, 2, 3, 3, 4], [0, 1, 0, 1, 0, 1, 0, 1, 0]])
    chain = start(list(x), np.array([0.0, 0.3, 0.5, 0.2, 0.1, 0.4, 0.9, 1.0, 0.5]), Prior(trees=1))
    fix_noise(chain, 25.0)
    exact = {tree: prior * exact_fit(leaves, chain)[0] for tree, prior, leaves in every_tree([(0, 4), (0, 1)], x)}
    visits = Counter()
    for _ in range(40_000):
        sweep(chain, 40)
        visits[shape(chain.forest[0])] += 1
    assert set(visits) <= set(exact)
    expected = np.array(list(exact.values())) / sum(exact.values()) * visits.total()
    found, common = np.array([visits[tree] for tree in exact]), expected > 20
    assert common.sum() > 50
    # Pearson's statistic is 1 a cell for independent draws, and a little more for a chain's.
    assert np.mean((found - expected)[common] ** 2 / expected[common]) < 2
    assert found[~common].sum() == pytest.approx(expected[~common].sum(), rel=0.15)


def test_two_trees_reach_the_exact_posterior_mean():
    x = np.array([[0, 0, 1, 1, 2, 2, 2], [0, 1, 0, 1, 0, 1, 1]])
    chain = start(list(x), np.array([0.0, 0.6, 0.5, 0.2, 0.1, 0.9, 1.0]), Prior(trees=2))
    fix_noise(chain, 30.0)
    weights, means = [], []
    for a, b in itertools.product(every_tree([(0, 2), (0, 1)], x), repeat=2):
        likelihood, mean = exact_fit(a[2] + b[2], chain)
        weights.append(a[1] * b[1] * likelihood)
        means.append(mean)
    draws = []
    for _ in range(15_000):
        sweep(chain, 20)
        draws.append(chain.predict())
    exact = chain.center + chain.scale * np.average(means, axis=0, weights=weights)
    assert np.mean(draws, axis=0) == pytest.approx(exact, abs=0.005)


def test_the_probit_reaches_the_exact_posterior_of_a_rare_event():
    y = np.array([1.0] + [0.0] * 11)
    chain = start([np.zeros(12)], y, Prior(trees=1), binary=True)
    offset = chain.response.target[0]
    draws = []
    for _ in range(10_000):
        sweep(chain, 10)
        draws.append(chain.predict()[0])
    leaf = np.linspace(-8, 8, 4001)
    risk = stats.norm.cdf(offset + leaf)
    density = stats.norm.pdf(leaf, scale=1.5) * risk * (1 - risk) ** 11
    assert np.mean(draws) == pytest.approx(np.average(risk, weights=density), rel=0.03)
    assert np.mean(np.square(draws)) == pytest.approx(np.average(risk**2, weights=density), rel=0.06)


@pytest.mark.parametrize("kind", ["continuous", "binary"])
def test_predictions_and_intervals_agree_with_dbarts_on_friedmans_function(kind):
    dbarts = json.loads(Path(__file__).with_name("dbarts.json").read_text())[kind]
    ours = reference_case(run_propensa, kind == "binary")
    gap = np.sqrt(np.mean(np.subtract(ours["means"], dbarts["means"]) ** 2))
    assert gap < 1.5 * dbarts["gap_between_its_own_runs"]
    assert ours["rmse"] == pytest.approx(dbarts["rmse"], rel=0.12)
    assert ours["width"] == pytest.approx(dbarts["width"], rel=0.1)
    assert ours["coverage"] == pytest.approx(dbarts["coverage"], abs=0.04)


def test_held_out_outcomes_have_no_influence():
    x, y, _ = friedman(130, 5, 0)
    training = np.arange(len(y)) % 3 > 0
    predictions = []
    for outcome in (y, np.where(training, y, -y)):
        chain = start(list(x.T), outcome, Prior(), training=training)
        chain.advance(30)
        predictions.append(chain.predict())
    assert predictions[0] == pytest.approx(predictions[1], abs=1e-3)


def test_a_flipped_prediction_is_the_prediction_of_a_twin_in_the_other_arm():
    rng = np.random.default_rng(2)
    x, treated = np.tile(rng.random(150), 2), np.arange(300) < 150
    y = 4 * x * treated + rng.normal(size=300) / 10
    chain = start([treated, x, ~treated], y, Prior(), treated=treated)
    for _ in range(20):
        chain.advance(5)
    both = chain.predict_both_arms()
    assert both == pytest.approx(np.tile(chain.predict().reshape(2, 150), 2), abs=1e-3)
    assert np.corrcoef(both[0] - both[1], x)[0, 1] > 0.9


def test_random_intercepts_give_a_cluster_trial_its_true_uncertainty():
    rng = np.random.default_rng(3)
    cluster = np.arange(1200) % 60
    treated = cluster < 30
    y = treated + rng.normal(size=60)[cluster] + rng.normal(size=1200)
    chain = start([treated, np.zeros(1200), ~treated], y, Prior(), treated=treated, cluster=cluster)
    effects = []
    for _ in range(2000):
        chain.advance(1)
        effects.append(chain.predict_both_arms()[:, 0] @ [1, -1])
    means = np.bincount(cluster, y) / 20
    error = np.sqrt((means[:30].var(ddof=1) + means[30:].var(ddof=1)) / 30)
    assert np.mean(effects[200:]) == pytest.approx(means[:30].mean() - means[30:].mean(), abs=error / 4)
    assert np.std(effects[200:]) == pytest.approx(error, rel=0.12)


def test_effective_draws_match_the_theory_of_an_autoregression():
    draws = lfilter([1], [1, -0.8], np.random.default_rng(4).normal(size=(4, 20_000)))
    r_hat, effective = convergence(draws)
    assert r_hat == pytest.approx(1, abs=0.005)
    assert effective == pytest.approx(draws.size * 0.2 / 1.8, rel=0.1)


def test_r_hat_notices_a_stray_chain_and_a_shared_drift():
    draws = np.random.default_rng(5).normal(size=(4, 200))
    assert convergence(draws + [[0], [0], [0], [2]])[0] > 1.2
    assert convergence(draws + np.linspace(0, 3, 200))[0] > 1.2


@pytest.mark.parametrize("clustered", [False, True])
def test_the_terms_beside_the_trees_reach_their_exact_posterior(clustered):
    rng = np.random.default_rng(6)
    linear, cluster = rng.normal(size=(3, 60)).astype(np.float32), np.arange(60) % 12
    linear[0] = linear[0, cluster]
    y = [1, -0.5, 0] @ linear + rng.normal(size=12)[cluster] + rng.normal(size=60)
    terms = MixedTerms(linear, cluster if clustered else None, np.ones(60, bool), 1.0)
    residual, draws = y.astype(np.float32), []
    for _ in range(8000):
        terms.update(residual, 1.0, rng)
        draws.append(terms.coefficients.copy())

    # Integrate over the intercepts' SD, whose prior is half-normal.
    prior, weights, moments = np.diag([4.0, 2, 2]), [], []
    for sd in np.linspace(0.01, 4, 100) if clustered else [0]:
        covariance = linear.T @ prior @ linear + sd**2 * (cluster[:, None] == cluster) + np.eye(60)
        gain = prior @ linear @ np.linalg.inv(covariance)
        weights.append(stats.multivariate_normal.pdf(y, cov=covariance) * stats.norm.pdf(sd))
        moments.append([gain @ y, (gain @ y) ** 2 + np.diag(prior - gain @ linear.T @ prior)])
    mean, square = np.average(moments, axis=0, weights=weights)
    assert np.mean(draws, axis=0) == pytest.approx(mean, abs=0.015)
    assert np.std(draws, axis=0) == pytest.approx(np.sqrt(square - mean**2), rel=0.04)


def test_the_adaptive_prior_learns_which_variables_matter():
    x, y, _ = friedman(800, 40, 0)
    shares = []
    for prior in (Prior(), Prior(adaptive=True)):
        chain = start(list(x.T), y, prior)
        for _ in range(200):
            chain.advance(5)
        shares.append(np.mean(chain.forest["variable"][chain.forest["splits"] > 0, 0] < 5))
    assert shares[0] < 0.6 < 0.8 < shares[1]
