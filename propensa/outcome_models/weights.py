"""Score weights, tilted toward equal covariate means as far as the rows can bear."""

import numpy as np

from propensa.arrays import Bools, Floats, Ints
from propensa.designs.calibration import calibrate
from propensa.designs.weighting import score_weights, target_rows
from propensa.sample.arrays import Sample

RIDGES = (0.0, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
KEPT_SHARE = 0.6  # of the score weights' effective sample size
HEAVIEST = 0.5  # a score weight's largest share of its arm, times the root of the arm's size


def balancing_weights(sample: Sample, score: Floats, target: Floats, estimand: str) -> Floats:
    """Each arm's weights sum to 1, as `target` does."""
    weights = score_weights(score, sample.treated, estimand)
    means = target @ sample.x
    for arm in (sample.treated, ~sample.treated):
        if np.array_equal(arm, target_rows(sample.treated, estimand)):
            weights[arm] = target[arm]
        else:
            weights[arm] = _tilted(sample, arm, _capped(weights[arm]), means)
    return weights


def _capped(weights: Floats) -> Floats:
    """A cap that loosens as the arm grows, as in Ionides' (2008) truncated importance sampling."""
    for _ in range(20):
        weights = np.minimum(weights / weights.sum(), max(HEAVIEST / len(weights) ** 0.5, 2 / len(weights)))
    return weights / weights.sum()


def _tilted(sample: Sample, arm: Bools, base: Floats, means: Floats) -> Floats:
    """The closest balance that keeps enough of the effective sample size; failing all, the base."""
    x = sample.x[arm]
    cluster = None if sample.cluster is None else sample.cluster[arm]
    needed = KEPT_SHARE * _effective_sizes(base, cluster)
    for ridge in RIDGES:
        found = calibrate(x, base, means, ridge)
        if found.converged and np.all(_effective_sizes(found.weights, cluster) >= needed):
            return found.weights
    return base


def _effective_sizes(weights: Floats, cluster: Ints | None) -> Floats:
    """In rows, and in clusters."""
    totals = weights if cluster is None else np.bincount(cluster, weights)
    return 1 / np.array([weights @ weights, totals @ totals])
