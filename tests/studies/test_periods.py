"""Terms: within them, across them, and in time order."""

import numpy as np
import pytest
from scipy.special import expit

import propensa
from propensa.privacy import mask_result
from propensa.sample.periods import in_time_order
from propensa.spec.columns import PeriodSpec
from propensa_service.report import render_report
from tests.support import record_shapes as shapes
from tests.support.record_shapes import mean_errors
from tests.support.studies import codes, outcome, refusal, students


@pytest.mark.parametrize(
    "terms",
    [
        ["Fall 2023", "Spring 2024", "Summer 2024", "Fall 2024", "Winter 2025"],
        ["2023 Autumn", "2024 spring", "2024 Autumn"],
        ["FA99", "SP00", "FA23", "SP24"],
        ["Fall 2023-24", "Spring 2023-24", "Fall 2024-25"],
        ["Term 2", "Term 10"],
        ["S2 2023", "S1 2024"],
        ["202330", "202410", "202420"],
        ["2023-09-01", "2024-01-15"],
        ["2011-12", "2012-01"],
        ["-1", "0", "1.5", "10"],
    ],
)
def test_terms_are_put_in_time_order(terms):
    assert in_time_order(PeriodSpec(column="term"), sorted(terms, reverse=True)) == terms


@pytest.mark.parametrize(
    "terms",
    [["Year 1 Fall", "Year 1 Spring"], ["AY2024 Fall", "AY2024 Spring"], ["T2 23", "T1 24"], ["09/23", "01/24"]],
)
def test_an_order_is_never_guessed(terms):
    with pytest.raises(propensa.InputError, match="unclear"):
        in_time_order(PeriodSpec(column="term"), terms)


def test_an_order_that_the_names_do_not_show_must_be_given():
    table = students().assign(term=lambda rows: np.array(["Trinity", "Hilary", "Michaelmas"])[rows.index % 3])
    assert refusal(table, period={"column": "term"}).code == "period_order_needed"
    assert "'Trinity'" in refusal(table, period={"column": "term", "order": ["Michaelmas", "Hilary"]}).message
    found = outcome(table, period={"column": "term", "order": ["michaelmas", "Hilary", "Trinity"]})
    assert [level.level for level in found.periods.levels] == ["Michaelmas", "Hilary", "Trinity"]


@pytest.mark.parametrize("shape", [shapes.terms, shapes.term_codes, shapes.recurring_students])
def test_drift_over_the_terms_is_not_taken_for_an_effect(shape):
    assert np.abs(mean_errors(shape, runs=8)).max() < 0.04


def test_a_growing_effect_shows_in_each_term_in_the_trend_and_in_the_report():
    table, _, spec = shapes.draw(shapes.terms, 0, **shapes.QUICK, subgroups=[], period={"column": "term"})
    place = table.term.map({"Fall 2023": 0, "Spring 2024": 1, "Fall 2024": 2, "Spring 2025": 3})
    found = propensa.analyze_with_rows(table.assign(y=table.y + 0.3 * place * table.t), spec)
    result, periods = found.result, found.result.outcomes[0].periods
    assert [level.estimates[0].estimate for level in periods.levels] == pytest.approx([0.2, 0.5, 0.8, 1.1], abs=0.15)
    assert result.outcomes[0].headline.estimate == pytest.approx(0.2 + 0.3 * place[table.t == 1].mean(), abs=0.06)
    assert abs(periods.trend.estimate - 0.3) < 3 * periods.trend.std_error and "The effect rises" in result.summary
    assert (table.term.groupby(found.rows.to_pandas().set_matching).nunique() == 1).all()
    assert mask_result(result, 10).outcomes[0].periods.trend.estimate == pytest.approx(
        periods.trend.estimate, abs=0.015
    )
    assert "From one term to the next" in render_report(result, title=None, min_cell=10)


def test_the_trends_error_allows_for_students_who_recur():
    rng = np.random.default_rng(0)
    people = students(500).assign(id=range(500), own=rng.normal(size=500))
    table = people.loc[people.index.repeat(2)].assign(term=[1, 2] * 500)
    table["gpa"] += table.own + 0.1 * rng.normal(size=1000)
    periods = outcome(table, id_column="id", period={"column": "term"}).periods
    assert periods.trend.std_error < periods.levels[0].estimates[0].std_error / 3


def test_campuses_that_adopt_in_turn_while_grades_drift():
    rng = np.random.default_rng(0)
    table = students(4800).assign(campus=rng.integers(0, 12, 4800), term=rng.integers(1, 9, 4800))
    table["tutored"] = (table.term > 1 + table.campus * 0.6) * 1
    table["gpa"] = (
        table.a / 2 + 0.05 * table.term + 0.05 * rng.normal(size=12)[table.campus] + rng.normal(size=4800) / 2
    )
    without = outcome(table, cluster="campus")
    assert without.headline.estimate > 0.1
    assert [each.columns for each in without.warnings if each.code == "left_out_columns"] == [["term"]]
    found = outcome(
        table, cluster="campus", period={"column": "term"}, methods=[{"type": "outcome_model", "learner": "ols"}]
    )
    assert abs(found.headline.estimate) < 0.06


def test_cohorts_of_different_ages_are_named():
    rng = np.random.default_rng(0)
    table = students(3000).assign(cohort=rng.integers(2017, 2023, 3000))
    table["tutored"] = rng.binomial(1, expit(0.6 * (table.cohort - 2021)))
    table["gpa"] = rng.binomial(1, expit(0.7 * (2020 - table.cohort)))
    found = outcome(table.drop(columns="passed"))
    assert "left_out_columns" in codes(found) and found.warnings[-1].columns == ["cohort"]
