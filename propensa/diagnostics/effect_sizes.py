"""Effect sizes and WWC-style baseline equivalence."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import logit, ndtr

from propensa.arrays import Bools, Floats
from propensa.inference.intervals import quantile
from propensa.methods.weighting import target_rows
from propensa.result import BalanceRow, EffectSize, Estimate, Interval, Quantity
from propensa.sample.arrays import Outcome

# These two are the What Works Clearinghouse's.
COX_SCALE = 1.65
BASELINE_LIMITS = {"satisfied": 0.05, "adjustment_required": 0.25}
FEWEST_FOR_ODDS = 10
POWER = 0.8


def pooled_sd(variances: Floats, counts: Sequence[int]) -> float:
    freedom = max(counts[0] + counts[1] - 2, 1)
    return math.sqrt(((counts[0] - 1) * variances[0] + (counts[1] - 1) * variances[1]) / freedom)


def hedges_g(difference: float, sd: float, rows: int) -> float:
    if sd == 0:
        return 0.0 if abs(difference) < 1e-12 else math.inf
    return difference / sd * (1 - 3 / (4 * rows - 9))


def add_effect_sizes(
    estimate: Estimate, outcome: Outcome, treated: Bools, described: Bools, stands_for: float = 1
) -> float:
    """Put the estimate on the scales that evaluators use. Returns the outcome's pooled SD in the rows described.

    `stands_for` is the number of target students for each target row.
    """
    arms = [outcome.y[described & arm] for arm in (treated, ~treated)]
    sd = pooled_sd(np.array([arm.var(ddof=1) if len(arm) > 1 else 0 for arm in arms]), [len(arm) for arm in arms])
    effect, freedom = estimate.estimate or 0, estimate.degrees_of_freedom
    if not outcome.binary:
        g = hedges_g(effect, sd, int(described.sum()))
        estimate.effect_size = EffectSize(hedges_g=g, improvement_index=100 * (ndtr(g) - 0.5))
    elif estimate.odds_ratio and estimate.odds_ratio.estimate:
        cox = math.log(estimate.odds_ratio.estimate) / COX_SCALE
        estimate.effect_size = EffectSize(cox_index=cox, improvement_index=100 * (ndtr(cox) - 0.5))
    multiplier = quantile(0.975, freedom) + quantile(POWER, freedom)
    estimate.minimum_detectable_effect = multiplier * (estimate.std_error or 0)
    if outcome.binary and estimate.interval and estimate.estimand != "ato":
        students = stands_for * np.count_nonzero(target_rows(treated, estimate.estimand) & described)
        limits = Interval(**{end: students * (limit or 0) for end, limit in estimate.interval})
        estimate.additional_events = Quantity(estimate=students * effect, interval=limits)
    return sd


def baseline_effect_size(means: Floats, variances: Floats, counts: Sequence[int], binary: bool) -> float:
    """The Cox index for a share, but Hedges' g where an arm's odds would rest on a handful of rows."""
    if binary and all(min(mean, 1 - mean) * rows >= FEWEST_FOR_ODDS for mean, rows in zip(means, counts, strict=True)):
        return float(logit(means[0]) - logit(means[1])) / COX_SCALE
    return hedges_g(means[0] - means[1], pooled_sd(variances, counts), sum(counts))


def baseline_verdict(size: float) -> str:
    return next((verdict for verdict, limit in BASELINE_LIMITS.items() if abs(size) <= limit), "not_satisfied")


def study_verdict(balance: list[BalanceRow], adjusted: bool) -> str:
    verdicts = {row.baseline_equivalence for row in balance}
    if verdicts == {"satisfied"}:
        return "satisfied"
    return "satisfied_with_adjustment" if adjusted and "not_satisfied" not in verdicts else "not_satisfied"
