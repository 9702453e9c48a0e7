"""Which counts are too small to show, and what must be hidden with them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from pydantic import BaseModel

from propensa.result import ArmCounts, ArmFigures

OTHER = "(other)"
SLACK = 1e-6  # a share times its arm's size misses the whole number by rounding error

Arms = tuple[float, float]  # treated, control
M = TypeVar("M", bound=BaseModel)


def arms(counts: ArmCounts | ArmFigures | None) -> Arms:
    return (counts.treated or 0, counts.control or 0) if counts else (0, 0)


@dataclass(frozen=True)
class Cells:
    """The rule: a count is shown only if it is zero or at least `least`."""

    least: int

    def small(self, *counts: float) -> bool:
        return any(SLACK < abs(count) < self.least - SLACK for count in counts)

    def splits_off_few(self, share: float | None, rows: float) -> bool:
        """Whether the share, or the rest, is a small count."""
        return share is not None and self.small(share * rows, (1 - share) * rows)

    def near(self, ours: Arms, theirs: Arms) -> bool:
        """Whether subtracting one pair of counts from the other leaves a small one."""
        return self.small(ours[0] - theirs[0], ours[1] - theirs[1], sum(ours) - sum(theirs))

    def shown(self, count: int | None) -> int | None:
        return None if count is None or self.small(count) else count

    def to_pool(self, levels: Mapping[str, Sequence[float]]) -> list[str]:
        """The small levels, and as many of the next smallest as make their sum large.

        The total less the other levels gives that sum away. The choice depends on the counts alone, so
        every table of the same column hides the same levels.
        """
        pool = [name for name, counts in levels.items() if self.small(*counts)]
        if not pool:
            return []
        for name in sorted(levels, key=lambda name: (name != OTHER, round(sum(levels[name])), name)):
            sums = map(sum, zip(*(levels[member] for member in pool), strict=True))
            if name not in pool and (name == OTHER or self.small(*sums)):
                pool.append(name)
        return pool


@dataclass(frozen=True)
class Scope:
    """One set of rows, and how much may be told of it."""

    cells: Cells
    whole: Arms  # the rows that were scored
    kept: Arms  # those of them that the methods got
    counts: bool  # whether its exact size may be known
    detail: bool  # whether its covariates' means may be: only for one set, or two could be subtracted
    binary: bool  # whether the outcome is
    event_rates: Arms | None = None  # the raw shares with the event
    rare_events: bool = False


def add(counts: Sequence[Arms]) -> Arms:
    return sum(count[0] for count in counts), sum(count[1] for count in counts)


def significant(value: float, digits: int = 3) -> float:
    return float(f"{value:.{digits}g}")


def rounded(model: M) -> M:
    """With three digits a figure. All sixteen can give away the number of rows that it was divided by."""

    def cut(value: object) -> object:
        if isinstance(value, list):
            return [cut(item) for item in value]
        if isinstance(value, BaseModel):
            return rounded(value)
        return significant(value) if isinstance(value, float) else value

    return model.model_copy(update={name: cut(value) for name, value in model})
