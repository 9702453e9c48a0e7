"""Weighted linear and logistic fits, in the form that robust errors need."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from propensa.arrays import Floats
from propensa.kernels.logistic import fit_logistic
from propensa.linear_algebra import weighted_gram


@dataclass(frozen=True)
class Fit:
    """Row i's score is design[i] * residuals[i]; the information is design' diag(curvature) design."""

    design: Floats
    coefficients: Floats
    residuals: Floats  # weight * (y - fitted)
    curvature: Floats
    information: Floats
    linear: bool


def fit_linear(design: Floats, y: Floats, weights: Floats, gram: Floats | None = None) -> Fit:
    """`design` must have full rank. Pass its weighted Gram matrix if it is known."""
    gram = weighted_gram(design, weights) if gram is None else gram
    coefficients = np.linalg.solve(gram, (weights * y) @ design).astype(float)
    return Fit(design, coefficients, weights * (y - design @ coefficients), weights, gram, linear=True)


def fit_binary(design: Floats, y: Floats, weights: Floats) -> Fit | None:
    """A logistic fit, or None where the covariates separate events from non-events."""
    fit = fit_logistic(design, y, weights / weights.mean())
    risk = expit(design @ fit.coefficients)
    if fit.separated or not fit.converged or min(risk.min(), 1 - risk.max()) < 1e-8:
        return None
    curvature = weights * risk * (1 - risk)
    information = weighted_gram(design, curvature)
    return Fit(design, fit.coefficients, weights * (y - risk), curvature, information, linear=False)
