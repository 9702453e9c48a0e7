"""Augmented weighting against DoubleML, and against known effects in a population."""

import doubleml
import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression, LogisticRegression

from propensa.kernels.bart import posterior
from propensa.methods import aipw
from propensa.methods.outcome_models.task import Task
from propensa.sample.arrays import Outcome
from tests.methods.samples import sample_of
from tests.methods.studies import COVARIATES, TRUE_SCORE, ask, study

AIPW = {"type": "aipw"}


@pytest.mark.parametrize(("estimand", "binary"), [("ate", False), ("att", False), ("atc", False), ("att", True)])
def test_the_estimate_and_interval_equal_doubleml_on_the_same_folds_and_predictions(monkeypatch, estimand, binary):
    given, augment = [], aipw.augment
    monkeypatch.setattr(aipw, "augment", lambda *arguments: given.extend(arguments) or augment(*arguments))
    table = study(400, binary=binary)
    if not binary:  # a row in each arm whose weight gets capped
        table.loc[[table.t.idxmin(), table.t.idxmax()], "score"] = 0.999, 0.001
    found, _ = ask(table, AIPW, estimand=estimand, propensity=TRUE_SCORE)
    task, (one, zero) = given
    treated, score, sign = task.sample.treated, task.score, 1
    if estimand == "atc":  # the effect on the treated, with the arms exchanged
        treated, score, sign, one, zero = ~treated, 1 - score, -1, zero, one

    data = doubleml.DoubleMLData.from_arrays(task.sample.x, task.outcome.y, treated.astype(float))
    irm = doubleml.DoubleMLIRM(
        data, LinearRegression(), LogisticRegression(), score="ATE" if estimand == "ate" else "ATTE"
    )
    irm.set_sample_splitting([(np.flatnonzero(task.folds != k), np.flatnonzero(task.folds == k)) for k in range(5)])
    irm.fit(
        external_predictions={
            "d": {"ml_g0": zero[:, None], "ml_g1": one[:, None], "ml_m": score.clip(0.01, 0.99)[:, None]}
        }
    )
    assert (found.estimate, found.std_error) == pytest.approx((sign * irm.coef[0], irm.se[0]), rel=1e-10)
    assert [found.interval.lower, found.interval.upper] == pytest.approx(sorted(sign * irm.confint().iloc[0]))
    assert found.weights.capped == (0 if binary else 2 if estimand == "ate" else 1)


def test_no_row_is_predicted_by_a_model_that_saw_its_cluster(monkeypatch):
    seen = []

    class Marked(posterior.PotentialOutcomes):
        def __init__(self, data, treated, training, prior, rng):
            self.chains, self.training = [], training
            seen.append((set(data.cluster[training]), set(data.cluster[~training])))

        def predict(self):
            return np.outer([1.0, 0.0], np.where(self.training, np.nan, 1))

    monkeypatch.setattr(posterior, "PotentialOutcomes", Marked)
    found, _ = ask(study().assign(section=np.arange(600) % 30), AIPW, cluster="section")
    assert np.isfinite(found.estimate)
    assert [(len(learned), len(held)) for learned, held in seen] == [(24, 6)] * 5


def with_true_predictions(table, estimand, cluster=None):
    sample = sample_of(table[COVARIATES], table.t, cluster=cluster)
    task = Task(sample, Outcome("y", table.y.to_numpy(), False), table.score.to_numpy(), estimand)
    base = table.a + table.b / 2
    return aipw.augment(task, np.array([base + table.effect, base])).means.contrast("treated", "control")


def test_clustered_errors_are_those_of_the_mean_pseudo_outcome():
    table, section = study(), np.arange(600) % 25
    noise = table.y - table.a - table.b / 2 - table.effect * table.t
    pseudo = table.effect + noise * (table.t - table.score) / (table.score * (1 - table.score))
    expected = sm.OLS(pseudo, np.ones(600)).fit(cov_type="cluster", cov_kwds={"groups": section})
    found = with_true_predictions(table, "ate", section)
    assert [*found.values, *found.std_errors] == pytest.approx([*expected.params, *expected.bse])


@pytest.mark.parametrize("estimand", ["att", "ate"])
def test_the_error_is_the_spread_over_samples_from_the_population(estimand):
    """The effects vary so much that an error for the sample's own effect would be a third smaller."""
    found = [with_true_predictions(study(300, seed), estimand) for seed in range(200)]
    spread = np.std([each.values for each in found])
    assert np.mean([each.std_errors for each in found]) == pytest.approx(spread, rel=0.12)


def test_its_weights_get_the_balance_table_and_the_verdict():
    table = study(1500)
    found, rows = ask(table, AIPW)
    assert found.reliable and abs(found.balance[0].smd_after) < 0.1 < found.balance[0].smd_before
    assert rows.effect_m[table.t].mean() == pytest.approx(found.estimate)
    blind, _ = ask(table.assign(score=0.4 + table.c / 1000), AIPW, propensity=TRUE_SCORE)
    assert not blind.reliable and blind.warnings[0].code == "imbalance"
