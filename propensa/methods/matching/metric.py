"""Coordinates in which the Mahalanobis distance, as MatchIt measures it, is Euclidean."""

from itertools import groupby

import numpy as np
from scipy.linalg import lapack, pinvh

from propensa.arrays import Floats
from propensa.sample.arrays import Sample


def coordinates(sample: Sample) -> Floats:
    """On the pooled within-arm covariance, with a column for every level of a category.

    Those columns make the covariance singular, and a pivoted Cholesky factorisation of its generalised
    inverse then leaves its last rows unreduced. Keeping them gives MatchIt's distances and pairs. They
    vanish with at most one category of three or more levels; each further one adds a coordinate that
    makes a mismatch on one of its levels count a little more than in the textbook distance.
    """
    scatter = sample.x.T @ sample.x
    expand = _every_level(sample)
    expand /= np.sqrt(np.diag(expand.T @ scatter @ expand) / (len(sample) - 1))
    for arm in (sample.treated, ~sample.treated):
        total = arm @ sample.x
        scatter -= np.outer(total, total) / arm.sum()
    precision = pinvh(expand.T @ scatter @ expand / max(len(sample) - 2, 1), atol=1e-10)
    factor, pivots, _, _ = lapack.dpstrf(precision, tol=1e-12 * precision.diagonal().max())
    return sample.x @ (expand[:, pivots - 1] @ np.triu(factor).T)


def _every_level(sample: Sample) -> Floats:
    """Maps the terms to themselves plus each category's baseline level."""
    categories = {covariate.name for covariate in sample.covariates if covariate.levels is not None}
    identity = np.eye(len(sample.terms))
    columns = []
    for name, terms in groupby(range(len(identity)), lambda term: sample.terms[term].covariate):
        own = identity[list(terms)]
        if name in categories and len(own) > 1:
            columns.append(-own.sum(axis=0) * sample.scale)
        columns.extend(own)
    return np.column_stack(columns)
