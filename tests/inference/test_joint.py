"""Contrasts, pooling and joint tests of separate fits, against one regression that holds them all."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from propensa.inference.clusters import cluster_covariance
from propensa.inference.joint import JointEstimate, stack

RNG = np.random.default_rng(0)
TERMS = pd.DataFrame({"student": np.tile(np.arange(80), 3), "term": np.repeat(list("abc"), 80)})
TERMS["y"] = 2 * RNG.normal(size=80)[TERMS.student] + RNG.normal(size=240) + 0.3 * (TERMS.term == "c")


def mean_of(values):
    influence = ((values - values.mean()) / len(values)).to_numpy()[:, None]
    covariance = cluster_covariance(influence, None)
    return JointEstimate(("mean",), np.array([values.mean()]), covariance, influence, values.index.to_numpy(), "hc0")


@pytest.mark.parametrize("recurring", [False, True])
def test_stacked_means_give_the_contrast_pooled_mean_and_test_of_one_regression(recurring):
    errors = {"cov_type": "cluster", "cov_kwds": {"groups": TERMS.student, "use_correction": False}}
    expected = smf.ols("y ~ 0 + term", TERMS).fit(**errors if recurring else {"cov_type": "HC0"})
    parts = {term: mean_of(rows.y) for term, rows in TERMS.groupby("term")}
    terms = stack(parts, TERMS.student.to_numpy() if recurring else None)
    assert terms.covariance == pytest.approx(expected.cov_params().to_numpy())
    for found, coefficients in (
        (terms.contrast("c", "a"), [-1, 0, 1]),
        (terms.combine(["pooled"], [0.5, 0.25, 0.25]), [0.5, 0.25, 0.25]),
    ):
        test = expected.t_test(np.array(coefficients))
        assert [*found.values, *found.std_errors] == pytest.approx([test.effect.item(), test.sd.item()])
        totals = np.bincount(TERMS.student, found.influence[:, 0]) if recurring else found.influence
        assert np.linalg.norm(totals) == pytest.approx(test.sd.item())
    equal = np.array([[1.0, -1, 0], [1, 0, -1]])
    test = expected.wald_test(equal, scalar=True, use_f=False)
    assert terms.wald_test(equal) == pytest.approx((test.statistic, test.pvalue))


def test_two_outcomes_of_the_same_rows_differ_as_paired_values_do():
    before = TERMS.y
    after = before + np.random.default_rng(1).normal(size=240) / 10
    gain = stack({"before": mean_of(before), "after": mean_of(after)}).contrast("after", "before")
    assert gain.std_errors == pytest.approx(mean_of(after - before).std_errors)


def test_the_cluster_correction_is_that_of_statsmodels_and_counts_only_the_clusters_present():
    expected = smf.ols("y ~ 1", TERMS).fit(cov_type="cluster", cov_kwds={"groups": TERMS.student})
    found = cluster_covariance(mean_of(TERMS.y).influence, 7 * TERMS.student.to_numpy())
    assert found == pytest.approx(expected.cov_params().to_numpy())
