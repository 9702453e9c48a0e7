"""Tables and specs that broke other tools."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.support.studies import EFFECT, analysis, codes, figures, outcome, refusal, students

FRAME = students()


@pytest.fixture(scope="module")
def clean():
    return figures(outcome(FRAME))


@pytest.mark.parametrize(
    ("coding", "treated"),
    [((1, 2), 2), ((3, 2), "2"), ((1.0, 2.0), 2.0), (("self-study", "tutor"), "Tutor "), (("no", "yes"), None)],
)
def test_any_coding_of_the_treatment_gives_the_same_answer(clean, coding, treated):
    frame = FRAME.assign(tutored=np.array(coding)[FRAME.tutored])
    assert figures(outcome(frame, treatment={"column": "tutored", "treated": treated})) == clean


def test_a_coding_that_is_not_plain_is_refused_with_its_values():
    error = refusal(FRAME.assign(tutored=FRAME.tutored + 1))
    assert (error.code, error.pointer) == ("treated_value_needed", "/treatment/treated")
    assert "'1'" in error.message and "'2'" in error.message


def test_case_and_padding_make_no_new_values(clean):
    spellings = np.array([["no", "No", " NO"], ["yes", "Yes", "YES "]])
    frame = FRAME.assign(tutored=spellings[FRAME.tutored, FRAME.index % 3])
    frame.loc[::2, "major"] = frame.major[::2].str.upper()
    assert figures(outcome(frame.rename(columns={"gpa": " GPA"}))) == clean


def test_a_third_arm_needs_a_control_value_and_is_counted():
    frame = FRAME.assign(tutored=np.where(FRAME.index < 50, 2, FRAME.tutored))
    assert refusal(frame, treatment={"column": "tutored", "treated": 1}).code == "control_value_needed"
    found = outcome(frame, treatment={"column": "tutored", "treated": 1, "control": 0})
    assert [(e.reason, e.rows) for e in found.sample.excluded] == [("other_treatment", 50)]
    assert figures(found) == figures(outcome(FRAME[50:]))


def test_unused_columns_do_not_matter(clean):
    assert figures(outcome(FRAME.assign(notes=None, late=FRAME.a.where(FRAME.b > 0)))) == clean


def test_gaps_in_a_covariate_get_an_indicator_and_lose_no_rows():
    gaps = FRAME.index % 7 == 0
    found = outcome(FRAME.assign(b=FRAME.b.mask(gaps)))
    by_hand = FRAME.assign(b=FRAME.b.mask(gaps, FRAME.b[~gaps].quantile(0.5, "lower")), gap=gaps * 1)
    assert figures(found)[:2] == pytest.approx(figures(outcome(by_hand, covariates=["a", "b", "gap", "major"]))[:2])
    assert ("b", "(missing)") in [(row.covariate, row.level) for row in found.estimates[0].balance]
    assert found.sample.treated + found.sample.control == len(FRAME)


def test_gaps_in_one_arm_only_are_answered_with_a_warning():
    found = outcome(FRAME.assign(b=FRAME.b.mask((FRAME.tutored == 0) & (FRAME.index % 3 == 0))), quick=False)
    assert "missingness_predicts_treatment" in codes(found)
    assert all(abs(e.estimate - EFFECT) < 4 * e.std_error for e in found.estimates)


@pytest.mark.parametrize("copy", [FRAME.tutored, 5 - FRAME.tutored, FRAME.tutored.map({0: "none", 1: "weekly"})])
def test_a_copy_of_the_treatment_is_refused_by_name(copy):
    error = refusal(FRAME.assign(sessions=copy), covariates=["a", "sessions"])
    assert (error.code, error.columns) == ("no_overlap", ["sessions"])


@pytest.mark.parametrize("model", ["logistic", "random_forest", "ensemble"])
def test_near_separation_gives_finite_weights_and_no_trust(model):
    found = analysis(students(selection=12), quick=False, propensity={"model": model}, estimand="ate")
    assert np.isfinite(found.rows["weight_weighting"].to_numpy()).all()
    for estimate in found.result.outcomes[0].estimates:
        assert estimate.std_error > 0 and not estimate.reliable and "poor_overlap" in codes(estimate)
    json.dumps(found.result.model_dump(mode="json"), allow_nan=False)


@pytest.mark.parametrize(("estimand", "intercept", "selection"), [("att", -4.9, 0.7), ("ate", -3.9, 1.5)])
def test_rare_treatments_get_the_right_sign_by_default(estimand, intercept, selection):
    found = outcome(students(6000, intercept=intercept, selection=selection), quick=False, estimand=estimand)
    assert found.unadjusted.estimate < 0
    assert all(estimate.estimate > 0 for estimate in found.estimates)
    assert ("limited_overlap" in codes(found)) == (selection > 1)


def test_with_more_treated_than_controls_matching_says_whom_it_describes():
    result = analysis(students(intercept=1), methods=[{"type": "matching"}]).result
    sample, (estimate,) = result.outcomes[0].sample, result.outcomes[0].estimates
    assert estimate.unmatched.treated == sample.treated - estimate.used.treated >= sample.treated - sample.control
    assert (estimate.population, estimate.reliable) == ("matched", False)
    assert "many_rows_dropped" in codes(estimate) and estimate.dropped
    assert "comparable peer" in result.summary


def test_when_nothing_matches_the_other_methods_answer_but_never_as_the_headline(clean):
    found = outcome(FRAME, methods=[{"type": "matching", "caliper": 1e-12}, {"type": "weighting"}])
    assert found.estimates[0].error.message and found.headline is None
    assert figures(found) == [None, None, *clean[:2]]


def test_options_larger_than_the_small_arm_adapt_and_say_so():
    frame = pd.concat([FRAME[FRAME.tutored == 1][:8], FRAME[FRAME.tutored == 0][:60]])
    methods = [{"type": "matching", "ratio": 50, "caliper": None}, {"type": "outcome_model", "learner": "knn", "k": 40}]
    found = outcome(frame, propensity={"model": "ensemble", "folds": 20}, methods=methods)
    assert found.propensity.warnings
    for estimate in found.estimates:
        assert estimate.estimate is not None and codes(estimate) - {"small_effective_sample", "dominant_weight"}


def test_a_thousand_levels_are_pooled_and_reported():
    frame = students(5000)
    frame["school"] = [f"school {n}" for n in np.random.default_rng(1).integers(0, 1000, len(frame))]
    found = outcome(frame, quick=False, covariates=["a", "b", "school"])
    assert "levels_pooled" in codes(found) and len(found.estimates[0].balance) < 220
    assert all(abs(e.estimate - EFFECT) < 4 * e.std_error for e in found.estimates)


@pytest.mark.parametrize(
    "column",
    [
        FRAME.index + 90_000,
        10**7 + FRAME.index**2,
        [f"S{n:05}" for n in FRAME.index],
        [f"met on day {n}" for n in FRAME.index],
    ],
)
def test_an_id_or_free_text_is_refused_as_a_covariate(column):
    error = refusal(FRAME.assign(who=column), covariates=["a", "who"])
    assert (error.code, error.pointer, error.columns) == ("identifier_covariate", "/covariates/1", ["who"])


def test_constant_and_duplicated_covariates_are_dropped_and_change_nothing():
    frame = FRAME.drop(columns="passed").assign(year=2026, twin=FRAME.a, rescaled=3 * FRAME.b + 1)
    found = outcome(frame, quick=False, covariates=["a", "b", "year", "major", "twin", "rescaled"])
    assert {w.code: w.columns for w in found.warnings} == {
        "constant_covariate": ["year"],
        "redundant_covariate": ["twin", "rescaled"],
    }
    assert figures(found) == figures(outcome(FRAME, quick=False))


@pytest.mark.parametrize(
    ("frame", "fields", "code", "named"),
    [
        (FRAME, {"covariates": ["a", "gpa"]}, "conflicting_roles", "gpa"),
        (FRAME, {"covariates": ["a", "tutored"]}, "conflicting_roles", "tutored"),
        (FRAME, {"covariates": ["majors"]}, "unknown_column", "major"),
        (FRAME.assign(gpa=3.0), {}, "constant_outcome", "gpa"),
        (FRAME.assign(gpa=2.5 * FRAME.tutored), {}, "constant_outcome", "gpa"),
        (FRAME.assign(tutored=1), {}, "empty_arm", "tutored"),
        (FRAME, {"outcomes": [{"column": "major"}], "covariates": ["a"]}, "event_needed", "major"),
        (FRAME, {"estimand": "ate"}, "unsupported_estimand", "matching"),
        (FRAME, {"where": [{"column": "major", "op": "in", "values": ["music"]}]}, "no_rows", "music"),
    ],
)
def test_a_spec_that_cannot_work_is_refused_by_name(frame, fields, code, named):
    error = refusal(frame, **fields)
    assert error.code == code and f"'{named}'" in error.message


@pytest.mark.parametrize("names", [("weights", "distance", "row", "class"), ("a b", "GPA (4.0)", "学号", "outcome")])
def test_any_column_name_works(clean, names):
    frame = FRAME.rename(columns=dict(zip(["a", "b", "tutored", "gpa"], names, strict=True)))
    fields = {"treatment": {"column": names[2]}, "outcomes": [{"column": names[3]}]}
    assert figures(outcome(frame, covariates=[*names[:2], "major"], **fields)) == clean


@pytest.mark.parametrize("pattern", ["{:07}", "9223372036854775{:03}"])
def test_ids_come_back_as_they_went_in(pattern):
    ids = [pattern.format(n) for n in FRAME.index]
    assert analysis(FRAME.assign(who=ids), id_column="who").rows["id"].to_pylist() == ids


def test_a_stray_word_is_refused_with_its_row_and_can_be_filtered_out():
    frame = FRAME.assign(b=FRAME.b.astype(str))
    frame.loc[41, "b"] = "withdrawn"
    error = refusal(frame)
    assert error.code == "stray_value" and all(part in error.message for part in ("'b'", "row 42", "withdrawn"))
    filtered = outcome(frame, where=[{"column": "b", "op": "not_in", "values": ["withdrawn"]}])
    assert figures(filtered) == pytest.approx(figures(outcome(FRAME.drop(41))))


def test_none_among_words_stays_a_level():
    found = outcome(FRAME.assign(major=FRAME.major.replace({"art": "None", "law": "NA"})))
    assert {row.level for row in found.estimates[0].balance} == {None, "None", "NA", "maths"}


def test_each_outcome_has_its_own_rows(clean):
    frame = FRAME.assign(later=FRAME.gpa.mask(FRAME.index < 100))
    found = analysis(frame, outcomes=[{"column": "gpa"}, {"column": "later"}])
    first, second = found.result.outcomes
    assert figures(first) == clean
    assert figures(second) == figures(outcome(frame, outcomes=[{"column": "later"}]))
    rows = found.rows.to_pandas()
    assert rows.row.tolist() == 2 * list(range(1, 601))
    assert rows.excluded.notna().tolist() == [False] * 600 + [True] * 100 + [False] * 500


@pytest.mark.parametrize(
    ("condition", "kept"),
    [
        ({"column": "major", "op": "in", "values": ["ART", "law"]}, FRAME.major != "maths"),
        ({"column": "major", "op": "not_in", "values": ["art"]}, FRAME.major != "art"),
        ({"column": "b", "op": "gte", "value": -0.5}, FRAME.b >= -0.5),
        ({"column": "day", "op": "lte", "value": "2026-01-20"}, FRAME.index % 30 < 20),
        ({"column": "note", "op": "not_missing"}, FRAME.index % 4 > 0),
    ],
)
def test_where_equals_filtering_first(condition, kept):
    days = pd.Timestamp("2026-01-01 09:30") + pd.to_timedelta(FRAME.index % 30, "D")
    frame = FRAME.assign(day=days, note=FRAME.a.where(FRAME.index % 4 > 0))
    found = outcome(frame, where=[condition])
    assert figures(found) == figures(outcome(frame[kept]))
    assert [(e.reason, e.rows) for e in found.sample.excluded] == [("filtered", (~kept).sum())]
