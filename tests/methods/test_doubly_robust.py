"""The default method against known effects."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from propensa.methods.outcome_models.basis_terms import find_basis_terms
from propensa.sample.arrays import Sample
from tests.methods.studies import COVARIATES, ask, study, truth

DEFAULT = {"type": "doubly_robust"}


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("estimand", ["att", "ate", "atc", "ato"])
def test_each_estimand_is_found_with_exact_balance(estimand, binary):
    table = study(1500, curved=True, binary=binary)
    found, _ = ask(table, DEFAULT, estimand=estimand, propensity={"model": "column", "column": "score"})
    assert abs(found.estimate - truth(table, estimand)) < 3 * found.std_error < 0.16
    assert max(abs(row.smd_after) for row in found.balance) < 1e-6
    assert found.model.r_hat < 1.1
    assert found.reliable
    assert not found.warnings


def test_the_estimate_is_the_models_effect_plus_the_weighted_residuals():
    """For the ATT that is the treated mean, minus the weighted controls', minus the gap left in the model."""
    table = study()
    found, rows = ask(table, DEFAULT)
    assert rows.weight_m[table.t].to_numpy() == pytest.approx(1)
    assert rows.effect_m[table.t].mean() == pytest.approx(found.estimate)
    assert found.means.treated == pytest.approx(table.y[table.t].mean())
    weighted = np.average(table.y[~table.t], weights=rows.weight_m[~table.t])
    assert found.means.control == pytest.approx(weighted, abs=found.std_error)


def test_a_wrong_score_model_leaves_no_bias():
    errors = []
    for seed in range(12):
        table = study(400, seed, curved=True)
        found, _ = ask(table, DEFAULT)
        errors.append((found.estimate - truth(table, "att")) / found.std_error)
    assert abs(np.mean(errors)) < 0.8
    assert 0.5 < np.std(errors) < 1.5


def test_balance_that_cannot_be_reached_is_relaxed_not_forced():
    table = study()
    table["c"] += 4 * table.t
    found, rows = ask(table, DEFAULT)
    assert np.isfinite(rows.weight_m).all()
    assert "balance_relaxed" in {warning.code for warning in found.warnings}
    assert found.effective_sample_size.control > 5
    assert found.interval.lower < truth(table, "att") < found.interval.upper
    assert not found.reliable


def test_a_rare_treatment_keeps_its_sign_and_reports_poor_overlap():
    rng = np.random.default_rng(6)
    table = study(3000)
    table["t"] = rng.random(3000) < expit(-3.8 - 1.7 * table.a)
    table["y"] = table.a + np.sin(table.b) / 3 + 0.4 * table.t + 0.7 * rng.normal(size=3000)
    assert table.t.mean() < 0.08 and table.y[table.t].mean() < table.y.mean()
    found, _ = ask(table, DEFAULT, estimand="ate")
    assert abs(found.estimate - 0.4) < min(3 * found.std_error, 0.4)
    assert "poor_overlap" in {warning.code for warning in found.warnings}


def test_more_covariates_than_either_arm_has_rows():
    table = study(120)
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(120, 100))).add_prefix("noise")
    spec = {"covariates": [*COVARIATES, *noise], "propensity": {"model": "logistic", "penalty": 50}}
    found, _ = ask(table.join(noise), DEFAULT, **spec)
    assert abs(found.estimate - truth(table, "att")) < 3 * found.std_error < 2


def test_the_outcomes_units_do_not_matter():
    table = study()
    plain, _ = ask(table, DEFAULT)
    scaled, _ = ask(table.assign(y=1e9 + 1e4 * table.y), DEFAULT)
    assert scaled.estimate / 1e4 == pytest.approx(plain.estimate, abs=plain.std_error / 4)
    assert scaled.std_error / 1e4 == pytest.approx(plain.std_error, rel=0.1)


def sample_of(x, treated):
    return Sample(np.arange(len(x)), treated, x, (), np.zeros(x.shape[1]), np.ones(x.shape[1]), ())


def test_a_product_is_found_among_many_terms_and_little_in_noise():
    rng = np.random.default_rng(4)
    x, noise = rng.normal(size=(2000, 25)), rng.normal(size=2000)
    sample, everyone = sample_of(x, rng.random(2000) < 0.4), np.ones(2000, bool)
    basis = find_basis_terms(sample, x[:, 3] * x[:, 17] + x[:, 0] + noise, everyone)
    assert np.corrcoef(basis[:, 0], x[:, 3] * x[:, 17])[0, 1] > 0.99
    assert find_basis_terms(sample, x[:, 0] + noise, everyone).shape[1] <= 2


def test_basis_terms_are_chosen_without_the_held_out_outcomes():
    rng = np.random.default_rng(5)
    x, training = rng.normal(size=(1000, 5)), np.arange(1000) % 2 == 0
    sample, y = sample_of(x, rng.random(1000) < 0.4), x[:, 0] ** 2 + rng.normal(size=1000)
    other = np.where(training, y, 10 * x[:, 1] * x[:, 2])
    assert np.array_equal(find_basis_terms(sample, y, training), find_basis_terms(sample, other, training))
