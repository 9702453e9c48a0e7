"""Confounding through a bend or a product of covariates, which equal means and a linear adjustment leave in place."""

import numpy as np

from propensa.arrays import Floats
from propensa.errors import Notice
from propensa.inference.joint import ARMS
from propensa.methods.design import Design, MethodFit
from propensa.methods.outcome_models.basis_terms import SEARCHED_ROWS, find_basis_terms
from propensa.methods.regression import fit_regression
from propensa.sample.arrays import Outcome, Sample

TOLERATED_BIAS = 0.7  # in standard errors: it leaves an interval 89% coverage
BEYOND_CHANCE = 2.5  # a z-statistic; an imbalance by chance is already in the error


def curved_part(sample: Sample, y: Floats) -> Floats | None:
    """What basis terms add to a linear regression of the outcome; None if there are none."""
    basis, rows = find_basis_terms(sample, y, np.ones(len(y), bool)), slice(SEARCHED_ROWS)
    if not basis.size:
        return None
    design = np.column_stack([basis[rows], sample.x[rows], sample.treated[rows], np.ones(len(y[rows]))])
    return basis @ np.linalg.lstsq(design.T @ design, y[rows] @ design)[0][: basis.shape[1]]


def curvature_warnings(sample: Sample, curved: Floats, fit: MethodFit, estimand: str, error: float) -> list[Notice]:
    """The method's "effect" on the curved part of the outcome is its bias from that part."""
    design = fit.design or Design(sample.row_weights)
    if not np.ptp(curved[design.weights > 0]):
        return []
    bias = fit_regression(sample, Outcome("", curved, False), design, estimand, fit.adjustment).means.contrast(*ARMS)
    size = abs(bias.values.item())
    if size <= max(TOLERATED_BIAS * error, BEYOND_CHANCE * bias.std_errors.item()):
        return []
    message = (
        "The outcome depends on a bend or a product of covariates in which the arms still differ. That moves this "
        f"estimate by about {size / error:.1f} standard errors. Use 'doubly_robust' with the 'ensemble' score."
    )
    return [Notice(code="curved_confounding", message=message)]
