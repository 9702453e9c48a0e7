"""Where the data allow no right answer, none is called reliable; where they do, no wolf is cried."""

import numpy as np
import pytest

import propensa
from propensa.privacy import mask_result
from propensa_service.report import render_report
from tests.support import record_shapes as shapes
from tests.support.record_shapes import quick
from tests.support.studies import codes, outcome, refusal, students

OLS = {"type": "outcome_model", "learner": "ols"}


@pytest.mark.parametrize(
    ("shape", "code"),
    [
        (shapes.cutoff_left_out, "assigned_by_cutoff"),
        (shapes.cutoff_with_exceptions, "assigned_by_cutoff"),
        (shapes.middle_band, "unlike_distributions"),
        (shapes.hidden_cause, "placebo_effect"),
    ],
)
def test_no_method_is_reliable_and_the_cause_is_named(shape, code):
    found = quick(shape)
    assert not found.headline.reliable and not any(estimate.reliable for estimate in found.estimates)
    assert code in codes(found.estimates[0])


def test_healthy_studies_are_reliable_without_a_warning():
    found = [quick(shapes.healthy, seed) for seed in range(20)]
    assert all(each.headline.reliable and not each.warnings for each in found)


def test_a_covariates_threshold_is_named_and_its_removal_is_not_advised():
    table = students().assign(tutored=lambda rows: (rows.a < -0.5) * 1)
    message = refusal(table).message
    assert "threshold in 'a', between -0.5" in message and "would make the answer wrong" in message
    assert "remove" not in message


def test_a_count_of_visits_is_no_cutoff_and_a_left_out_confounder_is_named():
    table = students(2000).drop(columns="passed")
    table["visits"] = table.tutored * np.random.default_rng(0).integers(1, 15, 2000)
    table["gpa"] += 0.05 * table.visits
    assert outcome(table).headline.reliable and not outcome(table).warnings
    (warning,) = outcome(table, covariates=["major"]).warnings
    assert (warning.code, warning.columns) == ("left_out_columns", ["a"]) and "before the treatment" in warning.message


def test_a_placebo_is_no_finding_and_joins_no_adjusted_p_value():
    table = students(1500).assign(earlier=lambda rows: rows.a + np.random.default_rng(1).normal(size=1500))
    outcomes = [{"column": "earlier", "role": "placebo"}, {"column": "gpa"}]
    spec = {"treatment": {"column": "tutored"}, "outcomes": outcomes, "covariates": ["a", "b"], **shapes.QUICK}
    result = propensa.analyze(table, spec | {"subgroups": ["major"]})
    placebo, real = result.outcomes
    assert (placebo.headline, placebo.estimates[0].p_value_adjusted) == (None, None)
    assert not placebo.subgroups and real.subgroups
    assert real.headline.reliable and real.estimates[0].p_value_adjusted == real.estimates[0].p_value
    assert "'earlier' by" not in result.summary and "show no clear difference" in result.summary
    assert mask_result(result, 10).outcomes[0].headline is None
    assert render_report(result, title=None, min_cell=10).count('class="card"') == 1
    with pytest.raises(ValueError, match="every entry is a placebo"):
        propensa.Spec(**spec | {"outcomes": outcomes[:1]})


def test_a_bend_that_a_line_misses_makes_only_the_linear_methods_unreliable():
    table, truth, spec = shapes.draw(shapes.curved_gaps, 0, methods=[{"type": "doubly_robust"}, OLS])
    flexible, linear = propensa.analyze(table, spec).outcomes[0].estimates
    assert flexible.reliable and flexible.interval.lower < truth < flexible.interval.upper
    assert linear.interval.lower > truth and not linear.reliable and "curved_confounding" in codes(linear)


def test_two_methods_that_pass_their_checks_and_disagree_are_both_in_doubt():
    table = students(20_000, selection=0.12).assign(gpa=lambda rows: rows.a + rows.gpa / 20)
    methods = [{"type": "subclassification", "subclasses": 2, "adjustment": "none"}, {"type": "weighting"}]
    found = outcome(table, methods=methods)
    assert not found.headline.reliable and all("contradicted" in codes(estimate) for estimate in found.estimates)


def test_a_lottery_that_picks_few_has_good_overlap():
    found = outcome(students(8000, intercept=-4.5, selection=0), estimand="ate", methods=[{"type": "weighting"}])
    assert found.headline.reliable and not found.propensity.overlap.poor and "limited_overlap" not in codes(found)


def test_an_outcome_model_for_ato_needs_overlap():
    assert not outcome(students(3000, selection=25), estimand="ato", methods=[OLS]).headline.reliable


@pytest.mark.parametrize("rule", ["levels", "noisy", "eligibility", "birth_year"])
def test_a_left_out_column_that_all_but_decides_is_a_cutoff(rule):
    rng = np.random.default_rng(1)
    score = rng.normal(size=2000)
    column, took_part = {
        "levels": (level := np.clip(np.round(score + 3.5), 1, 6), level <= 2),
        "noisy": (score, score + 0.4 * rng.normal(size=2000) < 0),
        "eligibility": (score, (score < -0.5) & (rng.random(2000) < 0.75)),
        "birth_year": (year := 2003 + np.round(2 * score), year < 2002),
    }[rule]
    table = students(2000).assign(rule=column, tutored=took_part * 1, gpa=lambda rows: rows.b + score)
    assert "assigned_by_cutoff" in codes(outcome(table).estimates[0])


def test_a_threshold_of_visits_is_no_cutoff():
    visits = np.random.default_rng(0).poisson(4, 2000)
    table = students(2000).assign(visits=visits, tutored=(visits >= 5) * 1, gpa=lambda rows: rows.b + 0.1 * visits)
    assert outcome(table).headline.reliable


def test_a_covariates_threshold_with_a_few_exceptions_is_named():
    table = students(3000).assign(tutored=lambda rows: ((rows.a < -0.5) ^ (rows.index % 200 == 0)) * 1)
    assert "assigned_by_cutoff" in codes(outcome(table, methods=[{"type": "matching"}]).estimates[0])
