"""Robust covariances of functions of a fit's coefficients."""

from dataclasses import dataclass

import numpy as np

from propensa.arrays import Bools, Floats, Ints
from propensa.errors import InputError
from propensa.inference.fit import Fit
from propensa.linear_algebra import blocks, weighted_gram
from propensa.methods.design import WeightModel

FEWEST_SETS = 3
FEW_CLUSTERS = 50
FEW_CLUSTERS_IN_AN_ARM = 20
MOST_JACKKNIFE_CLUSTERS = 2000


@dataclass(frozen=True)
class Uncertainty:
    covariance: Floats
    method: str
    degrees_of_freedom: float = np.inf


def robust_covariance(
    fit: Fit,
    gradient: Floats,
    treated: Bools,
    cluster: Ints | None = None,
    sets: Ints | None = None,
    weight_model: WeightModel | None = None,
) -> Uncertainty:
    """`gradient` is coefficients x quantities. Clusters come first, then matched sets, then the weight model."""
    # Each row's pull on each quantity: rows x quantities.
    influence = (np.linalg.solve(fit.information, gradient).T @ fit.design.T).T
    influence *= fit.residuals[:, None]
    if weight_model is not None:
        influence += weight_model(influence)
    if cluster is not None:
        return _clustered(fit, gradient, influence, treated, cluster)
    if sets is not None:
        names, sets = np.unique(sets, return_inverse=True)
        if len(names) < FEWEST_SETS:
            raise InputError("too_few_rows", f"There are {len(names)} matched sets; an error needs {FEWEST_SETS}.")
        return Uncertainty(_sandwich(fit, influence, sets), "matched_sets")
    if weight_model is not None:
        return Uncertainty(influence.T @ influence, "m_estimation")
    # A row that a coefficient fits alone has leverage 1, no residual and no pull.
    spare = 1 - _leverage(fit)
    influence /= np.where(spare > 1e-8, spare, np.inf)[:, None]
    return Uncertainty(influence.T @ influence, "hc3")


def cluster_degrees_of_freedom(cluster: Ints, treated: Bools) -> int:
    """G - 1, or fewer when a few clusters carry a whole arm."""
    return min(len(np.unique(cluster)), 2 * clusters_in_smaller_arm(cluster, treated)) - 1


def clusters_in_smaller_arm(cluster: Ints, treated: Bools) -> int:
    return min(len(np.unique(cluster[arm])) for arm in (treated, ~treated))


def _clustered(fit: Fit, gradient: Floats, influence: Floats, treated: Bools, cluster: Ints) -> Uncertainty:
    names, cluster = np.unique(cluster, return_inverse=True)
    fewest = clusters_in_smaller_arm(cluster, treated)
    if fewest < 2:
        raise InputError("too_few_clusters", "The rows used from one arm all lie in a single cluster.")
    freedom = cluster_degrees_of_freedom(cluster, treated)
    if len(names) < FEW_CLUSTERS or (fewest < FEW_CLUSTERS_IN_AN_ARM and len(names) <= MOST_JACKKNIFE_CLUSTERS):
        return Uncertainty(_jackknife(fit, gradient, cluster), "jackknife", freedom)
    return Uncertainty(_sandwich(fit, influence, cluster), "cluster", freedom)


def _sandwich(fit: Fit, influence: Floats, group: Ints) -> Floats:
    sums = np.column_stack([np.bincount(group, column) for column in influence.T])
    groups, (rows, coefficients) = len(sums), fit.design.shape
    correction = groups / (groups - 1) * ((rows - 1) / max(rows - coefficients, 1) if fit.linear else 1)
    return correction * (sums.T @ sums)


def _jackknife(fit: Fit, gradient: Floats, cluster: Ints) -> Floats:
    """Leave each cluster out, with the weights fixed: exact for a linear fit, one Newton step otherwise."""
    members = np.split(np.argsort(cluster, kind="stable"), np.cumsum(np.bincount(cluster))[:-1])
    # The ridge settles a coefficient that only the cluster left out informs.
    information = fit.information + np.diag(1e-10 * np.diag(fit.information))
    shifts = np.empty((len(members), gradient.shape[1]))
    for i, rows in enumerate(members):
        design = fit.design[rows]
        rest = information - weighted_gram(design, fit.curvature[rows])
        shifts[i] = np.linalg.solve(rest, fit.residuals[rows] @ design) @ gradient
    return (len(members) - 1) / len(members) * (shifts.T @ shifts)


def _leverage(fit: Fit) -> Floats:
    whitener = np.linalg.inv(np.linalg.cholesky(fit.information)).T
    leverage = np.empty(len(fit.design))
    for rows in blocks(fit.design):
        whitened = fit.design[rows] @ whitener
        leverage[rows] = np.einsum("ij,ij->i", whitened, whitened)
    return leverage * fit.curvature
