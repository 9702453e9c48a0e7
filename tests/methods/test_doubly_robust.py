"""The default method against known effects and a slow twin."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from propensa.kernels.bart import posterior
from propensa.methods import doubly_robust
from propensa.methods.outcome_models.basis_terms import find_basis_terms
from propensa.sample.arrays import Sample
from tests.methods import twin
from tests.methods.studies import COVARIATES, TRUE_SCORE, ask, model, study, truth

DEFAULT = {"type": "doubly_robust"}


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("estimand", ["att", "ate", "atc", "ato"])
def test_each_estimand_is_found_with_exact_balance(estimand, binary):
    table = study(1500, curved=True, binary=binary)
    found, _ = ask(table, DEFAULT, estimand=estimand, propensity=TRUE_SCORE)
    assert abs(found.estimate - truth(table, estimand)) < 3 * found.std_error < 0.16
    assert max(abs(row.smd_after) for row in found.balance) < 1e-6
    assert found.model.r_hat < 1.1
    assert found.reliable
    assert not found.warnings


@pytest.mark.parametrize(
    ("estimand", "binary", "cluster"),
    [("att", False, None), ("ate", False, "section"), ("atc", True, None), ("ato", False, None)],
)
def test_the_estimate_and_error_equal_a_slow_twins_on_the_same_draws(monkeypatch, estimand, binary, cluster):
    draws, given, draw, weigh = [], [], posterior.Sampler.draw, doubly_robust.calibrated_weights

    def recorded(sampler, spacing, measure, run):
        draws.clear()
        return draw(sampler, spacing, lambda predictions: draws.append(predictions) or measure(predictions), run)

    monkeypatch.setattr(posterior.Sampler, "draw", recorded)
    monkeypatch.setattr(doubly_robust, "calibrated_weights", lambda *both: given.extend(both) or weigh(*both))
    table = study(400, curved=True, binary=binary).assign(section=np.arange(400) % 20)
    found, _ = ask(table, DEFAULT, estimand=estimand, cluster=cluster, propensity=TRUE_SCORE)
    task, basis = given
    rows = task.sample
    expected = twin.doubly_robust(
        rows.x, basis, rows.treated, task.score, task.outcome.y, rows.cluster, draws, estimand
    )
    assert (found.estimate, found.std_error) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("estimand", ["att", "ate"])
@pytest.mark.parametrize("kind", ["doubly_robust", "aipw"])
def test_a_wrong_outcome_model_leaves_no_bias(monkeypatch, kind, estimand):
    class BlindToCovariates(posterior.PotentialOutcomes):
        def __init__(self, data, treated, training, prior, rng):
            self.chains, self.rng, self.ones = [], rng, np.ones(len(treated))
            self.means = [data.y[training & arm].mean() for arm in (treated, ~treated)]

        def predict(self):
            return np.outer(self.rng.normal(self.means, 0.01), self.ones)

    monkeypatch.setattr(posterior, "PotentialOutcomes", BlindToCovariates)
    table = study(8000, curved=True)
    alone, _ = ask(table, model("bart"), estimand=estimand)
    corrected, _ = ask(table, {"type": kind}, estimand=estimand, propensity=TRUE_SCORE)
    assert alone.estimate - truth(table, estimand) > 1
    assert corrected.estimate == pytest.approx(truth(table, estimand), abs=0.2)


def test_the_treated_keep_their_weight_and_mean_and_their_effects_average_to_the_estimate():
    table = study()
    found, rows = ask(table, DEFAULT)
    assert rows.weight_m[table.t].to_numpy() == pytest.approx(1)
    assert rows.effect_m[table.t].mean() == pytest.approx(found.estimate)
    assert found.means.treated == pytest.approx(table.y[table.t].mean())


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
