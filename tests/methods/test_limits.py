import subprocess
import sys

import pytest

from propensa.methods.matching_limits import check_size
from propensa.spec.methods import CoarsenedExact, Matching, Weighting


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
    assert check_size(method, rows, 20) is None


@pytest.mark.parametrize(
    ("method", "rows", "alternative"),
    [
        (Matching(distance="mahalanobis"), 10_000_000, "'logit'"),
        (Matching(distance="mahalanobis", algorithm="optimal"), 120_000, "'greedy'"),
        (Matching(ratio=100, replace=True), 1_000_000, "the most is 50"),
    ],
)
def test_what_cannot_scale_is_refused_with_an_alternative(method, rows, alternative):
    assert alternative in check_size(method, rows, 20)


def test_only_many_covariates_limit_greedy_mahalanobis_matching():
    method = Matching(distance="mahalanobis", caliper=None)
    assert check_size(method, 10_000_000, 8) is None
    assert "at most 180,000 rows" in check_size(method, 500_000, 300)


def test_checking_a_size_does_not_load_the_compiler():
    code = "import sys, propensa.pipeline.check; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
