"""The prepared sample."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from propensa.arrays import Bools, Floats, Ints
from propensa.errors import Notice

MISSING = "(missing)"  # the level of rows with a gap
PRESENT = "(present)"  # the other level of a numeric covariate's indicator
TAKE_UP = " (take-up)"  # ends the name of the covariate that stands for a column's groups


@dataclass(frozen=True)
class Term:
    """One numeric column that stands for a covariate, one of its levels, or its missingness."""

    covariate: str
    level: str | None = None
    binary: bool = False  # coded 0 and 1


@dataclass(frozen=True)
class Covariate:
    """A covariate before dummy coding. A numeric one with gaps is two of these: values and indicator."""

    name: str
    values: Floats  # the numbers with gaps filled, or positions in `levels`
    levels: tuple[str, ...] | None = None  # None for a number
    gaps: Bools | None = None  # where a number's value was filled or imputed


@dataclass(frozen=True)
class Sample:
    """The rows of one analysis, in a seeded random order that does not depend on the file's order.

    So "the first of several tied rows" and "every fifth row" are fair and repeatable choices.
    """

    rows: Ints  # position in the table, from 0
    treated: Bools
    x: Floats  # rows x terms, column-major: centred, scaled to SD 1, full rank, no intercept
    terms: tuple[Term, ...]
    center: Floats  # x * scale + center gives each term in its own units
    scale: Floats
    covariates: tuple[Covariate, ...]
    cluster: Ints | None = None  # 0 to G - 1, each present
    students: Ints | None = None  # from 0, where some have several rows
    stratum: Ints | None = None  # matches stay within it
    codes: dict[str, Ints] = field(default_factory=dict)  # level codes of each `exact` column
    given_score: Floats | None = None  # the user's own propensity scores
    warnings: tuple[Notice, ...] = ()
    weights: Floats | None = None  # how many students each row stands for: positive, with a mean of 1

    @cached_property
    def row_weights(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    def __len__(self) -> int:
        return len(self.rows)


@dataclass(frozen=True)
class Outcome:
    column: str
    y: Floats  # in the sample's order; 0 and 1 if binary
    binary: bool
