"""Score weights, calibrated toward equal covariate means as far as the rows can bear."""

import numpy as np

from propensa.arrays import Bools, Floats, Ints
from propensa.errors import Notice
from propensa.inference.weights import effective_size
from propensa.methods.calibration import calibrate_weights
from propensa.methods.design import Design
from propensa.methods.outcome_models.task import Task
from propensa.methods.weighting import capped_shares, target_rows
from propensa.sample.arrays import Sample

# Ridges on the covariates' gaps and on the basis terms', from exact balance to nearly none. The latter give way first.
RELAXATIONS = ((0, 0.001), (0, 0.1), (0, 1), (0.01, 1), (0.03, 1), (0.1, 1), (0.3, 1), (1, 1), (3, 3), (10, 10))
KEPT_SHARE = 0.35  # of the score weights' effective sample size


def calibrated_weights(task: Task, basis: Floats) -> Floats:
    """They balance the covariates and the basis terms, and sum to 1 in each arm."""
    sample = task.sample
    weights = capped_shares(sample, task.score, task.estimand)
    for arm in (sample.treated, ~sample.treated):
        if not np.array_equal(arm, target_rows(sample.treated, task.estimand)):
            weights[arm] = _calibrated(sample, basis, arm, weights[arm], task.target)
    return weights


def as_design(sample: Sample, weights: Floats) -> Design:
    """The weights on the scale of rows, and a warning if they had to leave a gap."""
    treated, warnings = sample.treated, []
    if np.abs(np.where(treated, weights, -weights) @ sample.x).max(initial=0) > 1e-6:
        message = (
            "Equal covariate means would rest on too few rows, so the weights only come near them. "
            "The outcome model adjusts for the rest."
        )
        warnings.append(Notice(code="balance_relaxed", message=message))
    totals = np.where(treated, sample.row_weights @ treated, sample.row_weights @ ~treated)
    return Design(weights * totals, warnings=tuple(warnings))


def _calibrated(sample: Sample, basis: Floats, arm: Bools, base: Floats, target: Floats) -> Floats:
    """The closest balance that keeps enough of the effective sample size; failing all, the base."""
    columns = [*sample.x.T, *basis.T]
    x, means = np.array([column[arm] for column in columns]).T, np.array([target @ column for column in columns])
    cluster = None if sample.cluster is None else sample.cluster[arm]
    needed = KEPT_SHARE * _effective_sizes(base, cluster)
    counts = sample.x.shape[1], basis.shape[1]
    for ridges in dict.fromkeys(tuple(np.repeat(pair, counts)) for pair in RELAXATIONS):
        found = calibrate_weights(x, base, means, np.array(ridges))
        if found.converged and np.all(_effective_sizes(found.weights, cluster) >= needed):
            return found.weights
    return base


def _effective_sizes(weights: Floats, cluster: Ints | None) -> Floats:
    """In rows, and in clusters."""
    totals = weights if cluster is None else np.bincount(cluster, weights).astype(float)
    return np.array([effective_size(weights), effective_size(totals)])
