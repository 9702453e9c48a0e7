"""Covariates within one set of rows: gaps filled, rare levels pooled, useless ones named."""

from dataclasses import replace

import numpy as np

from propensa.arrays import Bools, Floats, Ints
from propensa.errors import InputError, Notice, listed
from propensa.sample.arrays import MISSING, PRESENT, Covariate
from propensa.sample.cells import Levels

RARE_ROWS = 5  # a level with fewer rows cannot be balanced on its own
MANY_LEVELS = 30  # past this, only large levels get a term each, and `groups` adjusts for all of them
LARGE_ROWS, LARGE_SHARE = 50, 0.01


def encode_covariate(
    name: str,
    column: Floats | Levels,
    index: Ints,
    treated: Bools,
    warnings: list[Notice],
    imputed: Bools | None = None,
) -> list[Covariate]:
    """No entry for a constant; two for a number with gaps. `treated` is over the rows of `index`, which ascends."""
    if isinstance(column, Levels):
        codes = column.codes[index]
        gaps = codes < 0
        parts = [_category(name, np.where(gaps, len(column.labels), codes), column.labels, warnings)]
    else:
        values = column if len(index) == len(column) else column[index]
        gaps = np.isnan(values)
        parts = _number(name, values, gaps)
        unseen = gaps if imputed is None else imputed[index]
        if parts and unseen.any():
            parts[0] = replace(parts[0], gaps=unseen)
    parts = [part for part in parts if part.values.min() < part.values.max()]
    for part in parts:
        refuse_if_separating(part, treated)
    if parts and gaps.any():
        _warn_if_gaps_decide(name, gaps, treated, warnings)
    return parts


def _number(name: str, values: Floats, gaps: Bools) -> list[Covariate]:
    if gaps.all():
        return []
    parts = []
    if gaps.any():
        # The lower median is a value that occurs, so a binary column stays binary.
        values = np.where(gaps, np.quantile(values[~gaps], 0.5, method="lower"), values)
        parts.append(Covariate(name, gaps.astype(float), (PRESENT, MISSING)))
    low, high = values.min(), values.max()
    if (low, high) != (0, 1) and is_two_valued(values, low, high):
        return [Covariate(name, (values == high).astype(float), (f"{low:.15g}", f"{high:.15g}")), *parts]
    return [Covariate(name, values), *parts]


def is_two_valued(values: Floats, low: float, high: float) -> bool:
    # The first few rows settle it for most columns.
    return all(((part == low) | (part == high)).all() for part in (values[:64], values))


def _category(name: str, codes: Ints, labels: list[str], warnings: list[Notice]) -> Covariate:
    labels = [*labels, MISSING]
    counts = np.bincount(codes, minlength=len(labels))
    many = np.count_nonzero(counts) > MANY_LEVELS
    kept = counts >= (max(LARGE_ROWS, LARGE_SHARE * len(codes)) if many else RARE_ROWS)
    pooled = ~kept & (counts > 0)
    if pooled.sum() < 2:
        kept, pooled = counts > 0, np.zeros_like(pooled)
    names = [labels[level] for level in np.flatnonzero(kept)]
    recode = np.where(kept, np.cumsum(kept) - 1, len(names))
    if pooled.any():
        names.append("(other)")
        message = f"'{name}' has {pooled.sum()} rare levels, with {counts[pooled].sum()} rows. They share one term."
        warnings.append(Notice(code="levels_pooled", message=message, columns=[name]))
    return Covariate(name, recode[codes].astype(float), tuple(names))


def refuse_if_separating(covariate: Covariate, treated: Bools) -> None:
    def separates(rows: slice) -> bool:
        values, arm = covariate.values[rows], treated[rows]
        ones, zeros = values[arm], values[~arm]
        if not len(ones) or not len(zeros):
            return True
        if covariate.levels:
            return not np.isin(np.unique(ones), zeros).any()
        return bool(ones.max() < zeros.min() or zeros.max() < ones.min())

    # Overlap among the first rows is overlap.
    if separates(slice(1000)) and separates(slice(None)):
        raise InputError("no_overlap", _why_separated(covariate, treated), columns=[covariate.name])


def _why_separated(covariate: Covariate, treated: Bools) -> str:
    values = covariate.values
    if covariate.levels:  # years, perhaps
        values = np.array([float(level) if level.isdecimal() else np.nan for level in covariate.levels])[
            values.astype(int)
        ]
    lower, upper = sorted((values[arm] for arm in (treated, ~treated)), key=np.min)
    if not (lower.max() < upper.min() and np.ptp(lower) and np.ptp(upper)):
        return (
            f"'{covariate.name}' alone tells treated from control rows, so no two are comparable. If it only records "
            "the treatment, remove it from 'covariates'. If it decided who took part, leaving it out would make the "
            "answer wrong."
        )
    return (
        f"A threshold in '{covariate.name}', between {lower.max():.7g} and {upper.min():.7g}, decides who took part, "
        "so no two students are comparable. Leaving the column out would make the answer wrong. Only those near the "
        "threshold can be compared, by a regression discontinuity."
    )


def _warn_if_gaps_decide(name: str, gaps: Bools, treated: Bools, warnings: list[Notice]) -> None:
    shares = gaps[treated].mean(), gaps[~treated].mean()
    high, low = max(shares), min(shares)
    if gaps.sum() >= 10 and (high - low > 0.5 or (high > 0.1 and low < high / 20)):
        warnings.append(
            Notice(
                code="missingness_predicts_treatment",
                message=f"'{name}' is missing for {shares[0]:.0%} of treated and {shares[1]:.0%} of control rows, "
                "so a gap nearly decides the treatment. Check whether it was recorded because of the treatment.",
                columns=[name],
            )
        )


def dropped_notice(code: str, names: list[str], why: str) -> list[Notice]:
    if not names:
        return []
    return [Notice(code=code, message=f"Dropped {listed(names, 20)}: {why}", columns=names)]
