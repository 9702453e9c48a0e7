"""An analysis from table to summary."""

import propensa
from tests.support.studies import EFFECT, analysis, codes, students

FRAME = students(900)
WEIGHTING = [{"type": "weighting", "truncate": {"upper": 0.95}}]


def test_common_support_drops_and_counts_the_rows_outside():
    found = analysis(students(selection=1.5), common_support=True, methods=WEIGHTING)
    rows, result = found.rows.to_pandas(), found.result.outcomes[0]
    scores = rows.groupby("treated").propensity
    outside = ~rows.propensity.between(scores.min().max(), scores.max().min())
    assert [(e.reason, e.rows) for e in result.sample.excluded] == [("outside_common_support", outside.sum())]
    assert rows.weight_weighting.isna().equals(outside)
    assert result.estimates[0].population == "common_support"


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
