"""Ordinary tables on which a plain estimate would be confidently wrong."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import fisher_exact

import propensa
from propensa.errors import InputError
from propensa.privacy import mask_result

QUICK = [{"type": "weighting"}, {"type": "matching"}]


def students(rows=500, seed=0, effect=0.5):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc"))
    table["t"] = rng.random(rows) < expit(-0.7 + 0.6 * table.a + 0.4 * table.b)
    return table.assign(y=table.a + 0.5 * table.b + effect * table.t + rng.normal(size=rows))


def spec(**changes):
    roles = {"treatment": {"column": "t"}, "outcomes": [{"column": "y"}], "covariates": list("abc")}
    return roles | {"propensity": {"model": "logistic"}, "methods": QUICK} | changes


def analyse(table, missing_values=None, **changes):
    return propensa.analyze(table, spec(**changes), threads=1, missing_values=missing_values or {})


def codes(found):
    return {warning.code for warning in found.warnings}


def first_treated(table, count=1):
    return table.index[table.t][:count]


@pytest.mark.parametrize(("seed", "code"), [(2, 99), (3, 99), (5, 999)])
def test_one_missing_value_code_taken_as_real_makes_no_finding(seed, code):
    table = students(seed=seed, effect=0)
    table.loc[first_treated(table), "y"] = code
    result = analyse(table, missing_values={"y": []}, methods=None)
    for estimate in result.outcomes[0].estimates[:2]:
        assert estimate.p_value > 0.05 and not estimate.reliable and "dominant_outcome" in codes(estimate)
    assert "a single extreme value" in result.summary


def test_no_events_in_a_small_arm_is_no_confident_finding():
    table = students(600).assign(t=np.arange(600) < 50, y=np.arange(600) >= 565)
    (outcome,) = analyse(table, methods=[{"type": "doubly_robust"}, {"type": "weighting"}]).outcomes
    assert fisher_exact([[0, 50], [35, 515]]).pvalue > 0.05
    for estimate in outcome.estimates:
        assert estimate.p_value > 0.02 and not estimate.reliable and "few_events" in codes(estimate)
    assert outcome.unadjusted.p_value > 0.05


def test_a_treatment_that_ends_a_common_event_is_still_found():
    table = students(600)
    (outcome,) = analyse(table.assign(y=~table.t & (table.y > 0.5))).outcomes
    assert outcome.headline.reliable and outcome.headline.interval.upper < -0.2


@pytest.mark.parametrize("copy", [lambda y: y, lambda y: (10 * y).round(1)])
def test_a_covariate_that_copies_the_outcome_is_refused(copy):
    table = students()
    with pytest.raises(InputError, match="'c' all but equals") as refusal:
        analyse(table.assign(c=copy(table.y)))
    assert refusal.value.code == "outcome_copied"


def test_a_category_that_holds_the_event_is_refused():
    table = students()
    status = np.select([table.y < 0, table.y < 1], ["Dropout", "Enrolled"], "Graduate")
    with pytest.raises(InputError, match="'c' all but equals"):
        analyse(table.assign(c=status, y=status == "Dropout"))


def test_the_summary_tells_of_lost_outcomes():
    table = students()
    assert "outcomes_missing" not in codes(analyse(table).outcomes[0])
    result = analyse(table.assign(y=table.y.mask(table.t & (table.y < 0.5))))
    assert "outcomes_missing" in codes(result.outcomes[0])
    assert f"For the {table.t.sum()} students" in result.summary and "More of one group lack 'y'" in result.summary


def test_repeated_students_are_called_records_whatever_the_order_of_the_rows():
    table = students()
    table["student"] = pd.Series(table.index // 2).mask(table.index % 7 == 0)
    options = {"id_column": "student", "propensity": {"learners": ["logistic", "boosting"]}}
    results = [analyse(rows, **options) for rows in (table, table[::-1])]
    assert f"the {table.t.sum()} records of students" in results[0].summary
    assert results[0].outcomes[0].estimates == results[1].outcomes[0].estimates


def test_two_sections_an_arm_are_not_reliable():
    table = students()
    (outcome,) = analyse(table.assign(section=2 * table.t + table.index % 2), cluster="section").outcomes
    assert not outcome.headline.reliable and "few_clusters" in codes(outcome.estimates[0])


def test_gaps_and_tiny_levels_stay_out_of_the_test_between_levels():
    table = students(1200)
    group = pd.Series(np.where(table.index % 2, "first", "continuing"))
    table["y"] += 1.0 * table.t * (group == "first")
    group[:14], group[14:114] = "tiny", None
    result = analyse(table.assign(group=group), subgroups=["group"])
    for test in result.outcomes[0].subgroups[0].tests:
        assert test.levels == ["continuing", "first"]
        assert test.difference.estimate == pytest.approx(1.0, abs=0.4)
    assert "The effect differs by 'group'." in result.summary


def test_two_pairs_give_no_error_of_zero():
    table = students(40).assign(t=np.arange(40) < 3, e=[0.3, 0.31, 0.9, *np.linspace(0.25, 0.35, 37)])
    (outcome,) = analyse(table, propensity={"model": "column", "column": "e"}).outcomes
    assert outcome.estimates[1].error.code == "too_few_rows"


def test_a_level_of_a_few_students_does_not_decide_baseline_equivalence():
    table = students(2000).assign(c=0)
    table.loc[[*first_treated(table, 3), table.index[~table.t][0]], "c"] = 1
    (outcome,) = analyse(table, methods=[{"type": "matching"}]).outcomes
    assert outcome.estimates[0].baseline_equivalence == "satisfied_with_adjustment"


def test_an_outcome_of_two_numbers_is_binary():
    table = students()
    coded, plain = (analyse(table.assign(y=shift + (table.y > 0))).outcomes[0] for shift in (1, 0))
    assert (coded.kind, coded.event) == ("binary", "2") and coded.estimates == plain.estimates


def test_roles_that_hold_the_outcome_are_refused_or_warned_of():
    table = students()
    for changes in ({"cluster": "Y"}, {"id_column": "y"}, {"outcomes": [{"column": "y"}, {"column": "Y"}]}):
        with pytest.raises(InputError) as refusal:
            analyse(table, **changes)
        assert refusal.value.code == "conflicting_roles"
    assert codes(analyse(table, where=[{"column": "y", "op": "gte", "value": 0}])) == {"filtered_by_outcome"}


def test_the_benchmark_is_found_whatever_its_case():
    assert analyse(students(), benchmark="C").outcomes[0].sensitivity.benchmark.covariate == "c"


def test_a_duration_is_a_number_of_days():
    table = students().round(3)
    days, durations = (analyse(table.assign(c=c)).outcomes[0] for c in (table.c, pd.to_timedelta(table.c, "D")))
    assert durations.estimates[0].balance[2].sd_treated_before == pytest.approx(
        days.estimates[0].balance[2].sd_treated_before
    )


def test_rows_tell_two_events_of_one_column_apart():
    table = students()
    table["y"] = np.select([table.y < 0, table.y < 1], ["left", "stayed"], "graduated")
    outcomes = [{"column": "y", "event": event} for event in ("left", "graduated")]
    rows = propensa.analyze_with_rows(table, spec(outcomes=outcomes)).rows.to_pandas()
    assert rows["event"].value_counts().to_dict() == {"left": 500, "graduated": 500}


@pytest.mark.parametrize("usual", [0.0, np.nan])
def test_masking_hides_a_covariate_that_one_treated_student_has(usual):
    table = students()
    table["c"] = (4000 + 100 * table.c).where(~table.t & (table.index % 5 == 0), usual)
    table.loc[first_treated(table), "c"] = 4321
    result = analyse(table, explain=True)
    assert result.outcomes[0].estimates[0].balance[2].exceptions == 1
    (outcome,) = mask_result(result, 10).outcomes
    for estimate in outcome.estimates:
        assert [row.mean_treated_before for row in estimate.balance if row.covariate == "c" and not row.level] == [None]
        assert {row.exceptions for row in estimate.balance} == {None}
    assert [variable.treated is None for variable in outcome.explanation.covariates] == [False, False, True]


def test_masking_hides_the_means_of_a_count_that_is_nearly_always_zero():
    table = students()
    table["y"] = np.where(table.t, 0, table.index % 3)
    table.loc[first_treated(table, 2), "y"] = [1, 2]
    (outcome,) = mask_result(analyse(table, explain=True), 10).outcomes
    assert outcome.unadjusted is None and outcome.explanation is None and outcome.headline.estimate < 0
    assert [(estimate.means, estimate.outcome_exceptions) for estimate in outcome.estimates] == [(None, None)] * 2
