"""Effect sizes and WWC-style baseline equivalence."""

import math
from collections.abc import Sequence

from scipy.special import logit, ndtr

from propensa.arrays import Floats
from propensa.result import BalanceRow, Effect, EffectSize

COX_SCALE = 1.65
FEWEST_FOR_ODDS = 10


def pooled_sd(variances: Floats, counts: Sequence[int]) -> float:
    freedom = max(counts[0] + counts[1] - 2, 1)
    return math.sqrt(((counts[0] - 1) * variances[0] + (counts[1] - 1) * variances[1]) / freedom)


def hedges_g(difference: float, sd: float, rows: int) -> float:
    if sd == 0:
        return 0.0 if abs(difference) < 1e-12 else math.inf
    return difference / sd * (1 - 3 / (4 * rows - 9))


def effect_size(effect: Effect, sd: float, rows: int, binary: bool) -> EffectSize | None:
    if not binary:
        g = hedges_g(effect.estimate or 0, sd, rows)
        return EffectSize(hedges_g=g, improvement_index=100 * (ndtr(g) - 0.5))
    if not effect.odds_ratio or not effect.odds_ratio.estimate:
        return None
    cox = math.log(effect.odds_ratio.estimate) / COX_SCALE
    return EffectSize(cox_index=cox, improvement_index=100 * (ndtr(cox) - 0.5))


def baseline_effect_size(means: Floats, variances: Floats, counts: Sequence[int], binary: bool) -> float:
    """The Cox index for a share, but Hedges' g where an arm's odds would rest on a handful of rows."""
    if binary and all(min(mean, 1 - mean) * rows >= FEWEST_FOR_ODDS for mean, rows in zip(means, counts, strict=True)):
        return float(logit(means[0]) - logit(means[1])) / COX_SCALE
    return hedges_g(means[0] - means[1], pooled_sd(variances, counts), sum(counts))


def baseline_verdict(size: float) -> str:
    if abs(size) <= 0.05:
        return "satisfied"
    return "adjustment_required" if abs(size) <= 0.25 else "not_satisfied"


def study_verdict(balance: list[BalanceRow], adjusted: bool) -> str:
    verdicts = {row.baseline_equivalence for row in balance}
    if verdicts == {"satisfied"}:
        return "satisfied"
    return "satisfied_with_adjustment" if adjusted and "not_satisfied" not in verdicts else "not_satisfied"
