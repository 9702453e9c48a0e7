"""Sections, schools, and students with several rows."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import propensa
from propensa.sample.groups import take_up
from tests.support import record_shapes as shapes
from tests.support.record_shapes import mean_errors, quick
from tests.support.studies import codes, outcome, students


def test_adjusting_for_take_up_is_the_fixed_effects_regression():
    table = shapes.sections(np.random.default_rng(0), 40)[0]
    table["take_up"] = take_up(
        pd.factorize(table.section)[0], table.t.to_numpy(bool), table[["hs_gpa", "sat"]].to_numpy()
    )
    ours, theirs = (smf.ols(f"y ~ t + hs_gpa + sat + {term}", table).fit().params.t for term in ("take_up", "section"))
    assert ours == pytest.approx(theirs, abs=1e-6)


@pytest.mark.parametrize("shape", [shapes.sections, shapes.sections_as_covariate, shapes.uneven_schools])
def test_students_are_compared_within_their_group(shape):
    assert np.abs(mean_errors(shape, runs=8)).max() < 0.04
    assert "compared_within" in codes(quick(shape))


def test_the_default_method_is_right_and_precise_within_sections():
    table, truth, spec = shapes.draw(shapes.sections, 0)
    result = propensa.analyze(table, spec)
    found = result.outcomes[0].estimates[0]
    assert found.reliable and found.interval.lower < truth < found.interval.upper and found.std_error < 0.04
    assert "compared within their 'section'" in result.summary


@pytest.mark.parametrize("spec", [{}, {"id_column": None, "cluster": "id"}, {"cluster": "id"}])
def test_a_student_is_never_compared_or_matched_with_their_own_other_terms(spec):
    table, _, spec = shapes.draw(shapes.bad_term_first, 0, **shapes.QUICK | spec)
    found = propensa.analyze_with_rows(table, spec)
    assert "compared_within" not in codes(found.result.outcomes[0])
    students_in_a_pair = table.id.groupby(found.rows.to_pandas().set_matching).nunique()
    assert len(students_in_a_pair) > 500 and (students_in_a_pair == 2).all()


def test_whole_groups_are_clusters_and_as_a_covariate_leave_no_overlap():
    assert "compared_within" not in codes(quick(shapes.whole_sections))
    table, _, spec = shapes.draw(shapes.whole_sections, 0, **shapes.QUICK, cluster=None, categorical=["section"])
    with pytest.raises(propensa.InputError, match="'section' alone tells"):
        propensa.analyze(table, spec | {"covariates": ["hs_gpa", "section"]})


def test_sizes_are_judged_in_students():
    people = students(30, intercept=-2).assign(id=range(30), tutored=lambda table: (table.id < 5) * 1)
    table = pd.concat([people] * 10).assign(gpa=lambda rows: rows.gpa + np.random.default_rng(0).normal(size=300))
    for estimate in outcome(table, id_column="id", covariates=["a"], quick=False).estimates:
        assert estimate.error or ("small_effective_sample" in codes(estimate) and estimate.std_error > 0.01)


def test_each_campus_gets_an_effect_when_campus_is_also_the_cluster():
    table = students(1800).assign(campus=lambda rows: rows.index % 6)
    levels = outcome(table, cluster="campus", subgroups=["campus"]).subgroups[0].levels
    assert [level.estimates[0].estimate for level in levels] == pytest.approx([0.5] * 6, abs=0.3)


def test_the_test_of_subgroups_allows_for_the_sections_that_they_share():
    rng = np.random.default_rng(0)
    table = students(3000).assign(section=lambda rows: rows.index % 60, pell=rng.integers(0, 2, 3000))
    table = table.assign(
        tutored=(table.section % 2), gpa=table.a + rng.normal(size=60)[table.section] + rng.normal(size=3000) / 2
    )
    subgroup = outcome(table, cluster="section", subgroups=["pell"]).subgroups[0]
    gap = subgroup.tests[0].difference
    # The sections' luck is in both levels' effects, and cancels in their difference.
    assert gap.interval.upper - gap.estimate < subgroup.levels[0].estimates[0].std_error


def test_rows_repeated_by_a_join_count_once():
    table, _, spec = shapes.draw(shapes.doubled_by_a_join, 0, **shapes.QUICK)
    joined, once = (propensa.analyze(rows, spec) for rows in (table, table.drop_duplicates()))
    assert joined.outcomes[0].estimates == once.outcomes[0].estimates
    assert codes(joined) == {"repeated_rows"} and "counted once" in joined.summary
    assert [(each.reason, each.rows) for each in joined.outcomes[0].sample.excluded] == [
        ("repeated_row", len(table) - 700)
    ]


@pytest.mark.parametrize("rows", [300, 20_000])
def test_natural_repeats_in_a_table_of_categories_all_count(rows):
    table = students(rows).assign(a=lambda table: table.a.round(), b=lambda table: table.b > 0)
    assert outcome(table, outcomes=[{"column": "passed"}]).sample.excluded == []


@pytest.mark.parametrize("with_ids", [True, False])
def test_a_rare_event_in_schools_that_are_treated_whole_is_no_join(with_ids):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"school": rng.integers(0, 40, 6000), "pell": rng.integers(0, 2, 6000)})
    table = table.assign(
        tutored=table.school % 2, gpa=rng.random(6000) < 0.01, **{"sid": range(6000)} if with_ids else {}
    )
    assert outcome(table, covariates=["pell"], cluster="school", methods=[{"type": "weighting"}]).sample.excluded == []


def test_the_key_of_a_join_shows_its_copies_where_chance_could_have_made_them():
    once = students(1000).assign(a=lambda table: table.a.round(), sid=range(1000)).drop(columns=["b", "gpa"])
    joined = once.loc[once.index.repeat(5)].assign(visit=range(5000))
    spec = {"outcomes": [{"column": "passed"}], "covariates": ["a", "major"]}
    assert outcome(joined, **spec).estimates == outcome(once, **spec).estimates


def test_errors_allow_for_students_and_sections_at_once():
    once = students(600).assign(id=range(600))
    table = once.loc[once.index.repeat(5)].assign(section=np.random.default_rng(0).integers(0, 100, 3000))
    both = outcome(table, id_column="id", cluster="section").estimates[0]
    assert both.std_error == pytest.approx(outcome(once).estimates[0].std_error, rel=0.2)


@pytest.mark.parametrize("role", [{"cluster": "section"}, {"cluster": None, "covariates": ["hs_gpa", "section"]}])
def test_numbered_sections_with_gaps_are_still_compared_within(role):
    errors = []
    for seed in range(5):
        table, truth, spec = shapes.draw(shapes.sections, seed, **shapes.QUICK | role)
        table["section"] = (40_000 + table.section.str[1:].astype("Int64")).mask(table.index % 3 == 0)
        errors.append(propensa.analyze(table, spec).outcomes[0].headline.estimate - truth)
    assert abs(np.mean(errors)) < 0.045


def test_small_sections_with_a_trait_of_their_own_are_not_taken_for_students():
    table, truth, spec = shapes.draw(shapes.sections_as_covariate, 0, **shapes.QUICK)
    table = table.rename(columns={"section": "unit"}).assign(online=lambda rows: rows.unit.str[-1] < "5")
    found = propensa.analyze(table, spec | {"cluster": "unit", "covariates": ["hs_gpa", "online"]}).outcomes[0]
    assert found.headline.estimate == pytest.approx(truth, abs=0.1)
