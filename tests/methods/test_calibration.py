"""Calibration against a general optimiser, and entropy balancing against R's WeightIt."""

import numpy as np
import pytest
from scipy.optimize import minimize

from propensa.methods.calibration import calibrate_weights
from propensa.methods.entropy import balance_entropy
from propensa.run import Run
from propensa.spec.methods import EntropyBalancing
from tests.methods.samples import REFERENCE, in_file_order, published, sample_of, synthetic


def arm(rows=500):
    rng = np.random.default_rng(0)
    return rng.normal(size=(rows, 3)), rng.uniform(0.2, 3, rows)


def entropy(sample, estimand):
    return balance_entropy(sample, np.full(len(sample), 0.5), EntropyBalancing(estimand=estimand), Run())


@pytest.mark.parametrize("ridge", [0.0, 0.05, np.array([0.0, 0.3, 0.01])])
def test_the_weights_solve_the_primal_problem(ridge):
    x, base = arm(25)
    target = np.array([0.3, -0.2, 0.1])
    soft = np.broadcast_to(ridge, 3) > 0

    def loss(weights):
        gap = (weights @ x - target)[soft]
        return weights @ np.log(weights * base.sum() / base) + gap @ (gap / np.broadcast_to(ridge, 3)[soft]) / 2

    exact = {"type": "eq", "fun": lambda weights: np.append((weights @ x - target)[~soft], weights.sum() - 1)}
    expected = minimize(loss, base / base.sum(), method="SLSQP", bounds=[(1e-9, 1)] * 25, constraints=exact, tol=1e-14)
    fit = calibrate_weights(x, base, target, ridge)
    assert fit.converged
    assert fit.weights == pytest.approx(expected.x, abs=1e-6)


def test_constant_collinear_and_rescaled_columns_change_nothing():
    x, base = arm()
    target = np.array([0.5, -0.4, 0.2])

    def padded(x):
        return np.column_stack([x * [1e6, 1, 1e-4], x[:, 0] - x[:, 1], np.full(len(x), 0.1)])

    fit = calibrate_weights(padded(x), base, padded(target[None])[0])
    assert fit.converged
    assert fit.weights == pytest.approx(calibrate_weights(x, base, target).weights, rel=1e-7)


def test_a_level_that_the_target_lacks_loses_its_weight():
    x, base = arm()
    rare = x[:, 2] > 1
    fit = calibrate_weights(np.column_stack([x[:, :2], rare]), base, np.array([0.3, 0.3, 0]))
    assert fit.converged
    assert fit.weights[rare].sum() < 1e-9


@pytest.mark.parametrize("extra", [lambda x: np.zeros(len(x)), lambda x: x[:, 0], lambda x: -np.abs(x[:, 0])])
def test_an_impossible_target_is_reported_and_a_ridge_relaxes_it(extra):
    x, base = arm()
    x, target = np.column_stack([x, extra(x)]), np.array([0.1, 0.2, 0.2, 0.5])
    strict, relaxed = calibrate_weights(x, base, target), calibrate_weights(x, base, target, 1e-3)
    assert not strict.converged
    assert strict.weights.sum() == pytest.approx(1)
    assert relaxed.converged
    assert (relaxed.weights @ x)[1:3] == pytest.approx(0.2, abs=0.01)


def test_base_weights_that_span_many_magnitudes_still_converge():
    x, _ = arm()
    fit = calibrate_weights(x, np.exp(12 * x[:, 0]), np.zeros(3))
    assert fit.converged
    assert fit.weights @ x == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("estimand", ["att", "ate"])
@pytest.mark.parametrize("dataset", REFERENCE)
def test_entropy_balancing_gets_the_weights_and_standard_error_of_weightit(dataset, estimand):
    sample, _, y = published(dataset)
    design, expected = entropy(sample, estimand), REFERENCE[dataset]["weighting"][f"entropy_{estimand}"]
    assert in_file_order(sample, design.weights)[:10] == pytest.approx(expected["weights"]["first_10"])
    assert design.weights.max() == pytest.approx(expected["weights"]["max"])

    influence = np.zeros(len(y))
    for sign, rows in ((1, sample.treated), (-1, ~sample.treated)):
        weights = design.weights[rows]
        influence[rows] = sign * weights * (y[rows] - np.average(y[rows], weights=weights)) / weights.sum()
    influence += design.weight_model(influence[:, None])[:, 0]
    effect = expected["effects"][REFERENCE[dataset]["spec"]["outcome"]]["unadjusted"]["mean_difference"]
    assert np.linalg.norm(influence) == pytest.approx(effect["se_m_estimation"])


def test_for_the_controls_effect_the_treated_take_the_controls_means():
    sample, _ = synthetic(np.random.default_rng(1), 400)
    weights, treated = entropy(sample, "atc").weights, sample.treated
    assert np.all(weights[~treated] == 1)
    assert np.average(sample.x[treated], 0, weights[treated]) == pytest.approx(sample.x[~treated].mean(axis=0))


def test_a_level_seen_only_among_the_treated_relaxes_the_balance_and_is_named():
    healthy, _ = synthetic(np.random.default_rng(2), 600)
    treated = healthy.treated
    sample = sample_of({"sat": healthy.x[:, 0], "honours": treated * (healthy.x[:, 1] > 1) * 1.0}, treated)
    design = entropy(sample, "att")
    assert [(warning.code, warning.columns) for warning in design.warnings] == [("balance_relaxed", ["honours"])]
    sat = sample.x[:, 0]
    assert np.average(sat[~treated], 0, design.weights[~treated]) == pytest.approx(sat[treated].mean(), abs=0.01)
    assert entropy(sample, "atc").warnings == ()
