"""Influence values of functions of a fit's coefficients, freed of the fit's shrinking of its own residuals."""

from collections.abc import Sequence

import numpy as np

from propensa.arrays import Bools, Floats, Ints
from propensa.errors import InputError
from propensa.inference.clusters import (
    cluster_covariance,
    cluster_degrees_of_freedom,
    clusters_in_smaller_arm,
    count_clusters,
)
from propensa.inference.fit import Fit
from propensa.inference.joint import JointEstimate
from propensa.inference.weights import WeightModel
from propensa.linear_algebra import blocks, weighted_gram
from propensa.sample.arrays import Sample

FEWEST_SETS = 3
FEW_CLUSTERS = 50  # the usual rule of thumb for where the plain sandwich covers too rarely
FEW_CLUSTERS_IN_AN_ARM = 20
MOST_JACKKNIFE_CLUSTERS = 2000  # each costs a solve


def robust_estimate(
    labels: Sequence[str],
    values: Floats,
    gradient: Floats,
    fit: Fit,
    sample: Sample,
    used: Bools | slice = slice(None),
    sets: Ints | None = None,
    weight_model: WeightModel | None = None,
) -> JointEstimate:
    """`gradient` is coefficients x labels; `fit` and `sets` are over the rows used. Clusters overrule matched sets."""
    group, freedom = sets, np.inf
    method = "matched_sets" if sets is not None else "m_estimation" if weight_model else "hc3"
    if sample.cluster is not None:
        group, treated = sample.cluster[used], sample.treated[used]
        clusters, fewest = count_clusters(group), clusters_in_smaller_arm(group, treated)
        if fewest < 2:
            raise InputError("too_few_clusters", "The rows used from one arm all lie in a single cluster.")
        few = clusters < FEW_CLUSTERS or (fewest < FEW_CLUSTERS_IN_AN_ARM and clusters <= MOST_JACKKNIFE_CLUSTERS)
        method, freedom = "jackknife" if few else "cluster", cluster_degrees_of_freedom(group, treated)
    elif sets is not None and (count := count_clusters(sets)) < FEWEST_SETS:
        raise InputError("too_few_rows", f"There are {count} matched sets; an error needs {FEWEST_SETS}.")

    if group is not None and method == "jackknife":
        influence = _leaving_clusters_out(fit, gradient, group)
    else:
        influence = (np.linalg.solve(fit.information, gradient).T @ fit.design.T).T
        influence *= fit.residuals[:, None]
        if weight_model:
            influence += weight_model(influence)
        if method == "hc3":
            # A row that a coefficient fits alone has leverage 1, no residual and no influence.
            spare = 1 - _leverage(fit)
            influence /= np.where(spare > 1e-8, spare, np.inf)[:, None]
        elif group is not None and fit.linear:  # HC1, as in R's sandwich
            rows, coefficients = fit.design.shape
            influence *= np.sqrt((rows - 1) / max(rows - coefficients, 1))
    covariance = cluster_covariance(influence, group)
    return JointEstimate(tuple(labels), values, covariance, influence, sample.rows[used], method, freedom)


def _leaving_clusters_out(fit: Fit, gradient: Floats, cluster: Ints) -> Floats:
    """The jackknife, row by row and with the weights fixed: exact for a linear fit, one Newton step otherwise."""
    sizes = np.bincount(cluster)
    members = np.split(np.argsort(cluster, kind="stable"), np.cumsum(sizes[sizes > 0])[:-1])
    # The ridge settles a coefficient that only the cluster left out informs.
    information = fit.information + np.diag(1e-10 * np.diag(fit.information))
    influence = np.empty((len(cluster), gradient.shape[1]))
    for rows in members:
        design = fit.design[rows]
        rest = information - weighted_gram(design, fit.curvature[rows])
        influence[rows] = fit.residuals[rows, None] * (design @ np.linalg.solve(rest, gradient))
    return influence * (1 - 1 / len(members))  # squared, this turns G / (G - 1) into the jackknife's (G - 1) / G


def _leverage(fit: Fit) -> Floats:
    whitener = np.linalg.inv(np.linalg.cholesky(fit.information)).T
    leverage = np.empty(len(fit.design))
    for rows in blocks(fit.design):
        whitened = fit.design[rows] @ whitener
        leverage[rows] = np.einsum("ij,ij->i", whitened, whitened)
    return leverage * fit.curvature
