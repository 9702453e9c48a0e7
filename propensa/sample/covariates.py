"""Covariates within one set of rows: gaps filled, rare levels pooled, useless ones named."""

import numpy as np

from propensa.arrays import Bools, Floats, Ints
from propensa.errors import InputError, Notice, listed
from propensa.sample.arrays import MISSING, PRESENT, Covariate
from propensa.sample.cells import Levels

RARE_ROWS = 5  # a level with fewer rows cannot be balanced on its own
BAND_ROWS = 20  # a level needs this many for its treated share to mean something
BANDS = 10


def encode_covariate(
    name: str, column: Floats | Levels, index: Ints, treated: Bools, warnings: list[Notice]
) -> list[Covariate]:
    """No entry for a constant; two for a number with gaps. `treated` is over the rows of `index`, which ascends."""
    if isinstance(column, Levels):
        codes = column.codes[index]
        gaps = codes < 0
        parts = [_category(name, np.where(gaps, len(column.labels), codes), column.labels, treated, warnings)]
    else:
        values = column if len(index) == len(column) else column[index]
        gaps = np.isnan(values)
        parts = _number(name, values, gaps)
    parts = [part for part in parts if part.values.min() < part.values.max()]
    for part in parts:
        _refuse_if_separating(part, treated)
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


def _category(name: str, codes: Ints, labels: list[str], treated: Bools, warnings: list[Notice]) -> Covariate:
    labels = [*labels, MISSING]
    counts = np.bincount(codes, minlength=len(labels))
    # Bounded by what the rows can support, and so that one column's dummies stay under about 400 MB.
    most = int(np.clip(min(len(codes) / 25, 5e7 / len(codes)), 30, 200))
    largest = np.argsort(-counts, kind="stable")[:most]
    kept = np.zeros(len(labels), dtype=bool)
    kept[largest[counts[largest] >= RARE_ROWS]] = True
    pooled = ~kept & (counts > 0)
    if pooled.sum() < 2:
        kept, pooled = counts > 0, np.zeros_like(pooled)
    names = [labels[level] for level in np.flatnonzero(kept)]
    recode = np.cumsum(kept) - 1
    for label, members in _pools(pooled, counts, np.bincount(codes[treated], minlength=len(labels))):
        recode[members] = len(names)
        names.append(label)
    if pooled.any():
        message = f"'{name}' has {pooled.sum()} rare levels, with {counts[pooled].sum()} rows. They were pooled."
        warnings.append(Notice(code="levels_pooled", message=message, columns=[name]))
    return Covariate(name, recode[codes].astype(float), tuple(names))


def _pools(pooled: Bools, counts: Ints, treated_counts: Ints) -> list[tuple[str, Ints]]:
    """Sizeable levels join others with a like treated share, which keeps their confounding in the model."""
    sizeable = np.flatnonzero(pooled & (counts >= BAND_ROWS))
    by_share = sizeable[np.argsort(treated_counts[sizeable] / counts[sizeable], kind="stable")]
    pools = [(f"(other {i + 1})", band) for i, band in enumerate(np.array_split(by_share, BANDS))]
    pools.append(("(other)", np.flatnonzero(pooled & (counts < BAND_ROWS))))
    return [(label, members) for label, members in pools if len(members)]


def _refuse_if_separating(covariate: Covariate, treated: Bools) -> None:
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
        raise InputError(
            "no_overlap",
            f"'{covariate.name}' alone tells treated from control rows, so no two are comparable. "
            "If it copies or follows from the treatment, remove it from 'covariates'.",
            columns=[covariate.name],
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
