"""The factor analysis against statsmodels and scikit-learn."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.decomposition import PCA

from propensa.diagnostics.explain.factors import explain
from propensa.errors import InputError
from propensa.sample.arrays import Outcome
from tests.methods.samples import published, sample_of


@pytest.fixture(scope="module", params=["lalonde", "nhefs"])
def case(request):
    sample, _, y = published(request.param)
    return sample, y, explain(sample, Outcome("y", y, False), "took_part")


def ols(columns, treated, y, **options):
    design = sm.add_constant(np.column_stack([columns, treated]))
    return sm.OLS(y, design).fit(**options or {"cov_type": "HC3"})


def figures(entries, name):
    return [getattr(entry, name) for entry in entries]


def z_scores(values):
    return (values - values.mean(axis=0)) / values.std(axis=0)


def test_coefficients_are_those_of_statsmodels(case):
    sample, y, found = case
    terms = [*found.coefficients, found.treatment]
    raw = ols(sample.x * sample.scale + sample.center, sample.treated, y)
    assert figures(terms, "covariate") == [*figures(sample.terms, "covariate"), "took_part"]
    assert figures(terms, "estimate") == pytest.approx(raw.params[1:])
    assert figures(terms, "std_error") == pytest.approx(raw.bse[1:])
    assert figures(terms, "p_value") == pytest.approx(raw.pvalues[1:])
    assert found.r_squared == pytest.approx(raw.rsquared)
    standard = ols(z_scores(sample.x), z_scores(sample.treated), z_scores(y))
    assert figures(terms, "standardized") == pytest.approx(standard.params[1:])
    assert figures(terms, "standardized_std_error") == pytest.approx(standard.bse[1:])


def test_errors_allow_for_clusters(case):
    sample, y, _ = case
    cluster = np.arange(len(y)) % 80
    found = explain(replace(sample, cluster=cluster), Outcome("y", y, False), "took_part")
    expected = ols(sample.x * sample.scale, sample.treated, y, cov_type="cluster", cov_kwds={"groups": cluster})
    assert figures([*found.coefficients, found.treatment], "std_error") == pytest.approx(expected.bse[1:])


def test_components_are_those_of_scikit_learn(case):
    sample, y, found = case
    pca = PCA(0.95, svd_solver="full").fit(sample.x)
    scores = pca.transform(sample.x)
    assert figures(found.components, "variance_share") == pytest.approx(pca.explained_variance_ratio_)
    loadings = np.array([figures(component.loadings, "loading") for component in found.components])
    assert loadings == pytest.approx(pca.components_, abs=1e-8)
    expected, slopes = ols(scores, sample.treated, y), figures(found.components, "coefficient")
    assert figures(slopes, "estimate") == pytest.approx(expected.params[1:-1])
    assert figures(slopes, "std_error") == pytest.approx(expected.bse[1:-1])
    medians = [component.distribution.treated.median for component in found.components]
    assert medians == pytest.approx(np.median(scores[sample.treated], axis=0))


def test_the_contributions_and_the_treatment_add_up_to_the_raw_gap(case):
    sample, y, found = case
    contributions = figures(found.gap, "contribution")
    assert found.raw_gap == pytest.approx(y[sample.treated].mean() - y[~sample.treated].mean())
    assert sum(contributions) + found.treatment.estimate == pytest.approx(found.raw_gap)
    assert contributions == sorted(contributions, key=abs, reverse=True)
    assert sorted(figures(found.gap, "covariate")) == sorted(figures(sample.covariates, "name"))


def test_a_lone_confounder_accounts_for_the_whole_gap():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"noise": rng.normal(size=4000), "major": rng.choice(list("abc"), 4000)})
    treated = rng.random(4000) < np.where(frame.major == "a", 0.7, 0.2)
    y = 3.0 * (frame.major == "a").to_numpy() + rng.normal(0, 0.1, 4000)
    first, second = explain(sample_of(frame, treated), Outcome("y", y, False), "t").gap
    assert (first.covariate, first.share, second.share) == (
        "major",
        pytest.approx(1, abs=0.01),
        pytest.approx(0, abs=0.01),
    )


def test_a_gap_of_zero_has_no_shares():
    sample = sample_of(np.arange(12.0) ** 2, np.arange(12) < 6)
    found = explain(sample, Outcome("y", np.tile([0.0, 1.0], 6), True), "t")
    assert found.gap[0].share is None
    assert [(level.level, level.treated, level.control) for level in found.outcome.levels] == [("0", 3, 3), ("1", 3, 3)]


@pytest.mark.parametrize(("levels", "unmeasured"), [("m" + "az" * 30, ["m"]), ("a" + "mz" * 30, ["m", "z"])])
def test_a_contrast_that_rests_on_one_row_gets_no_error(levels, unmeasured):
    rng = np.random.default_rng(1)
    sample = sample_of({"major": list(levels), "sat": rng.normal(size=61)}, rng.random(61) < 0.5)
    found = explain(sample, Outcome("y", rng.normal(size=61), False), "t")
    assert [term.level for term in found.coefficients if term.std_error is None] == unmeasured
    assert [term.level for term in found.coefficients if term.p_value is None] == unmeasured


def test_many_terms_keep_each_components_largest_loadings():
    rng = np.random.default_rng(2)
    sample = sample_of(rng.normal(size=(400, 120)), rng.random(400) < 0.5)
    found = explain(sample, Outcome("y", rng.normal(size=400), False), "t")
    pca = PCA(0.95, svd_solver="full").fit(sample.x)
    for component, axis, scores in zip(found.components, pca.components_, pca.transform(sample.x).T, strict=True):
        assert np.sort(np.abs(figures(component.loadings, "loading"))) == pytest.approx(np.sort(np.abs(axis))[20:])
        assert component.distribution.control.mean == pytest.approx(scores[~sample.treated].mean())


@pytest.mark.parametrize(("rows", "code"), [(5, "too_few_rows"), (40, "no_overlap")])
def test_a_regression_that_cannot_be_fitted_says_why(rows, code):
    rng = np.random.default_rng(3)
    treated, first = np.arange(rows) % 2 == 0, rng.normal(size=rows)
    with pytest.raises(InputError) as refusal:
        explain(sample_of({"a": first, "b": treated - first}, treated), Outcome("y", first**2, False), "t")
    assert refusal.value.code == code
