"""Calibration by exponential tilting: the weights nearest to given ones whose means hit a target."""

from dataclasses import dataclass

import numpy as np

from propensa.arrays import Floats
from propensa.linear_algebra import weighted_gram

TOLERANCE = 1e-10  # on each mean, in root mean squared distances from its target
MAX_STEPS = 100
MAX_HALVINGS = 40


@dataclass(frozen=True)
class Calibration:
    weights: Floats  # sum to 1
    converged: bool  # if not, the weights are finite but should not be used


def calibrate_weights(x: Floats, base: Floats, target: Floats, ridge: float | Floats = 0.0) -> Calibration:
    """Weights proportional to base * exp(x @ multipliers), by damped Newton steps on the dual.

    They minimise KL(weights, base) + sum_j gap_j^2 / (2 ridge_j), where gap = weights @ x - target.
    So a column with no ridge is balanced exactly, and with a ridge on every column a solution exists.
    """
    gaps = np.subtract(x, target, order="F")
    # A column that is on target but for rounding must not be scaled up into a constraint.
    scale = np.sqrt(np.einsum("ij,ij->j", gaps, gaps) / len(gaps))
    scale[scale <= 1e-9 * (1 + np.abs(target))] = np.inf
    gaps /= scale
    penalty = ridge / scale**2

    weights = base / base.sum()
    log_weights = np.log(np.maximum(weights, np.finfo(float).tiny))
    # The dual is never below minus the primal, and no weights are further from the base than this.
    floor = log_weights.min() - 1e-6 if not np.any(penalty) else -np.inf
    multipliers = np.zeros(gaps.shape[1])
    dual = 0.0
    for _ in range(MAX_STEPS):
        mean = weights @ gaps
        slope = mean + penalty * multipliers
        if np.all(np.abs(slope) < TOLERANCE):
            return Calibration(weights, True)
        step = _newton_step(weighted_gram(gaps, weights) - np.outer(mean, mean) + np.diag(penalty), slope)
        shift = gaps @ step
        for _ in range(MAX_HALVINGS):
            trial, log_total = _normalised(log_weights + shift)
            change = log_total + (penalty * step) @ (multipliers + step / 2)
            if change <= 1e-4 * (slope @ step) + 1e-14:  # Armijo's rule, allowing for rounding
                break
            step, shift = step / 2, shift / 2
        else:
            break
        weights, log_weights, multipliers = trial, log_weights + shift - log_total, multipliers + step
        dual += change
        if dual < floor:
            break
    return Calibration(weights, False)


def _newton_step(curvature: Floats, slope: Floats) -> Floats:
    """Flat directions get a little curvature: on target they stay put, and off it the dual falls fast."""
    values, vectors = np.linalg.eigh(curvature)
    return -vectors @ (vectors.T @ slope / np.maximum(values, 1e-11))


def _normalised(log_weights: Floats) -> tuple[Floats, float]:
    """The weights scaled to sum to 1, and the logarithm of what they summed to."""
    top = log_weights.max()
    weights = np.exp(log_weights - top)
    total = weights.sum()
    weights /= total
    return weights, float(top + np.log(total))
