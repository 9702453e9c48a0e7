"""How far the arms' propensity scores overlap."""

from propensa.arrays import Bools, Floats
from propensa.diagnostics.distributions import histogram
from propensa.errors import Notice
from propensa.result import ArmCounts, Interval, Overlap

# Beyond these scores a target row has next to nobody like it in the other arm.
SAFE_SCORES = {"att": (0.0, 0.95), "atc": (0.05, 1.0), "ate": (0.02, 0.98), "ato": (0.0, 1.0)}
TOLERATED_SHARE = 0.1
RARE_ARM = 0.1  # five times the limit for `ate`


def arm_counts(treated: Bools, among: Bools | None = None) -> ArmCounts:
    arms = treated if among is None else treated[among]
    return ArmCounts(treated=int(arms.sum()), control=int((~arms).sum()))


def safe_scores(estimand: str, treated_share: float) -> tuple[float, float]:
    """A rare treatment makes every score small, so its limit shrinks with its share; likewise for rare controls."""
    low, high = SAFE_SCORES[estimand]
    return low * min(treated_share / RARE_ARM, 1), 1 - (1 - high) * min((1 - treated_share) / RARE_ARM, 1)


def extreme_share(score: Floats, limits: tuple[float, float]) -> float:
    low, high = limits
    return float(((score < low) | (score > high)).mean())


def common_support(score: Floats, treated: Bools) -> tuple[float, float, Bools]:
    """The range that both arms' scores cover, and the rows inside it."""
    arms = score[treated], score[~treated]
    low, high = max(arm.min() for arm in arms), min(arm.max() for arm in arms)
    return low, high, (score >= low) & (score <= high)


def describe_overlap(score: Floats, treated: Bools) -> Overlap:
    low, high, inside = common_support(score, treated)
    share = extreme_share(score, safe_scores("ate", treated.mean()))
    return Overlap(
        histogram=histogram(score, treated, limits=(0, 1)),
        common_support=Interval(lower=low, upper=high) if low <= high else None,
        outside_support=arm_counts(treated, ~inside),
        extreme_share=share,
        poor=share > TOLERATED_SHARE,
    )


def overlap_warnings(overlap: Overlap | None) -> list[Notice]:
    """About all rows. Whether an estimate suffers depends on its estimand, and its own verdict says so."""
    if not overlap or not overlap.poor:
        return []
    message = (
        f"{overlap.extreme_share:.0%} of the rows have a score so near 0 or 1 that hardly anyone like them "
        "is in the other arm. The data say little about the effect on such students."
    )
    return [Notice(code="limited_overlap", message=message)]
