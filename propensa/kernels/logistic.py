"""scikit-learn's logistic regression, with the check for separation that it lacks."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from propensa.arrays import Floats
from propensa.linear_algebra import blocks, weighted_gram

TOLERANCE = 1e-10  # of the mean gradient: a hundredth of R's `glm.control`
CERTAIN = 10  # log odds; a separated row passes it before the solver stops, even as one row in millions


@dataclass(frozen=True)
class LogisticFit:
    coefficients: Floats  # always finite; the intercept first, if one was asked for
    converged: bool
    separated: bool  # some rows are predicted perfectly, so the likelihood has no maximum


def ridge_logistic(penalty: float, tolerance: float = 1e-6) -> LogisticRegression:
    """Minimises the sum of the log losses plus `penalty` / 2 times that of the squared slopes."""
    return LogisticRegression(C=1 / penalty if penalty else np.inf, solver="newton-cholesky", tol=tolerance)


def coefficients_of(model: LogisticRegression) -> Floats:
    return np.append(model.intercept_, model.coef_) if model.fit_intercept else model.coef_[0]


def fit_logistic(
    x: Floats, y: Floats, weights: Floats | None = None, penalty: float = 0.0, intercept: bool = False
) -> LogisticFit:
    """The maximum likelihood, to as many digits as R's `glm`. The columns should have like scales."""
    weights = np.ones(len(y)) if weights is None else weights
    with warnings.catch_warnings(action="ignore"):  # they may quote values, and the step below judges the fit
        model = ridge_logistic(penalty, TOLERANCE).set_params(fit_intercept=intercept).fit(x, y, weights)
    beta, design = coefficients_of(model), np.column_stack([np.ones(len(y)), x]) if intercept else x
    penalties = penalty * (np.arange(len(beta)) >= intercept)

    # One more Newton step. It moves a separated row's log odds by about 1, and a converged row's by about 0.
    eta = design @ beta
    p = expit(eta)
    gradient = (weights * (y - p)) @ design - penalties * beta
    hessian = weighted_gram(design, weights * p * (1 - p)) + np.diag(penalties)
    step = np.linalg.solve(hessian + np.diag(1e-13 * np.diag(hessian) + 1e-300), gradient)  # it may be singular
    moving = (np.abs(design @ step) > 0.01 + 0.001 * np.abs(eta)) & (weights > 0)
    if moving.any():
        return LogisticFit(beta, converged=False, separated=bool(np.abs(eta[moving]).max() > CERTAIN))
    return LogisticFit(beta + step, converged=True, separated=False)


def log_odds(x: Floats, coefficients: Floats) -> Floats:
    """For `x` without its intercept. Summed term by term: BLAS would round equal rows unequally."""
    total = np.full(len(x), coefficients[0])
    for rows in blocks(x):
        for column, slope in zip(x[rows].T, coefficients[1:], strict=True):
            total[rows] += slope * column
    return total
