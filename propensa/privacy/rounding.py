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
    return power * (1, 2, 5, 10)[bisect_left((2, 10, 50), (size / power) ** 2)]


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

    min_cell: int  # in students
    cell: int  # rows that are sure to hold so many students
    arms: tuple[float, float] = (0, 0)  # treated and control rows
    outside: tuple[float, float] = (0, 0)  # scored, but outside the common support
    events: float | None = None  # of a binary variable: the fewest events or non-events in an arm
    coarse_step: float = 0  # for rare events, whose count the estimate and its error would give back
    step: float = 0
    exact: float = 0
    shown: float = 0
    slack: float = 0  # what a wide step adds to a margin
    link: Link = Link(float, float)
    mean_step: float = 0
    treated_mean: float = 0
    by_field: Mapping[str, "Scope"] = field(default_factory=dict)  # where a model holds several estimates

    @property
    def rows(self) -> float:
        return max(min(self.arms), 1)

    @property
    def cells(self) -> float:
        """How many groups of the least size the figures rest on. A rate rests on its events."""
        return max(self.rows if self.events is None else min(self.events, self.rows), 1) / self.cell

    @property
    def least_share(self) -> float:
        """Of a spread or a slope: a step that one student's influence seldom crosses."""
        return min(1 / self.cells / (5 if self.events is None else 2), 0.3)

    def step_for(self, error: float) -> float:
        """Half the error; more in a small group, so that a step is never under `min_cell` / 2 students' SDs."""
        return error / 2 * max(1, math.sqrt(self.min_cell / self.cells))

    def around(self, estimate: float, error: float) -> "Scope":
        step = round_step(self.coarse_step or self.step_for(error))
        shown = to_step(estimate, step)
        if not shown and abs(estimate) > 1.96 * error:
            shown = math.copysign(step / 4, estimate)
        return replace(self, step=step, exact=estimate, shown=shown, slack=step / 2 * (step > 0.8 * error))

    def with_mean(self, mean: float, step: float) -> "Scope":
        """A mean that recurs keeps its step. A share of rows is a count, so its step is at least `cell` of them."""
        step = max(step, self.mean_step, 0 if self.events is None else self.cell / self.rows)
        return replace(self, mean_step=round_step(step), treated_mean=mean)

    def following(self, value: float, link: Link) -> "Scope":
        """The scope of a figure that moves with the estimate, and has limits of its own."""
        exact = link.to(value)
        slack = self.slack and self.spread(self.slack * abs(exact / (self.exact or math.inf)))
        return replace(self, exact=exact, shown=self.scaled(exact), slack=slack, link=link)

    def estimate(self, _: float) -> float:
        return self._unlinked(self.shown)

    def scaled(self, value: float) -> float:
        if not self.shown:
            return 0.0
        slope, share = value / self.exact, max(min(SPREAD_STEP, self.step / abs(self.exact)), self.least_share)
        return tidy(self.shown * to_step(slope, round_step(abs(slope) * share)))

    def limit(self, value: float) -> float:
        value = self.link.to(value)
        outward = math.ceil if value > self.exact else math.floor
        if self.coarse_step:
            limit, margin = to_step(value, self.step, outward), self.step
        else:
            margin = self.spread(value - self.exact, outward if self.least_share > SPREAD_STEP else round)
            limit = tidy(self.shown + tidy(margin + math.copysign(self.slack, margin)))
        if limit * value <= 0:  # rounding never moves a limit to or across zero
            limit = math.copysign(margin / 100, value) if value else 0
        return self._unlinked(limit)

    def _unlinked(self, value: float) -> float:
        return tidy(value) if self.link.back is float else tidy(self.link.back(value), 5)

    def _possible(self, mean: float) -> float | None:
        """A rate that is shown at all lies between 0 and 1, whatever it rounds to."""
        return mean if self.events is None or 0 < mean < 1 else None

    def mean(self, value: float) -> float | None:
        return self._possible(to_step(value, self.mean_step))

    def control_mean(self, _: float) -> float | None:
        return self._possible(tidy(to_step(self.treated_mean, self.mean_step) - self.shown))

    def spread(self, value: float, towards: Callable[[float], int] = round) -> float:
        return to_step(value, round_step(abs(value) * max(SPREAD_STEP, self.least_share)), towards)

    def share(self, value: float) -> float:
        return to_step(value, round_step(min(max(self.step_for(0.5 / math.sqrt(self.rows)), 1 / self.cells), 0.5)))
