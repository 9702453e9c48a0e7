"""Rows that a join has repeated."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from propensa.arrays import Bools, Floats, Ints
from propensa.errors import Notice

FEWEST_REPEATS, SMALLEST_SHARE = 10, 0.03  # fewer would narrow an interval by under 2%
BEYOND_CHANCE = 30  # an odds ratio; categories that predict the outcome strongly reach about 10
MOST_COPIES = 30  # of a row, on average: a column whose values repeat more often is a category


def _kinds(columns: Sequence[Floats | Ints]) -> Ints:
    """Equal for rows that are equal in every column."""
    hashes = pd.util.hash_pandas_object(pd.DataFrame(dict(enumerate(columns)), copy=False), index=False)
    return pd.factorize(hashes)[0]


def _later(kinds: Ints) -> Bools:
    return pd.Series(kinds).duplicated().to_numpy()


def _pairs(kinds: Ints) -> float:
    sizes = np.bincount(kinds).astype(float)
    return float(sizes @ (sizes - 1) / 2)


def repeated_rows(described: Sequence[Floats | Ints], outcomes: Sequence[Floats], others: Iterable[Ints]) -> Bools:
    """The further copies of each row. `described` are the arm and the covariates; `others` the rest, as codes."""
    alike, ends = _kinds(described), _kinds(outcomes)
    same, none = _kinds([alike, ends]), np.zeros(len(alike), bool)
    fewest = max(FEWEST_REPEATS, SMALLEST_SHARE * len(same))
    if _later(same).sum() < fewest:
        return none
    told_apart = False
    for codes in others:
        repeats = _later(codes) & (codes >= 0)
        told_apart |= bool(np.mean(repeats | (codes < 0)) < SMALLEST_SHARE)
        if repeats.sum() >= fewest and len(codes) <= MOST_COPIES * (codes.max() + 1):
            copies = repeats & _later(_kinds([codes, same]))
            if copies.sum() > 0.98 * repeats.sum():  # it is the key of the join
                return copies
    if told_apart:
        return none
    # Students who are alike in all that describes them still differ in their outcomes. Copies never do.
    agreeing, by_chance = _pairs(same), _pairs(ends) / _pairs(np.zeros_like(ends))
    beyond = agreeing * (1 - by_chance) > BEYOND_CHANCE * by_chance * (_pairs(alike) - agreeing + 1)
    return _later(same) if beyond and len(same) <= MOST_COPIES * (same.max() + 1) else none


def repeats_warnings(copies: Bools) -> list[Notice]:
    message = (
        f"{copies.sum()} rows repeat another in every column analysed, as after a join. Each counts once. "
        "If they are different students, set 'id_column'."
    )
    return [Notice(code="repeated_rows", message=message)] if copies.any() else []
