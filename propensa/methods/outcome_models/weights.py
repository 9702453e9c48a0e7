"""Score weights, tilted toward equal covariate means as far as the rows can bear."""

import numpy as np

from propensa.arrays import Bools, Floats, Ints
from propensa.errors import Notice
from propensa.methods.calibration import calibrate
from propensa.methods.design import Design, effective_size
from propensa.methods.weighting import score_weights, target_rows
from propensa.sample.arrays import Sample

# Ridges on the covariates' gaps and on the curves', from exact balance to nearly none. The curves give way first.
RELAXATIONS = ((0, 0.001), (0, 0.1), (0, 1), (0.01, 1), (0.03, 1), (0.1, 1), (0.3, 1), (1, 1), (3, 3), (10, 10))
KEPT_SHARE = 0.35  # of the score weights' effective sample size
HEAVIEST = 0.5  # a score weight's largest share of its arm, times the root of the arm's size


def balancing_weights(sample: Sample, curves: Floats, score: Floats, target: Floats, estimand: str) -> Floats:
    """Each arm's weights sum to 1, as `target` does. `curves` are further columns to balance."""
    weights = score_weights(score, sample.treated, estimand)
    for arm in (sample.treated, ~sample.treated):
        if np.array_equal(arm, target_rows(sample.treated, estimand)):
            weights[arm] = target[arm]
        else:
            weights[arm] = _tilted(sample, curves, arm, _capped(weights[arm]), target)
    return weights


def as_design(sample: Sample, weights: Floats) -> Design:
    """The weights with a mean of 1 in each arm, and a warning if they had to leave a gap."""
    treated, warnings = sample.treated, []
    if np.abs(np.where(treated, weights, -weights) @ sample.x).max(initial=0) > 1e-6:
        message = (
            "Equal covariate means would rest on too few rows, so the weights only come near them. "
            "The outcome model adjusts for the rest."
        )
        warnings.append(Notice(code="balance_relaxed", message=message))
    return Design(weights * np.where(treated, treated.sum(), (~treated).sum()), warnings=tuple(warnings))


def _capped(weights: Floats) -> Floats:
    """A cap that loosens as the arm grows, as in Ionides' truncated importance sampling."""
    for _ in range(20):
        weights = np.minimum(weights / weights.sum(), max(HEAVIEST / len(weights) ** 0.5, 2 / len(weights)))
    return weights / weights.sum()


def _tilted(sample: Sample, curves: Floats, arm: Bools, base: Floats, target: Floats) -> Floats:
    """The closest balance that keeps enough of the effective sample size; failing all, the base."""
    columns = [*sample.x.T, *curves.T]
    x, means = np.array([column[arm] for column in columns]).T, np.array([target @ column for column in columns])
    cluster = None if sample.cluster is None else sample.cluster[arm]
    needed = KEPT_SHARE * _effective_sizes(base, cluster)
    counts = sample.x.shape[1], curves.shape[1]
    for ridges in dict.fromkeys(tuple(np.repeat(pair, counts)) for pair in RELAXATIONS):
        found = calibrate(x, base, means, np.array(ridges))
        if found.converged and np.all(_effective_sizes(found.weights, cluster) >= needed):
            return found.weights
    return base


def _effective_sizes(weights: Floats, cluster: Ints | None) -> Floats:
    """In rows, and in clusters."""
    totals = weights if cluster is None else np.bincount(cluster, weights).astype(float)
    return np.array([effective_size(weights), effective_size(totals)])
