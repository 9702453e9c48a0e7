"""M-estimation under row weights, against numerical derivatives."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm

from propensa.methods.regression import fit_regression
from propensa.methods.weighting import weigh
from propensa.run import Run
from propensa.sample.arrays import Outcome
from propensa.spec.methods import Weighting
from tests.methods.samples import synthetic


@pytest.mark.parametrize("estimand", ["att", "ate", "atc", "ato"])
def test_an_influence_value_is_the_slope_of_the_estimate_in_the_rows_log_weight(estimand):
    rng = np.random.default_rng(0)
    sample, _ = synthetic(rng, 200)
    outcome = Outcome("y", np.exp(sample.x[:, 0]) * (1 + sample.treated) + rng.normal(size=200), False)

    def effect(weights):
        model = sm.GLM(1.0 * sample.treated, sm.add_constant(sample.x), sm.families.Binomial(), var_weights=weights)
        weighted, method = replace(sample, weights=weights), Weighting(estimand=estimand, truncate=None)
        design = weigh(weighted, model.fit(tol=1e-13).predict(), method, Run())
        return fit_regression(weighted, outcome, design, estimand, "additive").means.contrast("treated", "control")

    weights = rng.uniform(0.2, 1.8, 200)
    found = effect(weights)
    slopes = [(effect(weights * (1 + 1e-6 * step)).values - found.values) / 1e-6 for step in np.eye(200)[:6]]
    assert found.error_method == "m_estimation"
    assert found.influence[:6] == pytest.approx(np.array(slopes), abs=1e-6)
