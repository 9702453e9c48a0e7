"""Intervals, p-values and ratios from the two arms' means."""

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from propensa.inference.joint import ARMS, JointEstimate
from propensa.result import ArmFigures, Effect, Interval, Ratio


def quantile(probability: float, degrees_of_freedom: float | None = None) -> float:
    if degrees_of_freedom is None or np.isinf(degrees_of_freedom):
        return float(ndtri(probability))
    return float(stdtrit(degrees_of_freedom, probability))


def p_value(estimate: float, std_error: float, degrees_of_freedom: float = np.inf) -> float:
    if std_error == 0:
        return float(estimate == 0)
    t = -abs(estimate / std_error)
    return float(2 * (ndtr(t) if np.isinf(degrees_of_freedom) else stdtr(degrees_of_freedom, t)))


def effect_of(means: JointEstimate, binary: bool, arms: tuple[str, str] = ARMS) -> Effect:
    """Of the first of `arms` against the second."""
    critical = quantile(0.975, means.degrees_of_freedom)
    pair = [means.labels.index(arm) for arm in arms]
    (one, zero), covariance = means.values[pair].tolist(), means.covariance[np.ix_(pair, pair)]

    def std_error(treated_slope: float, control_slope: float) -> float:
        slopes = np.array([treated_slope, -control_slope])
        return float(np.sqrt(max(slopes @ covariance @ slopes, 0)))

    def ratio(value: float, error: float) -> Ratio:
        with np.errstate(over="ignore"):
            lower, upper = value * np.exp(np.array([-critical, critical]) * error)
        return Ratio(estimate=value, interval=Interval(lower=lower, upper=upper), log_std_error=error)

    estimate, error = one - zero, std_error(1, 1)
    effect = Effect(
        estimate=estimate,
        std_error=error,
        interval=Interval(lower=estimate - critical * error, upper=estimate + critical * error),
        p_value=p_value(estimate, error, means.degrees_of_freedom),
        means=ArmFigures(treated=one, control=zero),
        error_method=means.error_method,
        degrees_of_freedom=means.degrees_of_freedom,
    )
    if binary and min(one, zero) > 1e-9 and max(one, zero) < 1 - 1e-9:
        effect.risk_ratio = ratio(one / zero, std_error(1 / one, 1 / zero))
        effect.odds_ratio = ratio(
            one * (1 - zero) / (zero * (1 - one)), std_error(1 / (one * (1 - one)), 1 / (zero * (1 - zero)))
        )
    return effect
