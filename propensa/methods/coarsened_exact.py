"""Exact matching on covariates cut into equal-width bins."""

import math

import numpy as np

from propensa.arrays import Floats, Ints
from propensa.errors import InputError
from propensa.methods.design import Design
from propensa.methods.strata import arm_sizes, crossed, stratified
from propensa.run import Run
from propensa.sample.arrays import Covariate, Sample
from propensa.spec.methods import CoarsenedExact


def coarsen_and_match(sample: Sample, score: Floats, method: CoarsenedExact, run: Run) -> Design:
    bins = method.bins or math.ceil(math.log2(len(sample)) + 1)  # Sturges' rule
    stratum = crossed((_coarsened(covariate, bins) for covariate in sample.covariates), len(sample))
    if not np.minimum(*arm_sizes(stratum, sample.treated)).any():
        raise InputError(
            "no_matches",
            f"With {bins} bins a covariate, no treated row agrees with a control on every covariate. "
            "Use fewer 'bins' or fewer covariates, or 'matching' on the score.",
        )
    return stratified(stratum, sample, method.estimand)


def _coarsened(covariate: Covariate, bins: int) -> Ints:
    values = covariate.values
    if covariate.levels is not None:
        return values.astype(np.int64)
    inner_edges = np.linspace(values.min(), values.max(), bins + 1)[1:-1]
    return np.searchsorted(inner_edges, values, side="right")  # closed on the left
