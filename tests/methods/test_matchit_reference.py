"""The designs against R's MatchIt on two published datasets."""

import numpy as np
import pytest

from propensa.methods.coarsened_exact import coarsen_and_match
from propensa.methods.matching import match
from propensa.methods.subclassification import subclassify
from propensa.run import Run
from propensa.spec.methods import CoarsenedExact, Matching, Subclassification
from tests.methods.samples import REFERENCE, in_file_order, published

PAIRED = {
    "nearest": {},
    "nearest_logit": {"distance": "logit"},
    "caliper_logit": {"distance": "logit", "caliper": 0.2},
    "replacement": {"replace": True},
    "ratio_2": {"ratio": 2},
    "exact_nearest": {},
    "mahalanobis": {"distance": "mahalanobis", "order": "data"},
    "mahalanobis_replacement": {"distance": "mahalanobis", "replace": True},
    "optimal": {"algorithm": "optimal"},
}
STRATIFIED = {
    "cem_sturges": (coarsen_and_match, CoarsenedExact(estimand="att")),
    "cem_3_bins": (coarsen_and_match, CoarsenedExact(estimand="att", bins=3)),
    "subclass_6": (subclassify, Subclassification(estimand="att")),
    "subclass_6_ate": (subclassify, Subclassification(estimand="ate")),
}


def matched(dataset, case):
    sample, score, _ = published(dataset)
    exact = list(sample.codes) if case == "exact_nearest" else []
    options = {"estimand": "att", "distance": "propensity", "caliper": None, "exact": exact} | PAIRED[case]
    return sample, match(sample, score, Matching(**options), Run()), REFERENCE[dataset]["matching"][case]


def assert_same_weights(sample, design, expected):
    weights = design.weights
    assert in_file_order(sample, weights)[:10] == pytest.approx(expected["weights"]["first_10"])
    assert weights.max() == pytest.approx(expected["weights"]["max"])
    for name, arm in (("treated", weights[sample.treated]), ("control", weights[~sample.treated])):
        assert np.count_nonzero(arm) == expected["n"][name]
        assert arm.sum() == pytest.approx(expected["weights"]["sum"][name])
        assert arm.sum() ** 2 / (arm @ arm) == pytest.approx(expected["ess"][name])


@pytest.mark.parametrize("case", PAIRED)
def test_nhefs_gets_the_pairs_and_weights_of_matchit(case):
    sample, design, expected = matched("nhefs", case)
    treated, controls = (sample.rows[side] + 1 for side in design.pairs)
    if case == "optimal":  # several pairings of the same rows have the least total
        assert sorted(controls) == sorted(expected["pairs"]["control_row"])
    else:
        assert set(zip(treated, controls, strict=True)) == set(zip(*expected["pairs"].values(), strict=True))
    assert design.total_distance == pytest.approx(expected["total_distance"])
    assert design.caliper_width == pytest.approx(expected.get("caliper_width"))
    assert_same_weights(sample, design, expected)


@pytest.mark.parametrize("case", PAIRED)
def test_lalonde_with_its_ties_gets_as_many_pairs_and_the_same_total_distance(case):
    _, design, expected = matched("lalonde", case)
    assert len(design.pairs[0]) == len(expected["pairs"]["treated_row"])
    # One treated row, aged 21, lies exactly between two controls aged 19 and 23. Rounding decides which it takes,
    # in MatchIt too, and a later row wants one of them.
    tolerance = 0.44 if case == "mahalanobis" else None
    assert design.total_distance == pytest.approx(expected["total_distance"], abs=tolerance)


@pytest.mark.parametrize("dataset", REFERENCE)
@pytest.mark.parametrize("case", STRATIFIED)
def test_strata_get_the_weights_of_matchit(dataset, case):
    sample, score, _ = published(dataset)
    form, method = STRATIFIED[case]
    design, expected = form(sample, score, method, Run()), REFERENCE[dataset]["matching"][case]
    assert set(design.sets[design.weights > 0]) == set(range(expected["n_strata"]))
    assert np.all(design.sets[design.weights == 0] == -1)
    assert_same_weights(sample, design, expected)
