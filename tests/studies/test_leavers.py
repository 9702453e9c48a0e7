"""Students with no outcome."""

import numpy as np
import pytest

import propensa
from propensa.studies.missing.bounds import lee_bounds
from tests.support import record_shapes as shapes
from tests.support.record_shapes import mean_errors, quick
from tests.support.studies import codes

METHODS = [{"type": kind} for kind in ("weighting", "matching", "entropy_balancing", "subclassification")]


def test_every_method_estimates_for_those_who_left_too():
    methods = [*METHODS, {"type": "outcome_model", "learner": "ols", "per_arm": True}]
    assert np.abs(mean_errors(shapes.weak_students_leave, runs=30, methods=methods)).max() < 0.04
    known = [{"column": "y", "op": "not_missing"}]
    assert mean_errors(shapes.weak_students_leave, runs=10, methods=methods, where=known).max() < -0.06


def test_a_finding_that_the_leavers_could_explain_is_not_reliable():
    table, _, spec = shapes.draw(shapes.programme_keeps_them, 0, **shapes.QUICK)
    result = propensa.analyze(table, spec)
    found = result.outcomes[0].estimates[0]
    assert found.estimate < -0.05 and found.bounds.upper > -0.04 and found.interval.upper > 0
    assert not found.reliable and "who left could account for the whole effect" in result.summary


def test_a_finding_that_they_could_not_explain_stays_reliable_with_bounds():
    table, _, spec = shapes.draw(shapes.programme_keeps_them, 0, **shapes.QUICK)
    found = propensa.analyze(table.assign(y=table.y + table.t), spec).outcomes[0].estimates[0]
    assert found.reliable and "uneven_loss" in codes(found)
    assert found.interval.lower < found.bounds.lower < found.estimate < 1 < found.interval.upper


def test_even_loss_seldom_gives_bounds_and_casts_no_doubt():
    studies = [shapes.draw(shapes.healthy, seed, **shapes.QUICK) for seed in range(100, 140)]
    results = [propensa.analyze(table.assign(y=table.y.mask(table.index % 5 == 0)), spec) for table, _, spec in studies]
    found = [result.outcomes[0].estimates[0] for result in results]
    assert sum(each.bounds is not None for each in found) <= 8 and all(each.reliable for each in found)


def test_bounds_are_those_of_a_trimmed_normal():
    rng = np.random.default_rng(0)
    treated, y = rng.random(40_000) < 0.5, rng.normal(size=40_000)
    y[~treated & (rng.random(40_000) < 0.2)] = np.nan
    found = lee_bounds(rng.normal(size=(40_000, 1)), treated, y, treated)
    assert (found.below, found.above) == pytest.approx((0.35, 0.35), abs=0.015)  # density(0.84) / 0.8


def test_a_kind_of_student_that_never_has_the_outcome_is_not_spoken_for():
    table, _, spec = shapes.draw(shapes.healthy, 0, **shapes.QUICK)
    found = propensa.analyze(table.assign(y=table.y.mask(table.pell == 1)), spec).outcomes[0].estimates[0]
    assert not found.reliable and "unrepresented" in codes(found)
    assert quick(shapes.weak_students_leave).headline.reliable


def test_the_order_of_the_rows_changes_nothing():
    table, _, spec = shapes.draw(shapes.weak_students_leave, 0, **shapes.QUICK)
    table = shapes.lose(np.random.default_rng(0), table.assign(hs_gpa=table.hs_gpa.round()), "hs_gpa", 0.2)
    ours, theirs = (propensa.analyze(rows, spec).outcomes[0].headline for rows in (table, table.sort_values("hs_gpa")))
    assert (ours.estimate, ours.interval.upper) == pytest.approx((theirs.estimate, theirs.interval.upper))
