"""Lee's bounds, for a treatment that changes who has an outcome, and intervals that span bounds."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from propensa.arrays import Bools, Floats
from propensa.inference.fit import fit_linear
from propensa.inference.intervals import quantile
from propensa.inference.joint import ARMS, JointEstimate
from propensa.studies.missing.retention import fit_staying, with_squares

# z-statistics of the gap in losses. The first is at 10%: a loss that goes unseen costs more than a wider interval.
SUSPECTED, CLEAR = 1.645, 2.58
STRATA, ROWS_A_STRATUM = 5, 50


@dataclass(frozen=True)
class Bounds:
    below: float  # how far the effect may lie below the estimate
    above: float
    by_treatment: bool  # the covariates may not explain the uneven loss
    clear: bool  # chance does not explain it


def lee_bounds(x: Floats, treated: Bools, y: Floats, target: Bools) -> Bounds | None:
    """None where the arms lose their outcomes evenly. `y` is NaN for a row that has none."""
    stayed = ~np.isnan(y)
    design = np.vstack([np.ones(len(y)), treated - 0.5, with_squares(x).T]).T
    ridge = 1e-6 * np.eye(design.shape[1])
    # The treatment's coefficient in a linear model of staying, with its robust error.
    inverse = np.linalg.inv(design.T @ design + ridge)
    weights, residuals = design @ inverse[1], stayed - design @ (inverse @ (stayed @ design))
    adjusted = abs(weights @ stayed) / np.linalg.norm(weights * residuals) * np.sqrt(max(1 - len(ridge) / len(y), 0))
    plain = abs(stayed[treated].mean() - stayed[~treated].mean()) / np.sqrt(
        stayed.var() * (1 / treated.sum() + 1 / np.sum(~treated))
    )
    if adjusted <= SUSPECTED and plain <= CLEAR:
        return None

    # The arm that keeps more holds some who would have left the other. They may be its best, or its worst.
    slopes = fit_staying(design[:, 1:], stayed)
    odds, shift = design @ slopes, slopes[1]
    fuller = treated == (shift > 0)
    extra = 1 - expit(odds - abs(shift) * fuller) / expit(odds + abs(shift) * ~fuller)
    gram = design[stayed].T @ design[stayed] + ridge
    coefficients = fit_linear(design[stayed], y[stayed], np.ones(stayed.sum()), gram).coefficients
    predicted = design @ coefficients - coefficients[1] * design[:, 1]
    seen = fuller & stayed
    strata = int(np.clip(seen.sum() // ROWS_A_STRATUM, 1, STRATA))
    stratum = np.searchsorted(np.quantile(predicted[seen], np.arange(1, strata) / strata), predicted)
    rises = np.zeros(2)
    for level in np.unique(stratum[target]):
        rows, own = seen & (stratum == level), target & (stratum == level)
        if rows.any():
            residuals = y[rows] - predicted[rows]
            rises += (
                own.sum() / target.sum() * np.array([_rise(side * residuals, extra[own].mean()) for side in (-1, 1)])
            )
    below, above = rises if shift > 0 else rises[::-1]
    return Bounds(float(below), float(above), bool(adjusted > SUSPECTED), bool(adjusted > CLEAR))


def _rise(values: Floats, share: float) -> float:
    """How much the mean rises without the lowest `share` of the values."""
    kept = np.clip(np.arange(1, len(values) + 1) - share * len(values), 0, 1)
    return float(np.average(np.sort(values), weights=kept + 1e-12) - values.mean())


def spanning(means: JointEstimate, reach: float, estimand: str) -> JointEstimate:
    """With the error that covers an effect up to `reach` away: at one side only, as Imbens and Manski show."""
    error, freedom = means.contrast(*ARMS).std_errors.item(), means.degrees_of_freedom
    needed = (reach + quantile(0.95, freedom) * error) / quantile(0.975, freedom)
    if needed <= error:
        return means
    unseen_arm = np.diag([1.0, 0.0] if estimand == "atc" else [0.0, 1.0])
    return replace(means, covariance=means.covariance + (needed**2 - error**2) * unseen_arm)
