"""Clusters, subgroups and what evaluators report, against slow references and known truth."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import propensa
from tests.support.studies import EFFECT, analysis, codes, figures, outcome, refusal, students

FRAME = students(900)
MODEL = "gpa ~ tutored + a + b + major"
WEIGHTING = [{"type": "weighting", "truncate": {"upper": 0.95}}]


def weighted(frame, **fields):
    found = analysis(frame, methods=WEIGHTING, **fields)
    return found.result.outcomes[0], frame.assign(w=found.rows["weight_weighting"].to_numpy())


def test_many_clusters_get_the_sandwich():
    found, frame = weighted(FRAME.assign(section=FRAME.index % 90), cluster="section")
    fit = smf.wls(MODEL, frame, weights=frame.w).fit(cov_type="cluster", cov_kwds={"groups": frame.section})
    assert figures(found) == pytest.approx([fit.params["tutored"], fit.bse["tutored"]])
    assert (found.estimates[0].error_method, found.sample.clusters) == ("cluster", 90)


def test_few_clusters_get_the_jackknife_and_a_t_interval():
    found, frame = weighted(FRAME.assign(section=FRAME.index % 12), cluster="section")
    (estimate,) = found.estimates
    rests = [frame[frame.section != section] for section in range(12)]
    shifts = np.array([smf.wls(MODEL, r, weights=r.w).fit().params["tutored"] for r in rests]) - estimate.estimate
    assert estimate.std_error == pytest.approx(np.sqrt(11 / 12 * shifts @ shifts))
    assert estimate.interval.upper - estimate.estimate == pytest.approx(stats.t.ppf(0.975, 11) * estimate.std_error)


def test_a_student_in_several_terms_is_one_cluster():
    frame = FRAME.assign(who=FRAME.index)
    once, thrice = (outcome(rows, id_column="who", methods=WEIGHTING) for rows in (frame, pd.concat([frame] * 3)))
    assert "clustered_by_student" in codes(thrice) - codes(once)
    assert thrice.estimates[0].std_error == pytest.approx(once.estimates[0].std_error, rel=0.05)


def test_an_arm_inside_one_cluster_is_refused():
    frame = FRAME.assign(section=np.where(FRAME.tutored, 0, FRAME.index % 9))
    assert refusal(frame, cluster="section").code == "too_few_clusters"


def test_a_level_is_analysed_as_if_it_were_the_whole_table():
    (subgroup,) = outcome(FRAME, subgroups=["major"]).subgroups
    assert [level.level for level in subgroup.levels] == ["art", "law", "maths"]
    for level in subgroup.levels:
        assert figures(level) == figures(outcome(FRAME[FRAME.major == level.level]))


def test_the_test_of_levels_finds_a_true_difference():
    frame = students(3000).assign(first_generation=lambda f: np.where(f.index % 3, "no", "yes"))
    frame["gpa"] += 0.4 * frame.tutored * (frame.first_generation == "yes")
    (subgroup,) = outcome(frame, subgroups=["first_generation"]).subgroups
    (no, no_error), (yes, yes_error) = (figures(level)[:2] for level in subgroup.levels)
    test = subgroup.tests[0]
    assert test.p_value == pytest.approx(2 * stats.norm.sf((yes - no) / np.hypot(no_error, yes_error)))
    assert 0 < test.difference.interval.lower < 0.4 < test.difference.interval.upper


def test_levels_without_an_estimate_say_why_while_the_rest_answer():
    frame = FRAME.assign(section=FRAME.index % 30, campus=np.where(FRAME.index % 30, "main", "annex"))
    frame.loc[(frame.tutored == 0) & (frame.section > 27), "campus"] = "online"
    levels = outcome(frame, subgroups=["campus"], cluster="section").subgroups[0].levels
    errors = {level.level: level.error and level.error.code for level in levels}
    assert errors == {"annex": "too_few_clusters", "main": None, "online": "empty_arm"}


def test_p_values_are_adjusted_across_outcomes_and_across_levels():
    noise = np.random.default_rng(2).standard_normal((3, len(FRAME)))
    frame = FRAME.assign(**{f"y{i}": noise[i] + 0.08 * i * FRAME.tutored for i in range(3)}, half=FRAME.index % 2)
    columns = [{"column": name} for name in ("y0", "y1", "y2", "gpa")]
    outcomes = analysis(frame, outcomes=columns, subgroups=["major", "half"]).result.outcomes
    across_levels = [level.estimates[1] for group in outcomes[2].subgroups for level in group.levels]
    for family in ([found.estimates[0] for found in outcomes], across_levels):
        expected = stats.false_discovery_control([estimate.p_value for estimate in family])
        assert [estimate.p_value_adjusted for estimate in family] == pytest.approx(expected)


def test_effect_sizes_follow_their_formulas():
    gpa, passed = analysis(FRAME, outcomes=[{"column": "gpa"}, {"column": "passed"}]).result.outcomes
    estimate = gpa.estimates[0]
    sd = np.sqrt(smf.ols("gpa ~ tutored", FRAME).fit().mse_resid)
    g = estimate.estimate / sd * (1 - 3 / (4 * len(FRAME) - 9))
    assert estimate.effect_size.hedges_g == pytest.approx(g)
    assert estimate.effect_size.improvement_index == pytest.approx(100 * (stats.norm.cdf(g) - 0.5))
    assert estimate.minimum_detectable_effect == pytest.approx(2.801585 * estimate.std_error)
    estimate = passed.estimates[0]
    assert estimate.effect_size.cox_index == pytest.approx(np.log(estimate.odds_ratio.estimate) / 1.65)
    assert estimate.additional_events.estimate == pytest.approx(estimate.estimate * FRAME.tutored.sum())


def test_baseline_equivalence_follows_the_remaining_gaps():
    methods = [{"type": "entropy_balancing"}, {"type": "subclassification", "subclasses": 2}]
    exact, coarse = outcome(students(3000, selection=1.5), methods=methods).estimates
    assert (exact.baseline_equivalence, coarse.baseline_equivalence) == ("satisfied", "not_satisfied")
    assert coarse.balance[0].baseline_equivalence == "not_satisfied"
    assert exact.reliable is not coarse.reliable or "imbalance" in codes(coarse)


def test_common_support_drops_and_counts_the_rows_outside():
    found = analysis(students(selection=1.5), common_support=True, methods=WEIGHTING)
    rows, result = found.rows.to_pandas(), found.result.outcomes[0]
    scores = rows.groupby("treated").propensity
    outside = ~rows.propensity.between(scores.min().max(), scores.max().min())
    assert [(e.reason, e.rows) for e in result.sample.excluded] == [("outside_common_support", outside.sum())]
    assert rows.weight_weighting.isna().equals(outside)
    assert result.estimates[0].population == "common_support"


def test_methods_that_disagree_are_reported():
    frame = students(4000)
    frame["gpa"] += 3 * np.maximum(-frame.a, 0) ** 2  # a line cannot follow this
    methods = [{"type": "outcome_model", "learner": "ols"}, {"type": "doubly_robust"}]
    frame["tutored"] = (np.random.default_rng(3).random(4000) < np.where(frame.a.abs() > 1, 0.6, 0.15)) * 1
    result = analysis(frame, quick=False, methods=methods).result
    assert "methods_disagree" in codes(result.outcomes[0]) and "disagree" in result.summary


def test_the_default_undoes_self_selection_and_says_so_plainly():
    stages = []
    spec = {"treatment": {"column": "tutored"}, "outcomes": [{"column": "gpa"}], "covariates": ["a", "b", "major"]}
    result = propensa.analyze(students(2000), spec, progress=lambda *step: stages.append(step))
    (found,) = result.outcomes
    assert [estimate.name for estimate in found.estimates] == ["doubly_robust", "weighting", "matching"]
    assert found.unadjusted.interval.upper < 0
    assert all(abs(e.estimate - EFFECT) < 3 * e.std_error for e in found.estimates)
    assert found.headline.reliable and "methods_disagree" not in codes(found)
    assert f"raise 'gpa' by {found.headline.estimate:.3f}" in result.summary and "E-value" in result.summary
    fractions = [fraction for _, fraction in stages]
    assert fractions == sorted(fractions) and fractions[-1] == 1 and len(set(fractions)) > 10


def test_no_effect_is_not_claimed_from_a_wide_interval():
    frame = FRAME.assign(gpa=FRAME.gpa - EFFECT * FRAME.tutored)
    assert "does not show that there is no effect" in analysis(frame).result.summary
