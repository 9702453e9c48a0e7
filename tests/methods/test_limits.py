import subprocess
import sys

import pytest

from propensa.spec.methods import CoarsenedExact, DoublyRobust, Matching, OutcomeModel, Weighting


@pytest.mark.parametrize(
    ("method", "rows"),
    [
        (Weighting(), 10_000_000),
        (CoarsenedExact(), 10_000_000),
        (Matching(ratio=100), 10_000_000),
        (Matching(algorithm="optimal"), 10_000_000),
        (Matching(distance="mahalanobis", caliper=None), 500_000),
        (Matching(distance="mahalanobis"), 1_000_000),
        (Matching(distance="mahalanobis", exact=["section"]), 10_000_000),
        (Matching(distance="mahalanobis", algorithm="optimal", exact=["section"]), 200_000),
    ],
)
def test_what_scales_is_accepted(method, rows):
    assert method.too_large(rows, 20) is None


@pytest.mark.parametrize(
    ("method", "rows", "alternative"),
    [
        (Matching(distance="mahalanobis"), 10_000_000, "'logit'"),
        (Matching(distance="mahalanobis", algorithm="optimal"), 120_000, "'greedy'"),
        (Matching(ratio=100, replace=True), 1_000_000, "the most is 50"),
    ],
)
def test_what_cannot_scale_is_refused_with_an_alternative(method, rows, alternative):
    assert alternative in method.too_large(rows, 20)


def test_only_many_covariates_limit_greedy_mahalanobis_matching():
    method = Matching(distance="mahalanobis", caliper=None)
    assert method.too_large(10_000_000, 8) is None
    assert "at most 180,000 rows" in method.too_large(500_000, 300)


def test_only_the_learners_that_cannot_scale_are_refused():
    assert "at most 200,000" in OutcomeModel(learner="knn").too_large(1_000_000, 30)
    assert "at most 20,000" in OutcomeModel(learner="knn", distance="minkowski", p=1.5).too_large(50_000, 30)
    assert "smaller layers" in OutcomeModel(learner="mlp", layers=[512, 512]).too_large(1000, 30)
    assert not any(OutcomeModel(learner=name).too_large(1_000_000, 30) for name in ("bart", "ols", "mlp"))


@pytest.mark.parametrize(
    ("method", "measured"),
    [
        (Weighting(), [0.03, 0.12, 1.2, 0.45]),
        (Matching(distance="mahalanobis"), [0.03, 0.27, 5.7, 0.6]),
        (DoublyRobust(), [0.63, 9.8, 53, 2.6]),
        (OutcomeModel(learner="bart"), [0.46, 8.3, 70, 2.3]),
        (OutcomeModel(learner="mlp"), [0.41, 6.1, 28, 4.2]),
    ],
)
def test_declared_costs_are_near_the_published_timings(method, measured):
    sizes = [(500, 20), (50_000, 20), (500_000, 20), (5000, 300)]
    assert [method.seconds(*size, False) for size in sizes] == pytest.approx(measured, rel=0.5)


def test_checking_a_spec_loads_no_numerical_library():
    code = "import sys, propensa.pipeline.check; sys.exit(bool({'numba', 'scipy', 'sklearn'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
