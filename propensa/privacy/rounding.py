"""Rounding for viewers.

Two roundings of one figure tell more than either. So only an estimate and one mean are rounded from their exact
values, and whatever moves with the estimate is worked out again from the rounded one.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

SPREAD_STEP = 0.07  # of a spread itself: half the standard error of an SD of 25 rows
P_BANDS = (0.001, 0.01, 0.05, 0.1, 0.2, 0.5)  # the usual thresholds, which lie about half a standard error apart
P_SHOWN = (0.0005, 0.005, 0.03, 0.07, 0.15, 0.3, 0.7)  # inside each band, so that a client's own test holds


class Link(NamedTuple):
    """To the scale on which a figure is in proportion to the effect, and back."""

    to: Callable[[float], float]
    back: Callable[[float], float]


def round_step(size: float) -> float:
    """The nearest 1, 2 or 5 times a power of ten: a step that followed the data closely would give them away."""
    if not size > 0:
        return 0.0
    power = 10.0 ** math.floor(math.log10(size))
    return power * min((1, 2, 5, 10), key=lambda digit: abs(math.log(digit * power / size)))


def tidy(value: float, digits: int = 12) -> float:
    return float(f"{value:.{digits}g}") + 0.0


def to_step(value: float, step: float, towards: Callable[[float], int] = round) -> float:
    return tidy(towards(value / step) * step) if step else 0.0


def count(rows: float, cell: int) -> int | None:
    return None if 0 < rows < cell - 1e-6 else cell * math.floor(rows / cell + 0.5)


def p_value(p: float) -> float:
    return P_SHOWN[bisect_left(P_BANDS, p)]


@dataclass(frozen=True)
class Scope:
    """The rows that a part of a result describes, and the estimate that its figures follow."""

    cell: int  # the least count that is shown
    arms: tuple[float, float] = (0, 0)  # treated and control rows
    outside: tuple[float, float] = (0, 0)  # scored, but outside the common support
    binary: bool = False
    coarse_step: float = 0  # for rare events, whose count the estimate and its error would give back
    step: float = 0
    exact: float = 0
    shown: float = 0
    link: Link = Link(float, float)
    mean_step: float = 0
    treated_mean: float = 0
    by_field: Mapping[str, "Scope"] = field(default_factory=dict)  # where a model holds several estimates

    @property
    def rows(self) -> float:
        return max(min(self.arms), 1)

    def step_for(self, error: float) -> float:
        """Half the error; more in a small group, so that a step is never under `cell` / 2 students' SDs."""
        return error / 2 * max(1, self.cell / math.sqrt(self.rows))

    def around(self, estimate: float, error: float) -> "Scope":
        step = round_step(max(self.step_for(error), self.coarse_step))
        return replace(self, step=step, exact=estimate, shown=to_step(estimate, step))

    def with_mean(self, mean: float, step: float) -> "Scope":
        """A mean that recurs keeps its step. A share of rows is a count, so its step is at least `cell` of them."""
        step = max(step, self.mean_step, self.binary * self.cell / self.rows)
        return replace(self, mean_step=round_step(step), treated_mean=mean)

    def following(self, value: float, link: Link) -> "Scope":
        """The scope of a figure that moves with the estimate, and has limits of its own."""
        exact = link.to(value)
        return replace(self, exact=exact, shown=self.scaled(exact), link=link)

    def estimate(self, _: float) -> float:
        return self._unlinked(self.shown)

    def scaled(self, value: float) -> float:
        if not self.shown:
            return 0.0
        slope = value / self.exact
        return tidy(self.shown * to_step(slope, round_step(abs(slope) * min(SPREAD_STEP, self.step / abs(self.exact)))))

    def limit(self, value: float) -> float:
        value = self.link.to(value)
        if self.coarse_step:
            return to_step(value, self.step, math.ceil if value > self.exact else math.floor)
        margin = self.spread(value - self.exact)
        limit = self.shown + margin
        if limit * value <= 0:  # rounding never moves a limit across zero
            limit = math.copysign(margin / 50, value) if value else 0
        return self._unlinked(limit)

    def _unlinked(self, value: float) -> float:
        return tidy(value) if self.link.back is float else tidy(self.link.back(value), 5)

    def mean(self, value: float) -> float:
        return to_step(value, self.mean_step)

    def control_mean(self, _: float) -> float:
        mean = tidy(self.mean(self.treated_mean) - self.shown)
        return min(max(mean, 0.0), 1.0) if self.binary else mean

    def spread(self, value: float) -> float:
        return to_step(value, round_step(abs(value) * max(SPREAD_STEP, min(self.cell / self.rows / 5, 0.25))))

    def share(self, value: float) -> float:
        step = max(self.step_for(0.5 / math.sqrt(self.rows)), self.cell / self.rows)
        return to_step(value, round_step(min(step, 0.5)))
