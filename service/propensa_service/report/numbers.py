"""Figures and names as people read them, for the report and the terminal."""

import math
import re
from bisect import bisect_left
from dataclasses import dataclass

from propensa.privacy.rounding import P_BANDS
from propensa.result import Estimate, Interval, OutcomeResult
from propensa.summary import standard_error

NONE = "–"
# Control characters move a terminal's cursor, and the overrides reverse the text that follows.
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    return UNPRINTABLE.sub(" ", text)


def fixed(value: float | None, digits: int = 2) -> str:
    return NONE if value is None else f"{value:z,.{digits}f}"


def count(value: float | None) -> str:
    return fixed(value, 0)


def percent(value: float | None, digits: int = 1) -> str:
    return NONE if value is None else f"{value:z.{digits}%}"


def _digits(size: float | None, significant: int) -> int:
    return min(max(significant - 1 - math.floor(math.log10(abs(size or 1))), 0), 12)


def figure(value: float | None, like: float | None = None) -> str:
    """With the decimals that give `like`, or else the value itself, three significant digits."""
    return fixed(value, _digits(like or value, 3))


def p_value(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else fixed(value, 3)


def p_band(value: float | None) -> str:
    """A viewer's p-value stands for its band."""
    if value is None:
        return NONE
    band = bisect_left(P_BANDS, value)
    return f"<{P_BANDS[band]}" if value <= 0.05 else f">{P_BANDS[band - 1]}"


def largest_smd(estimate: Estimate) -> float | None:
    return max((abs(row.smd_after) for row in estimate.balance if row.smd_after is not None), default=None)


def term_name(covariate: str, level: str | None) -> str:
    return covariate if level is None else f"{covariate}: {level}"


def outcome_name(outcome: OutcomeResult) -> str:
    return outcome.column if outcome.event is None else f"{outcome.column} = {outcome.event}"


@dataclass(frozen=True)
class Scale:
    """An outcome's effects: in percentage points if binary, with as many digits as the standard error supports."""

    factor: int
    digits: int
    unit: str

    @classmethod
    def of_outcome(cls, outcome: OutcomeResult) -> "Scale":
        factor, unit = (100, "percentage points") if outcome.kind == "binary" else (1, "")
        error = next(filter(None, map(standard_error, outcome.estimates)), 1 / factor)
        return cls(factor, _digits(factor * error, 2), unit)

    def of(self, value: float | None, signed: bool = False) -> str:
        return NONE if value is None else f"{self.factor * value:{'+' if signed else ''}z,.{self.digits}f}"

    def interval(self, interval: Interval | None) -> str:
        return f"{self.of(interval.lower)} to {self.of(interval.upper)}" if interval else NONE
