"""The other hand-written numerics, each against a library or a slow reference."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import expit, logit, softmax
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.svm import LinearSVC

from propensa.kernels import network
from propensa.kernels.neighbors import nearest_rows
from propensa.learners.classifiers import naive_bayes, svm
from propensa.learners.propensity.balancing import TOLERANCE, balance_scores
from propensa.learners.propensity.stacking import mixture_weights
from tests.learners.samples import sample_of, training_of

ACTIVATIONS = {"relu": lambda values: np.maximum(values, 0), "tanh": np.tanh, "sigmoid": expit}


@pytest.mark.parametrize("power", [1, 2, 3, 1.5])
@pytest.mark.parametrize(("rows", "k"), [(900, 1), (900, 40), (7, 10)])
def test_nearest_rows_equal_a_full_sort(power, rows, k):
    rng = np.random.default_rng(0)
    reference, queries = rng.normal(size=(rows, 5)), rng.normal(size=(400, 5))
    distances = cdist(queries, reference, "minkowski", p=power)
    found = np.take_along_axis(distances, nearest_rows(reference, queries, k, power), axis=1)
    np.testing.assert_allclose(found, np.sort(distances)[:, :k], atol=1e-4)


def test_of_tied_neighbours_the_earlier_come_first():
    points = np.random.default_rng(0).integers(-1, 2, (500, 3)).astype(float)
    expected = np.argsort(cdist(points, points), kind="stable")[:, :30]
    assert (nearest_rows(points, points, 30) == expected).all()


def slow_network(parameters, sizes, activation, x):
    for layer, (fan_in, units) in enumerate(zip(sizes[:-1], sizes[1:], strict=True)):
        weights, biases, parameters = np.split(parameters, [fan_in * units, (fan_in + 1) * units])
        x = (ACTIVATIONS[activation](x) if layer else x) @ weights.reshape(fan_in, units) + biases
    return x[:, 0]


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_network_training_equals_adam_on_numerical_gradients(activation, loss):
    rng = np.random.default_rng(1)
    # As many rows as a batch, repeated, so that no step depends on the order.
    x, offset = rng.normal(size=(network.BATCH, 3)).astype("f4"), rng.normal(size=network.BATCH).astype("f4")
    y, sizes = (x[:, 0] * x[:, 1] > 0).astype("f4"), np.array([3, 4, 3, 1])
    start = rng.normal(0, 0.7, 35).astype("f4")
    found, mean, decays = start.copy(), np.zeros(35, "f4"), np.full(35, 0.05, "f4")
    order, moments = np.tile(np.arange(network.BATCH), 10), np.zeros((2, 35), "f4")
    kind = list(ACTIVATIONS).index(activation)
    network._descend(x, y, offset, order, sizes, kind, loss == "logistic", found, decays, moments, 0, 0.01, mean)

    def objective(parameters):
        output = slow_network(parameters, sizes, activation, x) + offset
        losses = np.logaddexp(0, output) - y * output if loss == "logistic" else (output - y) ** 2 / 2
        return losses.mean() + 0.05 * parameters @ parameters / 2

    path, first, second = [start.astype(float)], 0, 0
    for step in range(1, 11):
        slope = np.array([objective(path[-1] + h) - objective(path[-1] - h) for h in 1e-6 * np.eye(35)]) / 2e-6
        first, second = 0.9 * first + 0.1 * slope, 0.99 * second + 0.01 * slope**2
        path.append(path[-1] - 0.01 * first / (1 - 0.9**step) / np.sqrt(second / (1 - 0.99**step)))
    np.testing.assert_allclose(found, path[-1], atol=1e-4)
    np.testing.assert_allclose(mean, np.mean(path[1:], axis=0), atol=1e-4)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_a_fitted_network_learns_a_product_and_predicts_from_its_parameters(activation):
    rng = np.random.default_rng(0)
    x, queries = rng.uniform(-2, 2, (2, 4000, 3))
    fitted = network.fit_network(x, x[:, 0] * x[:, 1] + rng.normal(0, 0.3, 4000), [16], activation, "squared", rng)
    found = fitted.predict(queries)
    np.testing.assert_allclose(found, slow_network(fitted.parameters, [3, 16, 1], activation, queries), atol=2e-3)
    assert np.mean((found - queries[:, 0] * queries[:, 1]) ** 2) < 0.05


def test_the_svm_equals_liblinear_on_whitened_kernel_features():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(600, 4)).astype("f4")
    sign = np.where(points[:, 0] * points[:, 1] + rng.normal(0, 0.7, 600) > 0.3, 1.0, -1.0)
    features = svm._features(points, points[:30])
    kernel = rbf_kernel(points, points[:30], gamma=svm.GAMMA).astype(float)
    whitened = kernel @ np.linalg.inv(np.linalg.cholesky(kernel[:30])).T
    for penalty, weights in zip(svm.PENALTIES, svm.solve_path(features, sign).T, strict=True):
        peer = LinearSVC(C=1 / (2 * penalty), intercept_scaling=100, dual=False, tol=1e-10).fit(whitened, sign)
        np.testing.assert_allclose(features @ weights, peer.decision_function(whitened), atol=0.02)


def test_naive_bayes_is_scikit_learn_out_of_fold_but_for_its_calibration():
    rng = np.random.default_rng(0)
    y = rng.random(6000) < 0.3
    numbers = rng.uniform(-1, 1, (6000, 2)) * (1 + np.outer(y, [0.3, 0])) + np.outer(y, [0, 0.3])
    flags = rng.random((6000, 2)) < 0.2 + np.outer(y, [0.3, -0.1])
    data = training_of(sample_of(np.column_stack([numbers, flags]), y))

    def evidence(fold):
        rows, queries = data.outside(fold), data.inside(fold)
        parts = (GaussianNB(), numbers), (BernoulliNB(), flags)
        return sum(logit(model.fit(x[rows], y[rows]).predict_proba(x[queries])[:, 1]) for model, x in parts)

    assert np.corrcoef(logit(naive_bayes.predict(data).held_out), data.by_fold(evidence))[0, 1] > 0.99999


@pytest.mark.parametrize("seed", range(5))
def test_mixture_weights_equal_a_general_optimiser(seed):
    rng = np.random.default_rng(seed)
    likelihoods, prior = rng.beta(rng.uniform(1, 4, (5, 1)), 2, (5, 300)), np.array([2, 0.02, 0.02, 0.02, 0.02])
    likelihoods[4] = likelihoods[3]  # two learners may be alike

    def loss(free):
        return -np.log(softmax(free) @ likelihoods).sum() - prior @ np.log(softmax(free))

    expected = softmax(minimize(loss, np.zeros(5), jac="3-point", tol=1e-9).x)
    np.testing.assert_allclose(mixture_weights(likelihoods, prior), expected, atol=1e-3)


def test_the_balancing_step_is_a_lasso_with_the_scores_as_offset():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(size=(800, 8)), rng.random(800) < 0.02])
    scores = expit(x[:, 0] - 1)
    y = 1.0 * (rng.random(800) < expit(x[:, 0] + 0.4 * x[:, 1] - 0.8))
    penalty = TOLERANCE * np.sqrt(scores * (1 - scores) @ x**2)
    model = sm.GLM(y, sm.add_constant(x), sm.families.Binomial(), offset=logit(scores))
    expected = model.fit_regularized(alpha=np.append(0, penalty) / 800, cnvrg_tol=1e-8)
    found = balance_scores(x, y, scores)
    np.testing.assert_allclose(found, model.predict(expected.params), atol=3e-3)
    assert np.abs((y - scores) @ x / penalty).max() > 5
    assert np.abs((y - found) @ x / penalty).max() < 1.03
