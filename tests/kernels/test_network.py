"""The network, against a slow one in double precision."""

import numpy as np
import pytest
from scipy.special import expit

from propensa.kernels import network

ACTIVATIONS = {"relu": lambda values: np.maximum(values, 0), "tanh": np.tanh, "sigmoid": expit}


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
    network._adam(x, y, offset, order, sizes, kind, loss == "logistic", found, decays, moments, 0, 0.01, mean)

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
