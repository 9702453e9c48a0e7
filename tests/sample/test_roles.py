"""Blanks, codes for gaps and factors, in the roles that a spec gives them."""

import numpy as np
import pandas as pd
import pytest

from propensa import analyze
from tests.support.studies import QUICK, analysis, figures, outcome, refusal, students

FRAME = students()
GAPS = FRAME.index % 20 == 7
PASSED = [{"column": "passed"}]


def ticks(column, yes, no=None):
    return FRAME[column].map({1: yes, 0: no})


def notices(result):
    return [(notice.code, notice.columns) for notice in result.warnings if "'blank'" in notice.message]


@pytest.mark.parametrize("yes", ["Y", "x", "Tutoring", 1, True])
def test_blanks_beside_a_lone_value_mean_no(yes):
    result = analysis(FRAME.assign(tutored=ticks("tutored", yes), passed=ticks("passed", yes)), outcomes=PASSED).result
    assert figures(result.outcomes[0]) == figures(outcome(FRAME, outcomes=PASSED))
    assert notices(result) == [("blanks_counted", ["tutored"]), ("blanks_counted", ["passed"])]


@pytest.mark.parametrize("no", ["N", 0, False, "Not enrolled"])
def test_a_lone_no_is_not_turned_round(no):
    frame = FRAME.assign(tutored=ticks("tutored", None, no))
    assert refusal(frame).code == "treated_value_needed"
    assert refusal(FRAME.assign(passed=ticks("passed", None, no)), outcomes=PASSED).code == "event_needed"
    named = outcome(frame, treatment={"column": "tutored", "treated": no})
    assert named.sample.treated == (FRAME.tutored == 0).sum()


@pytest.mark.parametrize(("column", "counted"), [("tutored", "control"), ("passed", "no_event")])
def test_blanks_beside_yes_and_no_are_left_out_and_said_to_be(column, counted):
    blank = (FRAME[column] == 0) & (FRAME.index % 2 == 0)
    frame = FRAME.assign(**{column: ticks(column, "Y", "N").mask(blank)})

    def result(**fields):
        roles = {name: {"column": name} | (fields if name == column else {}) for name in ("tutored", "passed")}
        return analysis(frame, treatment=roles["tutored"], outcomes=[roles["passed"]]).result

    assert notices(result()) == [("blanks_excluded", [column])]
    assert [entry.rows for entry in result().outcomes[0].sample.excluded] == [blank.sum()]
    assert notices(result(blank="exclude")) == []
    assert figures(result(blank=counted).outcomes[0]) == figures(outcome(FRAME, outcomes=PASSED))


def test_a_filter_does_not_change_what_a_blank_means():
    frame = FRAME.assign(tutored=ticks("tutored", "Y", "N").mask((FRAME.tutored == 0) & (FRAME.major == "art")))
    error = refusal(frame, where=[{"column": "major", "op": "in", "values": ["art"]}])
    assert error.code == "empty_arm" and "'blank'" in error.message


def test_a_blank_in_a_quantity_is_a_gap():
    frame = FRAME.assign(gpa=FRAME.gpa.mask(GAPS))
    assert notices(analysis(frame).result) == []
    assert refusal(frame, outcomes=[{"column": "gpa", "blank": "no_event"}]).code == "event_needed"


@pytest.mark.parametrize(("column", "code"), [("gpa", -99), ("a", 999)])
def test_a_code_for_a_gap_is_refused_until_it_is_named(column, code):
    frame = FRAME.assign(**{column: FRAME[column].mask(GAPS, code)})
    error = refusal(frame)
    assert (error.code, error.columns) == ("ambiguous_column", [column])
    assert str(code) in error.message and "'missing_values'" in error.message
    spec = QUICK | {
        "treatment": {"column": "tutored"},
        "outcomes": [{"column": "gpa"}],
        "covariates": ["a", "b", "major"],
    }
    named = analyze(frame, spec, missing_values={column: [code], "passed": [9]})
    assert figures(named.outcomes[0]) == figures(outcome(FRAME.assign(**{column: FRAME[column].mask(GAPS)})))
    assert analyze(frame, spec, missing_values={column: []}).outcomes[0].sample.excluded == []


def test_a_code_may_be_unused_a_category_or_filtered_out_but_may_not_pass_a_bound():
    frame = FRAME.assign(school=np.where(GAPS, 99, FRAME.index % 3))
    assert figures(outcome(frame)) == figures(outcome(FRAME))
    assert outcome(frame, covariates=["a", "school"], categorical=["school"]).sample.excluded == []
    assert figures(outcome(frame, where=[{"column": "school", "op": "lte", "value": 2}])) == figures(
        outcome(FRAME[~GAPS])
    )
    assert refusal(frame, where=[{"column": "school", "op": "gte", "value": 1}]).code == "ambiguous_column"


@pytest.mark.parametrize("kind", [int, str])
def test_a_factor_of_numbers_is_numbers_as_an_outcome_and_categories_as_a_covariate(kind):
    plain = FRAME.assign(gpa=(FRAME.gpa + 3).round().clip(1, 5).astype(int), major=10 * (FRAME.index % 3))
    factors = plain.assign(**{name: pd.Categorical(plain[name].astype(kind)) for name in ("gpa", "major")})
    assert figures(outcome(factors)) == figures(outcome(plain, categorical=["major"]))
