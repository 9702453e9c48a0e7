"""Weights by which the rows that are left stand for all the target rows."""

import warnings

import numpy as np
from scipy.special import expit

from propensa.arrays import Bools, Floats
from propensa.kernels.logistic import coefficients_of, log_odds, ridge_logistic
from propensa.sample.covariates import is_two_valued

FEWEST_LOST = 10  # fewer cannot show who is lost
SMALLEST_CHANCE = 0.1  # below it, hardly anyone like the row is left, and its weight is capped


def has_three_values(column: Floats) -> bool:
    return not is_two_valued(column, column.min(), column.max())


def with_squares(x: Floats) -> Floats:
    """And the square of each term that is not binary, if the rows can bear them."""
    many = [j for j in range(x.shape[1]) if has_three_values(x[:, j])]
    return (
        np.concatenate([x.T, np.square(np.clip(x.T[many], -3, 3)) / 2]).T
        if len(x) > 50 * (x.shape[1] + len(many))
        else x
    )


def chance_of_staying(x: Floats, stayed: Bools, among: Bools) -> Floats:
    """For every row, as learned `among` the target rows: one function for both arms, so the scores stay as they are."""
    lost = int(np.count_nonzero(among & ~stayed))
    if min(lost, int(np.count_nonzero(among & stayed))) < FEWEST_LOST or not x.shape[1]:
        return np.full(len(x), stayed[among].mean() if among.any() else 1.0)
    x = with_squares(x)
    return expit(log_odds(x, fit_staying(x[among], stayed[among]))).round(8)  # so that the rows' order leaves no trace


def fit_staying(x: Floats, stayed: Bools) -> Floats:
    """Logistic coefficients, the intercept first. The prior's SD is 1 for each slope, and 2 for all together."""
    with warnings.catch_warnings(action="ignore"):  # they may quote values
        return coefficients_of(ridge_logistic(max(1, x.shape[1] / 4), tolerance=1e-5).fit(x, stayed))


def unrepresented(chance: Floats, among: Bools) -> float:
    """The share of the target rows of a kind that hardly ever stays."""
    return float(np.mean(chance[among] < SMALLEST_CHANCE)) if among.any() else 0.0
