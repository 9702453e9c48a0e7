"""Pair matching against brute force, on small seeded samples with every mix of options."""

import itertools

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.special import logit

from propensa.errors import InputError
from propensa.kernels.matching import kd_tree as tree
from propensa.methods.matching import assignment, match
from propensa.run import Run
from propensa.spec.methods import Matching
from tests.methods.samples import sample_of, synthetic

# Mahalanobis matching searches a tree on few columns, and screens the whole pool on many.
KINDS = [("logit", 3), ("propensity", 3), ("mahalanobis", 3), ("mahalanobis", 9)]


def matching(**options):
    return Matching(**{"estimand": "att", **options})


def cases(count, columns, decimals, **fixed):
    """Samples and specs that can be matched, with the distance between any seeker and pool row."""
    rng = np.random.default_rng(count)
    for _ in range(count):
        sample, score = synthetic(
            rng, rng.integers(5 + columns, 120), columns, share=rng.choice([0.1, 0.3, 0.6]), strata=3, decimals=decimals
        )
        method = matching(
            **{
                "estimand": str(rng.choice(["att", "atc"])),
                "caliper": [None, 0.05, 0.3, 1.0][rng.integers(4)],
                "ratio": int(rng.choice([1, 1, 2, 5])),
                "order": str(rng.choice(["largest", "random", "data"])),
                "exact": ["campus"] * rng.integers(2),
                **fixed,
            }
        )
        distance = all_distances(sample, score, method)
        if np.isfinite(distance).any():
            yield sample, score, method, distance, match(sample, score, method, Run())


def seeking(sample, method):
    return sample.treated == (method.estimand == "att")


def all_distances(sample, score, method):
    """Rows x rows; infinite where the pair is not allowed."""
    scaled = score if method.distance == "propensity" else logit(score)
    distance = gap = np.abs(scaled[:, None] - scaled)
    if method.distance == "mahalanobis":
        within = np.vstack([x - x.mean(axis=0) for x in (sample.x[sample.treated], sample.x[~sample.treated])])
        inverse = np.linalg.pinv(within.T @ within / (len(sample) - 2), 1e-10)
        distance = cdist(sample.x, sample.x, "mahalanobis", VI=inverse)
    allowed = np.outer(seeking(sample, method), ~seeking(sample, method))
    allowed &= gap <= (method.caliper or np.inf) * scaled.std(ddof=1)
    for name in method.exact:
        allowed &= sample.codes[name][:, None] == sample.codes[name]
    return np.where(allowed, distance, np.inf)


def best_assignment(cost):
    """The distances of the most pairs that have the least total."""
    chosen = cost[linear_sum_assignment(np.minimum(cost, 1e5))]
    return chosen[np.isfinite(chosen)]


def slow_greedy(sample, score, method, distance):
    priority = {
        "largest": -score if method.estimand == "att" else score,
        "random": np.arange(len(sample)),
        "data": sample.rows,
    }[method.order]
    distance, pairs = distance.copy(), set()
    for _, seeker in itertools.product(range(method.ratio), np.argsort(priority)):
        nearest = distance[seeker].argmin()
        if np.isfinite(distance[seeker, nearest]):
            pairs.add((seeker, nearest))
            distance[seeker if method.replace else slice(None), nearest] = np.inf
    return pairs


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize(("kind", "columns"), KINDS)
def test_greedy_matching_finds_the_pairs_that_brute_force_does(kind, columns, replace):
    for sample, score, method, distance, design in cases(100, columns, None, distance=kind, replace=replace):
        assert set(zip(*design.pairs, strict=True)) == slow_greedy(sample, score, method, distance)


@pytest.mark.parametrize(
    "options", [{"caliper": None}, {"order": "random", "ratio": 2, "exact": ["campus"]}, {"replace": True, "ratio": 3}]
)
@pytest.mark.parametrize("columns", [4, 9])
def test_mahalanobis_matching_stays_exact_across_tiles_waves_and_threads(columns, options, monkeypatch):
    monkeypatch.setattr(tree, "WAVE", 500)
    sample, score = synthetic(np.random.default_rng(1), 2600, columns, share=0.45, strata=3)
    method = matching(distance="mahalanobis", **options)
    expected = slow_greedy(sample, score, method, all_distances(sample, score, method))
    for threads in (1, 3):
        assert set(zip(*match(sample, score, method, Run(threads=threads)).pairs, strict=True)) == expected


@pytest.mark.parametrize("decimals", [None, 1, 0])
@pytest.mark.parametrize(("kind", "columns"), KINDS)
def test_optimal_matching_serves_the_most_seekers_then_has_the_most_pairs_and_least_distance(kind, columns, decimals):
    for sample, _, method, distance, design in cases(100, columns, decimals, distance=kind, algorithm="optimal"):
        seekers = seeking(sample, method)
        stratum = sample.codes["campus"] * len(method.exact)
        copies = [
            np.clip(np.sum(~seekers & (stratum == own)) // np.sum(seekers & (stratum == own)), 1, method.ratio)
            for own in stratum[seekers]
        ]
        cost = distance[seekers][:, ~seekers]
        first, joint = best_assignment(cost), best_assignment(np.repeat(cost, copies, axis=0))
        owners, matches = design.pairs
        assert len(set(owners)) == len(first)
        if len(owners) == len(joint) and design.total_distance == pytest.approx(joint.sum(), abs=1e-6):
            continue
        # The joint optimum left a seeker out: first matches are optimal, and so are the others among the rows left.
        assert method.ratio > 1
        assert method.caliper
        assert distance[owners, matches][: len(first)].sum() == pytest.approx(first.sum(), abs=1e-6)
        distance[:, matches[: len(first)]] = np.inf
        rest = best_assignment(np.repeat(distance[seekers], np.subtract(copies, 1), axis=0))
        assert len(owners) == len(first) + len(rest)
        assert design.total_distance == pytest.approx(first.sum() + rest.sum(), abs=1e-6)


@pytest.mark.parametrize("options", [{}, {"replace": True}, {"algorithm": "optimal"}])
@pytest.mark.parametrize("decimals", [None, 0])
@pytest.mark.parametrize(("kind", "columns"), KINDS)
def test_every_pair_obeys_every_constraint_and_sets_weights_and_counts_agree(kind, columns, decimals, options):
    for sample, _, method, distance, design in cases(40, columns, decimals, distance=kind, **options):
        seekers, matches = design.pairs
        assert np.isfinite(distance[seekers, matches]).all()
        assert design.total_distance == pytest.approx(distance[seekers, matches].sum(), abs=1e-6)
        assert len(set(zip(seekers, matches, strict=True))) == len(seekers)
        assert np.bincount(seekers).max() <= method.ratio

        used = np.isin(np.arange(len(sample)), [seekers, matches])
        assert np.array_equal(design.weights > 0, used)
        assert np.array_equal(design.sets >= 0, used)
        assert sorted(design.sets[np.unique(seekers)]) == list(range(len(set(seekers))))
        assert design.weights[seekers] == pytest.approx(1)
        assert design.weights[np.unique(matches)].mean() == pytest.approx(1)
        # The weighted difference in means is the mean of each seeker's difference from its own matches.
        y, pool = sample.x[:, 1], ~seeking(sample, method)
        own = np.mean([y[matches[seekers == seeker]].mean() for seeker in set(seekers)])
        assert np.average(y[pool], weights=design.weights[pool]) == pytest.approx(own)

        assert design.paired == (not method.replace)
        if design.paired:
            assert len(set(matches)) == len(matches)
            assert np.array_equal(design.sets[seekers], design.sets[matches])
            if method.algorithm == "greedy":  # whoever is short of matches has nobody left
                short = np.bincount(seekers, minlength=len(sample)) < method.ratio
                assert np.isinf(distance[short][:, ~used]).all()
        else:
            nearest = np.sort(distance, axis=1)[:, : method.ratio]
            assert design.total_distance == pytest.approx(nearest[np.isfinite(nearest)].sum(), abs=1e-6)


@pytest.mark.parametrize("kind", ["logit", "mahalanobis"])
def test_tied_controls_share_the_load_when_matching_with_replacement(kind):
    sample, score = synthetic(np.random.default_rng(2), 3000, columns=1, share=0.2, decimals=0)
    design = match(sample, score, matching(distance=kind, replace=True), Run())
    assert len(set(design.pairs[1])) > 0.7 * sample.treated.sum()


@pytest.mark.parametrize("options", [{}, {"replace": True}, {"algorithm": "optimal"}])
def test_half_a_million_equal_scores_are_matched_without_a_distance_matrix(options):
    rng = np.random.default_rng(3)
    sample = sample_of(rng.normal(size=(500_000, 1)), rng.random(500_000) < 0.7)
    design = match(sample, np.full(500_000, 0.7), matching(**options), Run())
    assert len(design.pairs[0]) == np.sum(sample.treated if options.get("replace") else ~sample.treated)
    assert design.total_distance == 0


@pytest.mark.parametrize("options", [{}, {"algorithm": "optimal"}])
def test_a_ratio_larger_than_the_pool_adapts_and_says_so(options):
    sample = sample_of(np.arange(30.0), np.arange(30) % 3 == 0)
    design = match(sample, np.linspace(0.1, 0.9, 30), matching(ratio=5, caliper=None, **options), Run())
    assert set(np.bincount(design.pairs[0], minlength=30)[sample.treated]) == {2}
    assert [warning.code for warning in design.warnings] == ["ratio_reduced"]
    assert "2.00" in design.warnings[0].message


def test_optimal_matching_gives_nobody_a_second_match_at_the_price_of_anothers_first():
    score = np.array([0.50, 0.51, 0.52, 0.56, 0.05, 0.06])
    sample = sample_of(np.arange(6.0), [False, True, False, True, False, False])
    method = matching(algorithm="optimal", ratio=2, distance="propensity", caliper=0.3)
    assert set(zip(*match(sample, score, method, Run()).pairs, strict=True)) == {(1, 0), (3, 2)}


@pytest.mark.parametrize("replace", [False, True])
def test_many_repeats_of_a_few_rows_are_matched_exactly_and_share_the_load(replace):
    rng = np.random.default_rng(5)
    kinds = rng.normal(size=(12, 10))
    sample = sample_of(kinds[rng.integers(12, size=100_000)], rng.random(100_000) < 0.3)
    method = matching(distance="mahalanobis", caliper=None, replace=replace)
    design = match(sample, rng.uniform(0.2, 0.4, 100_000), method, Run())
    assert len(design.pairs[0]) == sample.treated.sum()
    assert design.total_distance == pytest.approx(0, abs=1e-6)
    assert len(set(design.pairs[1])) > 0.9 * sample.treated.sum()


def test_a_mahalanobis_search_that_is_too_long_is_refused_unless_strata_divide_it(monkeypatch):
    monkeypatch.setattr("propensa.methods.matching.method.MAX_SEARCH_WORK", 300_000)
    sample, score = synthetic(np.random.default_rng(4), 300, columns=10, strata=4)
    with pytest.raises(InputError, match="'logit'"):
        match(sample, score, matching(distance="mahalanobis", caliper=None), Run())
    divided = match(sample, score, matching(distance="mahalanobis", caliper=None, exact=["campus"]), Run())
    assert len(divided.pairs[0]) == sample.treated.sum()


def test_more_treated_rows_than_controls_is_reported():
    sample = sample_of(np.arange(30.0), np.arange(30) % 3 > 0)
    score = np.linspace(0.1, 0.9, 30)
    assert [warning.code for warning in match(sample, score, matching(), Run()).warnings] == ["small_pool"]
    assert match(sample, score, matching(estimand="atc"), Run()).warnings == ()


@pytest.mark.parametrize(
    ("options", "cause"), [({"caliper": 0.01}, "caliper of 0.01"), ({"exact": ["campus"]}, "'campus'")]
)
def test_when_nothing_matches_the_error_names_the_cause(options, cause):
    treated = np.arange(20) >= 10
    sample = sample_of(np.arange(20.0), treated, {"campus": treated.astype(int)})
    with pytest.raises(InputError, match=cause) as refusal:
        match(sample, np.linspace(0.1, 0.9, 20), matching(**options), Run())
    assert refusal.value.code == "no_matches"


def test_mahalanobis_matching_survives_a_covariate_that_varies_only_between_the_arms():
    treated = np.arange(20) % 2 == 0
    sample = sample_of({"age": np.arange(20) // 2, "flag": treated * 1.0}, treated)
    seekers, matches = match(sample, np.full(20, 0.5), matching(distance="mahalanobis"), Run()).pairs
    assert np.array_equal(seekers + 1, matches)


def test_optimal_mahalanobis_matching_refuses_more_distances_than_it_may_hold(monkeypatch):
    monkeypatch.setattr(assignment, "MAX_ASSIGNMENT_CELLS", 5000)
    sample, score = synthetic(np.random.default_rng(4), 300, strata=4)
    options = {"distance": "mahalanobis", "algorithm": "optimal", "caliper": None}
    with pytest.raises(InputError, match="greedy"):
        match(sample, score, matching(**options), Run())
    divided = match(sample, score, matching(**options, exact=["campus"]), Run())
    assert len(divided.pairs[0]) == sample.treated.sum()
