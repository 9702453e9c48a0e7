"""The designs and the factor analysis on tables as users have them."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from propensa import analyze

METHODS = [
    {"type": "matching"},
    {"type": "matching", "name": "optimal", "algorithm": "optimal", "ratio": 2, "exact": ["major"]},
    {"type": "matching", "name": "mahalanobis", "distance": "mahalanobis", "replace": True},
    {"type": "subclassification"},
    {"type": "coarsened_exact", "bins": 4},
    {"type": "entropy_balancing"},
]
SPEC = {
    "treatment": {"column": "tutoring"},
    "outcomes": [{"column": "gpa"}],
    "covariates": ["sat", "first_generation", "major"],
    "propensity": {"model": "logistic"},
    "methods": METHODS,
    "explain": True,
}


@pytest.fixture(scope="module")
def students():
    """Synthetic, with ties and gaps. Tutoring adds 0.3."""
    rng = np.random.default_rng(0)
    sat, first, major = rng.normal(size=3000).round(1), rng.integers(2, size=3000), rng.choice(list("abc"), 3000)
    sat_known, first_known = rng.random((2, 3000)) > 0.1
    need = 0.5 * first * first_known - 0.7 * sat * sat_known + 0.5 * (major == "a")
    tutoring = rng.random(3000) < expit(need - 1.5)
    return pd.DataFrame(
        {
            "sat": np.where(sat_known, 1000 + 100 * sat, np.nan),
            "first_generation": np.where(first_known, first, np.nan),
            "major": major,
            "tutoring": tutoring,
            "gpa": 3 - need + 0.3 * tutoring + rng.normal(0, 0.3, 3000),
        }
    )


@pytest.fixture(scope="module")
def outcome(students):
    return analyze(students, SPEC).outcomes[0]


def test_every_design_finds_the_effect_that_the_raw_gap_hides(outcome):
    assert outcome.unadjusted.estimate < 0.05
    assert [found.estimate for found in outcome.estimates] == pytest.approx([0.3] * len(METHODS), abs=0.06)


def test_shuffled_rows_and_another_thread_count_change_nothing(students, outcome):
    again = analyze(students.sample(frac=1, random_state=1), SPEC, threads=3).outcomes[0]
    assert again.estimates == outcome.estimates
    assert again.explanation == outcome.explanation


def test_distributions_count_gaps_and_leave_out_the_values_that_filled_them(students):
    outcome = analyze(students, SPEC | {"missing_covariates": "indicator"}).outcomes[0]
    sat, first, major = outcome.explanation.covariates
    treated = students[students.tutoring]
    assert (sat.treated.mean, sat.treated.sd) == pytest.approx((treated.sat.mean(), treated.sat.std()))
    assert sum(sat.histogram.treated) == treated.sat.count()
    assert [(level.level, level.treated) for level in sat.levels] == [("(missing)", treated.sat.isna().sum())]
    counts = treated.first_generation.map({0: "0", 1: "1"}).fillna("(missing)").value_counts()
    assert {level.level: level.treated for level in first.levels} == counts.to_dict()
    controls = students[~students.tutoring]
    assert {level.level: level.control for level in major.levels} == controls.major.value_counts().to_dict()


def test_scores_of_exactly_zero_and_one_can_be_matched_on(students):
    scores = np.clip(expit((1000 - students.sat.fillna(1000)) / 100) * 1.2 - 0.1, 0, 1)
    spec = SPEC | {"propensity": {"model": "column", "column": "score"}, "explain": False}
    estimates = analyze(students.assign(score=scores), spec).outcomes[0].estimates
    assert (scores.min(), scores.max()) == (0, 1)
    assert [found.estimate for found in estimates] == pytest.approx([0.3] * len(METHODS), abs=0.06)
