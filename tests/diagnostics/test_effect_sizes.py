"""What evaluators report, against statsmodels and known truth."""

import pytest
from scipy import stats
from statsmodels.stats.meta_analysis import effectsize_smd
from statsmodels.stats.power import NormalIndPower

from tests.support.studies import EFFECT, analysis, codes, outcome, students


def test_effect_sizes_of_a_randomised_study_equal_those_of_statsmodels():
    frame = students(4000, selection=0).assign(score=0.3)
    methods = [{"type": "weighting", "adjustment": "none"}]
    fields = {"propensity": {"model": "column", "column": "score"}, "methods": methods}
    found = analysis(frame, outcomes=[{"column": "gpa"}, {"column": "passed"}], **fields).result.outcomes
    gpa, passed = (each.estimates[0] for each in found)
    ones, zeros = (frame.gpa[frame.tutored == arm] for arm in (1, 0))
    g, _ = effectsize_smd(ones.mean(), ones.std(), len(ones), zeros.mean(), zeros.std(), len(zeros))
    assert gpa.effect_size.hedges_g == pytest.approx(g)
    percentile = stats.percentileofscore(zeros, zeros.mean() + gpa.estimate)
    assert gpa.effect_size.improvement_index == pytest.approx(percentile - 50, abs=2)
    detectable = gpa.minimum_detectable_effect / frame.gpa.std()
    assert NormalIndPower().power(detectable, len(ones), 0.05, len(zeros) / len(ones)) == pytest.approx(0.8, abs=0.03)
    # The Cox index is meant to recover the effect size of the grade behind a pass.
    assert passed.effect_size.cox_index == pytest.approx(g, abs=0.06)


def test_additional_events_are_the_passes_that_the_treatment_made():
    frame = students(4000)
    made = (frame.passed - (frame.gpa - EFFECT * frame.tutored > 0)).sum()
    found = outcome(frame, outcomes=[{"column": "passed"}]).estimates[0].additional_events
    assert 0.6 * made < found.interval.lower < made < found.interval.upper < 1.4 * made


def test_baseline_equivalence_follows_the_remaining_gaps():
    methods = [{"type": "entropy_balancing"}, {"type": "subclassification", "subclasses": 2}]
    exact, coarse = outcome(students(3000, selection=1.5), methods=methods).estimates
    assert (exact.baseline_equivalence, coarse.baseline_equivalence) == ("satisfied", "not_satisfied")
    assert coarse.balance[0].baseline_equivalence == "not_satisfied"
    assert "imbalance" in codes(coarse) - codes(exact) and not coarse.reliable
