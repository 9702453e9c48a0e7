"""Gaps in covariates."""

import json
from pathlib import Path

import numpy as np
import pytest

import propensa
from propensa.inference.joint import ARMS, JointEstimate, rubins_rules
from tests.support import record_shapes as shapes
from tests.support.record_shapes import mean_errors, quick
from tests.support.studies import codes

MICE = json.loads(Path(__file__).with_name("mice.json").read_text())
OLS = [{"type": "outcome_model", "learner": "ols"}]


@pytest.mark.parametrize(
    ("shape", "wrong_way"), [(shapes.random_gaps, "indicator"), (shapes.optional_scores, "impute")]
)
def test_the_default_is_right_where_filling_or_imputing_is_wrong(shape, wrong_way):
    assert np.abs(mean_errors(shape, runs=8)).max() < 0.035
    assert abs(mean_errors(shape, runs=4, missing_covariates=wrong_way, methods=OLS)[0]) > 0.05


def test_the_rows_that_have_the_covariate_stand_for_all_and_the_result_says_so():
    table, _, spec = shapes.draw(shapes.random_gaps, 0, **shapes.QUICK)
    # The effect is far larger for Pell students, who lack the grade more often.
    table = table.assign(
        y=table.y + table.t * table.pell, hs_gpa=table.hs_gpa.mask((table.pell == 1) & (table.index % 2 == 1))
    )
    found = propensa.analyze_with_rows(table, spec)
    outcome, treated = found.result.outcomes[0], table[table.t == 1]
    assert outcome.headline.estimate == pytest.approx(0.2 + treated.pell.mean(), abs=0.08)
    assert treated.pell.mean() - treated.dropna().pell.mean() > 0.12
    assert (outcome.sample.treated, outcome.sample.represented.treated) == (len(treated.dropna()), len(treated))
    assert (found.rows.to_pandas().excluded == "missing_covariate").equals(table.hs_gpa.isna())
    assert f"For the {len(treated)} students" in found.result.summary and "who have 'hs_gpa'" in found.result.summary


def test_gaps_in_a_covariate_that_hardly_matters_cost_no_rows_unless_dropped():
    table, _, spec = shapes.draw(shapes.healthy, 0, **shapes.QUICK)
    table["age"] = table.age.mask(table.index % 4 == 0)
    assert propensa.analyze(table, spec).outcomes[0].sample.excluded == []
    dropped = propensa.analyze(table, spec | {"missing_covariates": "drop"}).outcomes[0]
    assert dropped.estimates == propensa.analyze(table.dropna(), spec).outcomes[0].estimates
    assert dropped.sample.represented is None


def test_where_a_whole_kind_lacks_the_value_the_interval_spans_both_readings():
    filled, found = (quick(shapes.transfers_lack_grades, missing_covariates=way) for way in ("indicator", "auto"))
    assert "gaps_widen_interval" in codes(found) and found.sample.excluded == []
    assert found.headline.estimate == filled.headline.estimate
    assert found.headline.interval.upper > max(filled.headline.interval.upper + 0.1, 0.2)


def test_the_balance_table_holds_observed_values_and_counts_the_gaps():
    table, _, spec = shapes.draw(shapes.random_gaps, 0, **shapes.QUICK, missing_covariates="indicator")
    found = propensa.analyze_with_rows(table, spec)
    row, grades = found.result.outcomes[0].estimates[0].balance[0], table.hs_gpa[table.t == 0]
    assert (row.mean_control_before, row.sd_control_before) == pytest.approx((grades.mean(), grades.std()))
    assert (row.gaps_treated, row.gaps_control) == tuple(table.hs_gpa.isna().groupby(table.t).sum()[::-1])
    weights = found.rows["weight_weighting"].to_numpy()[grades.dropna().index]
    assert row.mean_control_after == pytest.approx(np.average(grades.dropna(), weights=weights))


def test_multiple_imputation_agrees_with_mice():
    table, _, spec = shapes.draw(shapes.random_gaps, 0, **shapes.QUICK | {"methods": OLS}, missing_covariates="impute")
    found = [propensa.analyze(table, spec | {"seed": seed}).outcomes[0].estimates[0] for seed in range(4)]
    assert np.mean([each.estimate for each in found]) == pytest.approx(MICE["estimate"], abs=MICE["std_error"] / 4)
    assert np.mean([each.std_error for each in found]) == pytest.approx(MICE["std_error"], rel=0.1)


def test_rubins_rules_equal_mices():
    parts = [
        JointEstimate(ARMS, np.array([value, 0]), np.diag([variance, 0]), np.zeros((500, 2)), np.arange(500), "", 100)
        for value, variance in zip([0.21, 0.18, 0.25, 0.2], [0.0011, 0.0012, 0.001, 0.0013], strict=True)
    ]
    pooled = rubins_rules(parts, *ARMS)
    assert [pooled.values[0], pooled.covariance[0, 0], pooled.degrees_of_freedom] == pytest.approx(
        [*MICE["rules"].values()]
    )


def test_imputing_leaves_a_categorys_gaps_to_the_default_and_still_speaks_for_leavers():
    table, _, spec = shapes.draw(shapes.random_gaps, 0, **shapes.QUICK, missing_covariates="impute")
    assert propensa.analyze(table.assign(y=table.y.mask(table.index % 3 == 0)), spec).outcomes[0].headline.reliable
    found = propensa.analyze(table.assign(hs_gpa=table.hs_gpa.round()), spec | {"categorical": ["hs_gpa"]}).outcomes[0]
    assert "gaps_left_out" in codes(found)
