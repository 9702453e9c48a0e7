"""The default method as docs/outcome-models.md states it, row by row and with a general root finder."""

import numpy as np
from scipy.optimize import root

BASIS_RIDGE = 0.001


def arm_weights(base, columns, goal, ridges):
    cap = 0.5 / len(base) ** 0.5
    weights = base / base.sum()
    while weights.max() > cap * (1 + 1e-12):
        weights = np.minimum(weights, cap)
        weights /= weights.sum()

    def calibrated(slopes):
        raw = weights * np.exp(columns @ slopes)
        return raw / raw.sum()

    solved = root(lambda slopes: calibrated(slopes) @ columns - goal + ridges * slopes, np.zeros(len(goal)), tol=1e-12)
    return calibrated(solved.x)


def doubly_robust(x, basis, treated, score, y, cluster, draws, estimand):
    """The effect and its standard error. `draws` is draws x 2 x rows, treated first."""
    tilt = {"att": score, "atc": 1 - score, "ate": np.ones(len(y)), "ato": score * (1 - score)}[estimand]
    target = {"att": treated, "atc": ~treated}.get(estimand, tilt)
    target = target / target.sum()
    columns, ridges = np.hstack([x, basis]), np.array([0] * x.shape[1] + [BASIS_RIDGE] * basis.shape[1])
    signed = np.zeros(len(y))
    for sign, arm, chance in ((1, treated, score), (-1, ~treated, 1 - score)):
        signed[arm] = sign * arm_weights((tilt / chance)[arm], columns[arm], target @ columns, ridges)

    effects, corrections, noises = [], [], []
    for one, zero in draws:
        totals = {}
        for i in range(len(y)):
            unit = i if cluster is None else cluster[i]
            totals[unit] = totals.get(unit, 0) + signed[i] * (y[i] - (one[i] if treated[i] else zero[i]))
        corrections.append(sum(totals.values()))
        effects.append(target @ (one - zero) + corrections[-1])
        factor = 1 if cluster is None else len(totals) / (len(totals) - 1)
        noises.append(factor * sum(total**2 for total in totals.values()))
    return np.mean(effects), np.sqrt(np.mean(noises) + np.var(effects, ddof=1) + np.mean(corrections) ** 2)
