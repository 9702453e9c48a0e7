"""Subgroup levels, outcomes and methods beside each other."""

import numpy as np
import pytest
from statsmodels.stats.meta_analysis import combine_effects
from statsmodels.stats.multitest import multipletests

from tests.support.studies import analysis, codes, figures, outcome, students

FRAME = students(900)


def test_a_level_is_analysed_as_if_it_were_the_whole_table():
    (subgroup,) = outcome(FRAME, subgroups=["major"]).subgroups
    assert [level.level for level in subgroup.levels] == ["art", "law", "maths"]
    for level in subgroup.levels:
        assert figures(level) == figures(outcome(FRAME[FRAME.major == level.level]))


def test_the_test_of_levels_finds_a_true_difference():
    frame = students(3000).assign(first_generation=lambda f: np.where(f.index % 3, "no", "yes"))
    frame["gpa"] += 0.4 * frame.tutored * (frame.first_generation == "yes")
    (subgroup,) = outcome(frame, subgroups=["first_generation"]).subgroups
    effects, errors = np.transpose([figures(level)[:2] for level in subgroup.levels])
    test, cochran = subgroup.tests[0], combine_effects(effects, errors**2).test_homogeneity()
    assert (test.statistic, test.p_value) == pytest.approx((cochran.statistic, cochran.pvalue))
    assert 0 < test.difference.interval.lower < 0.4 < test.difference.interval.upper


def test_levels_without_an_estimate_say_why_while_the_rest_answer():
    frame = FRAME.assign(section=FRAME.index % 30, campus=np.where(FRAME.index % 30 > 1, "main", "annex"))
    frame.loc[frame.section < 2, "tutored"] = frame.section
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
        expected = multipletests([estimate.p_value for estimate in family], method="fdr_bh")[1]
        assert [estimate.p_value_adjusted for estimate in family] == pytest.approx(expected)


def test_methods_that_disagree_are_reported():
    frame = students(4000)
    frame["gpa"] += 3 * np.maximum(-frame.a, 0) ** 2  # a line cannot follow this
    methods = [{"type": "outcome_model", "learner": "ols"}, {"type": "doubly_robust"}]
    frame["tutored"] = (np.random.default_rng(3).random(4000) < np.where(frame.a.abs() > 1, 0.6, 0.15)) * 1
    result = analysis(frame, quick=False, methods=methods).result
    assert "methods_disagree" in codes(result.outcomes[0]) and not result.outcomes[0].headline.reliable
