"""Each learner against an independent reference and against known effects."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor

from propensa.methods.outcome_models import bart
from tests.methods.studies import COVARIATES, ask, model, study, truth

EVERY_METHOD = {kind: {"type": kind} for kind in ("doubly_robust", "aipw")}
EVERY_METHOD |= {name: model(name) for name in ("bart", "ols", "knn", "mlp")}
every_method = pytest.mark.parametrize("method", EVERY_METHOD.values(), ids=EVERY_METHOD)


def standardised(columns):
    return ((columns - columns.mean()) / columns.std(ddof=0)).to_numpy(float)


def codes(estimate):
    return {warning.code for warning in estimate.warnings}


@pytest.mark.parametrize("binary", [False, True])
def test_ols_is_the_treatments_regression_coefficient(binary):
    table = study(binary=binary)
    reference = smf.ols("y ~ t + a + b + c", table.astype(float)).fit(cov_type="HC3")
    found, rows = ask(table, model("ols"))
    assert found.estimate == pytest.approx(reference.params["t"])
    assert found.std_error == pytest.approx(reference.bse["t"])
    assert rows.effect_m.to_numpy() == pytest.approx(reference.params["t"])
    assert 1 < found.model.rmse / reference.resid.std(ddof=0) < 1.05


def test_ols_for_each_arm_is_two_regressions():
    table = study()
    one, zero = (smf.ols("y ~ a + b + c", table[arm]).fit().predict(table) for arm in (table.t, ~table.t))
    found, rows = ask(table, model("ols", per_arm=True, estimand="atc"))
    assert rows.effect_m.to_numpy() == pytest.approx(one - zero)
    assert found.estimate == pytest.approx((one - zero)[~table.t].mean())
    spread = (one - table.y)[~table.t].std()
    assert found.individual_effects.observed_minus_counterfactual_sd == pytest.approx(spread)


@pytest.mark.parametrize(("distance", "power"), [("euclidean", 2), ("manhattan", 1), ("minkowski", 3)])
def test_knn_with_the_treatment_flipped_is_scikit_learns(distance, power):
    table = study()
    points = standardised(table[[*COVARIATES, "t"]].astype(float))
    reference = KNeighborsRegressor(7, p=power).fit(points, table.y)
    one, zero = (
        reference.predict(np.column_stack([points[:, :-1], np.full(len(table), flag)]))
        for flag in (points[:, -1].max(), points[:, -1].min())
    )
    _, rows = ask(table, model("knn", k=7, distance=distance, per_arm=False))
    assert rows.effect_m.to_numpy() == pytest.approx(one - zero)


def test_knn_for_each_arm_corrects_its_neighbours_by_regression():
    table = study(curved=True)
    x, predictions = standardised(table[COVARIATES]), []
    for arm in (table.t, ~table.t):
        line = LinearRegression().fit(x[arm], table.y[arm]).predict(x)
        predictions.append(line + KNeighborsRegressor(10).fit(x[arm], (table.y - line)[arm]).predict(x))
    assert ask(table, model("knn"))[1].effect_m.to_numpy() == pytest.approx(predictions[0] - predictions[1])


def test_a_flag_lost_among_many_covariates_is_reported_and_the_interval_still_covers():
    table = study(1500)
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(1500, 60))).add_prefix("noise")
    found, _ = ask(table.join(noise), model("knn", per_arm=False), covariates=[*COVARIATES, *noise], estimand="ate")
    assert "neighbors_biased" in codes(found)
    assert found.estimate < 0.85 * truth(table, "ate") < truth(table, "ate") < found.interval.upper


def test_knn_intervals_cover():
    errors = []
    for seed in range(100):
        table = study(300, seed)
        found, _ = ask(table, model("knn"))
        errors.append((found.estimate - truth(table, "att")) / found.std_error)
    assert np.sqrt(np.mean(np.square(errors))) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize(
    "method",
    [
        model("bart"),
        model("bart", per_arm=True),
        model("mlp"),
        model("mlp", per_arm=False, activation="tanh", layers=[16, 8]),
        model("mlp", activation="sigmoid", layers=[8]),
    ],
    ids=str,
)
def test_flexible_learners_find_uneven_effects_behind_a_curved_confounder(method):
    table = study(1000, curved=True)
    found, rows = ask(table, method)
    line, _ = ask(table, model("ols", per_arm=True))
    assert abs(found.estimate - truth(table, "att")) < 3 * found.std_error < 0.3
    assert abs(found.estimate - truth(table, "att")) < abs(line.estimate - truth(table, "att")) / 2
    assert np.corrcoef(rows.effect_m, table.effect)[0, 1] > 0.8
    assert found.estimate == pytest.approx(rows.effect_m[table.t].mean())
    assert 0.45 < found.model.rmse < 0.8 * line.model.rmse  # the noise's SD is 0.5


@pytest.mark.parametrize("learner", ["bart", "knn", "mlp"])
def test_a_binary_outcome_gives_a_risk_difference(learner):
    table = study(binary=True)
    found, rows = ask(table, model(learner))
    assert abs(found.estimate - truth(table, "att")) < 3 * found.std_error < 0.2
    assert rows.effect_m.abs().max() <= 1
    assert found.risk_ratio.estimate > 1
    assert 0.7 < found.model.auc < 0.92


@every_method
def test_held_out_fit_finds_nothing_in_noise(method):
    table = study(300).assign(y=np.random.default_rng(2).normal(size=300))
    assert ask(table, method)[0].model.r_squared < 0.02


@every_method
def test_a_tiny_arm_without_events_gets_a_finite_unreliable_answer(method):
    table = study(80, binary=True)
    table["t"] = np.arange(80) < 4
    found, _ = ask(table.assign(y=table.y & ~table.t), method)
    assert found.interval.lower < found.estimate < found.interval.upper
    assert not found.reliable


def test_more_neighbours_than_rows_uses_them_all_and_says_so():
    assert "fewer_neighbors" in codes(ask(study(100), model("knn", k=80))[0])


def test_chains_run_longer_while_they_disagree_and_say_so_if_they_still_do(monkeypatch):
    table = study(300)
    usual, _ = ask(table, model("bart"))
    assert usual.model.r_hat < 1.05
    assert "not_converged" not in codes(usual)
    monkeypatch.setattr(bart, "FEWEST_EFFECTIVE_DRAWS", 10**6)
    monkeypatch.setattr(bart, "TOLERATED_ERROR", 0)
    longer, _ = ask(table, model("bart"))
    assert longer.model.effective_draws > 1.3 * usual.model.effective_draws
    assert "not_converged" in codes(longer)
