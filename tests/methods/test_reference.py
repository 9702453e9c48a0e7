"""End to end against what R's MatchIt, WeightIt, cobalt, sandwich and sensemakr compute."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from statsmodels.tools.numdiff import approx_fprime_cs

from propensa import Spec, analyze_with_rows

DATA = Path(__file__).parents[1] / "data"
REFERENCE = json.loads((DATA / "reference.json").read_text())["datasets"]
ADJUSTMENTS = {"none": "unadjusted", "additive": "adjusted", "interacted": "interacted"}
ERRORS = {"matched_sets": "se_cluster_pair", "hc3": "se_hc3", "m_estimation": "se_m_estimation"}

PAIRS = {"type": "matching", "distance": "propensity", "caliper": None}
WEIGHTS = {"type": "weighting", "stabilize": False, "truncate": None}
METHODS = {
    "nearest": PAIRS,
    "nearest_logit": PAIRS | {"distance": "logit"},
    "caliper_logit": {"type": "matching"},
    "replacement": PAIRS | {"replace": True},
    "ratio_2": PAIRS | {"ratio": 2},
    "exact_nearest": PAIRS | {"exact": ["education"]},
    "mahalanobis": PAIRS | {"distance": "mahalanobis", "order": "data"},
    "mahalanobis_replacement": PAIRS | {"distance": "mahalanobis", "replace": True},
    "cem_sturges": {"type": "coarsened_exact"},
    "cem_3_bins": {"type": "coarsened_exact", "bins": 3},
    "subclass_6": {"type": "subclassification"},
    "subclass_6_ate": {"type": "subclassification", "estimand": "ate"},
    **{estimand: WEIGHTS | {"estimand": estimand} for estimand in ("att", "ate", "atc", "ato")},
    "ate_stabilized": WEIGHTS | {"estimand": "ate", "stabilize": True},
    "ate_truncated_type7": WEIGHTS | {"estimand": "ate", "truncate": {"lower": 0.01, "upper": 0.99}},
    "entropy_att": {"type": "entropy_balancing"},
    "entropy_ate": {"type": "entropy_balancing", "estimand": "ate"},
}


def case(dataset, name):
    return (REFERENCE[dataset]["matching"] | REFERENCE[dataset]["weighting"])[name]


CASES = [
    (dataset, name)
    for dataset in REFERENCE
    for name in METHODS
    if not case(dataset, name).get("ties", {}).get("estimate_changes")
]


def close(expected, rel=1e-6):
    return pytest.approx(expected, rel=rel, abs=1e-12)


def analyse(dataset, methods, **more):
    given = REFERENCE[dataset]["spec"]
    spec = Spec(
        treatment={"column": given["treatment"]},
        outcomes=[{"column": given[key]} for key in ("outcome", "binary_outcome") if key in given],
        covariates=given["covariates"],
        propensity={"model": "logistic"},
        methods=methods,
        **more,
    )
    return analyze_with_rows(pd.read_csv(DATA / f"{dataset}.csv"), spec)


@cache
def with_each_adjustment(dataset, name):
    method = METHODS[name] | ({"exact": [REFERENCE[dataset]["spec"]["exact"]]} if "exact" in METHODS[name] else {})
    return analyse(dataset, [method | {"name": kind, "adjustment": kind} for kind in ADJUSTMENTS])


@pytest.mark.parametrize("dataset", REFERENCE)
def test_scores_equal_glm(dataset):
    scores = with_each_adjustment(dataset, "att").rows["propensity"].to_numpy()
    expected = REFERENCE[dataset]["propensity"]
    assert scores[:10] == close(expected["first_10"])
    assert [scores.min(), scores.max()] == close(expected["range"])


@pytest.mark.parametrize(("dataset", "name"), CASES)
def test_weights_and_balance_equal_cobalt(dataset, name):
    analysis, expected = with_each_adjustment(dataset, name), case(dataset, name)
    estimate = analysis.result.outcomes[0].estimates[0]
    assert dict(estimate.used) == expected["n"]
    assert dict(estimate.effective_sample_size) == close(expected["ess"])
    assert analysis.rows["weight_none"].to_numpy()[:10] == close(expected["weights"]["first_10"])
    assert estimate.smd_denominator == expected["balance"]["smd_denominator"]
    rows = {f"{row.covariate}_{row.level}" if row.level else row.covariate: row for row in estimate.balance}
    assert set(rows) == set(expected["balance"]["covariates"])
    for label, figures in expected["balance"]["covariates"].items():
        for key, figure in figures.items():
            # R stops at about 1e-8 where balance is exact.
            wanted = figure if figure is None else pytest.approx(figure, rel=1e-6, abs=1e-7)
            assert getattr(rows[label], key) == wanted, (label, key)


@pytest.mark.parametrize(("dataset", "name"), CASES)
def test_effects_and_errors_equal_marginaleffects(dataset, name):
    expected, compared = case(dataset, name), 0
    for outcome in with_each_adjustment(dataset, name).result.outcomes:
        for estimate in outcome.estimates:
            model = expected["effects"][outcome.column][ADJUSTMENTS[estimate.name]]
            codes = {warning.code for warning in estimate.warnings}
            if model is None or codes & {"linear_probability_model", "adjustment_reduced"}:
                continue  # too few rows or events for R's model
            error = ERRORS[estimate.error_method]
            assert error == expected["recommended_se"].replace("hc0", "hc3")
            found = {"mean_difference": (estimate.estimate, estimate.std_error)}
            found["risk_difference"] = found["mean_difference"]
            for key, ratio in (
                ("log_risk_ratio", estimate.risk_ratio),
                ("log_odds_ratio", estimate.odds_ratio),
            ):
                found[key] = ratio and (np.log(ratio.estimate), ratio.log_std_error)
            for measure, figures in model.items():
                assert found[measure][0] == close(figures["estimate"]), (estimate.name, measure)
                if error in figures and not (error == "se_cluster_pair" and expected["ties"]["pairs_change"]):
                    # R's numerical derivatives are off by more in this one; an exact test of it is below.
                    rel = 2e-6 if (name, estimate.name, measure) == ("ato", "additive", "log_odds_ratio") else 1e-6
                    assert found[measure][1] == close(figures[error], rel), (estimate.name, measure)
                    compared += 1
    assert compared >= (9 if dataset == "nhefs" and not name.startswith("cem") else name != "ratio_2")


def test_rows_give_the_pairs_that_matchit_makes():
    rows = with_each_adjustment("nhefs", "caliper_logit").rows.to_pandas()
    rows = rows[rows.outcome == "wt82_71"].dropna(subset="set_none")
    found = rows.pivot(index="set_none", columns="treated", values="row")
    pairs = case("nhefs", "caliper_logit")["pairs"]
    expected = zip(pairs["treated_row"], pairs["control_row"], strict=True)
    assert set(zip(found[True], found[False], strict=True)) == set(expected)


@pytest.mark.parametrize("dataset", REFERENCE)
def test_robustness_value_and_benchmark_equal_sensemakr(dataset):
    expected = REFERENCE[dataset]["sensemakr"]
    methods = [{"type": "outcome_model", "learner": "ols"}]
    outcome = analyse(dataset, methods, benchmark=REFERENCE[dataset]["spec"]["benchmark"]).result.outcomes[0]
    assert outcome.sensitivity.robustness_value_interval == close(expected["stats"]["rv_qa"])
    assert outcome.estimates[0].estimate == close(expected["stats"]["estimate"])
    for found in (outcome.sensitivity, outcome.estimates[0].sensitivity):
        assert found.robustness_value == close(expected["stats"]["rv_q"])
        assert found.benchmark.treatment_r_squared == close(expected["bound"]["r2dz.x"])
        assert found.benchmark.outcome_r_squared == close(expected["bound"]["r2yz.dx"])
        assert found.benchmark.adjusted_estimate == close(expected["bound"]["adjusted_estimate"])


def test_e_value_equals_its_formula_in_r():
    estimate = with_each_adjustment("nhefs", "ate").result.outcomes[1].estimates[0]
    expected = REFERENCE["nhefs"]["e_value"]["weighting_ate"]
    assert [estimate.risk_ratio.interval.lower, estimate.risk_ratio.interval.upper] == close(expected["ci"])
    assert estimate.sensitivity.e_value == close(expected["point"])
    assert estimate.sensitivity.e_value_interval == close(expected["ci_limit"])


def test_the_raw_gap_equals_lm():
    found = with_each_adjustment("nhefs", "att").result.outcomes[0].unadjusted
    expected = REFERENCE["nhefs"]["unweighted"]["effects"]["wt82_71"]["unadjusted"]["mean_difference"]
    assert (found.estimate, found.std_error) == close((expected["estimate"], expected["se_hc3"]))


def test_m_estimation_equals_stacked_equations_with_exact_derivatives():
    given, data = REFERENCE["nhefs"]["spec"], pd.read_csv(DATA / "nhefs.csv")
    x = pd.get_dummies(data[given["covariates"]], drop_first=True).astype(float)
    x = sm.add_constant((x - x.mean()) / x.std()).to_numpy()
    t, y, k = data[given["treatment"]].to_numpy(), data[given["binary_outcome"]].to_numpy(), x.shape[1]
    both = np.column_stack([x, t])

    def risk(log_odds):
        return 1 / (1 + np.exp(-log_odds))

    def equations(theta):
        score = risk(x @ theta[:k])
        residual = np.where(t, 1 - score, score) * (y - risk(both @ theta[k:]))
        return np.column_stack([x * (t - score)[:, None], both * residual[:, None]])

    def log_odds_ratio(theta):
        one, zero = (weights @ risk(x @ theta[k:-1] + arm * theta[-1]) / weights.sum() for arm in (1, 0))
        return np.log(one / (1 - one) * (1 - zero) / zero)

    scores = sm.Logit(t, x).fit(disp=0, tol=1e-13)
    weights = np.abs(t - scores.predict())
    theta = np.append(scores.params, sm.GLM(y, both, sm.families.Binomial(), var_weights=weights).fit(tol=1e-13).params)
    slopes = approx_fprime_cs(theta, lambda theta: equations(theta).sum(axis=0))
    influence = equations(theta) @ np.linalg.solve(slopes.T, approx_fprime_cs(theta, log_odds_ratio).ravel())
    found = with_each_adjustment("nhefs", "ato").result.outcomes[1].estimates[1]
    assert found.odds_ratio.log_std_error == pytest.approx(np.linalg.norm(influence), rel=1e-9)
