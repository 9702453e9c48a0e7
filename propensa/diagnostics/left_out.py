"""Columns that the spec leaves out: one may have assigned the treatment, or would move the estimate."""

import numpy as np
import pandas as pd
import pyarrow as pa

from propensa.arrays import Bools, Floats
from propensa.diagnostics.cutoffs import counts_visits, cutoff_warning, find_threshold
from propensa.errors import Notice, listed
from propensa.sample.arrays import Outcome, Sample
from propensa.sample.cells import Levels, as_covariate, is_quantity, numbers

SEARCHED_ROWS = 10_000  # the sample's order is random
MOST_LEVELS = 30  # past this, the levels' means stand in for their terms
COPIED_SHARE = 0.9  # of the treatment's variance: a column that explains more records the treatment itself


def left_out_warnings(sample: Sample, outcome: Outcome, others: pa.Table, margin: float) -> list[Notice]:
    """`margin` is half the width of the headline's interval."""
    rows = slice(SEARCHED_ROWS)
    treated, known = sample.treated[rows], np.column_stack([np.ones(len(sample.x[rows])), sample.x[rows]])
    if not others.num_columns or known.shape[1] > len(treated) / 2 or min(treated.sum(), (~treated).sum()) < 10:
        return []
    basis = np.linalg.qr(known)[0]

    def unexplained(columns: Floats) -> Floats:
        return columns - basis @ (basis.T @ columns)

    ends = unexplained(np.column_stack([treated, outcome.y[rows]]))
    effect = _slope(ends)
    cutoffs, movers = [], {}
    for name, cells in zip(others.column_names, others.take(sample.rows[rows]).columns, strict=True):
        column, values = as_covariate(cells, name=name), numbers(cells) if is_quantity(cells) else None
        if values is not None and counts_visits(values, treated):
            continue
        threshold = None if values is None else find_threshold(values, treated)
        if (
            values is not None
            and threshold
            and _predicts_in_each_arm(unexplained(_terms(values))[:, 0], ends[:, 1], treated)
        ):
            cutoffs.append(cutoff_warning(name, threshold, pa.types.is_temporal(cells.type)))
            continue
        if isinstance(column, Levels) and (count := len(column.labels)) > MOST_LEVELS:
            rest = ends - pd.DataFrame(ends).groupby(column.codes).transform("mean").to_numpy()
        elif (terms := _terms(column)).size:
            terms, count = unexplained(terms), terms.shape[1]
            rest = ends - terms @ np.linalg.lstsq(terms.T @ terms + 1e-6 * np.eye(count), terms.T @ ends)[0]
        else:
            continue
        explained = 1 - (rest[:, 0] @ rest[:, 0]) / (ends[:, 0] @ ends[:, 0] + 1e-12)
        if (10 + 1.5 * count) / len(treated) < explained < COPIED_SHARE:  # beyond chance, and no copy
            movers[name] = abs(_slope(rest) - effect)
    names = sorted((name for name, shift in movers.items() if shift > margin), key=lambda name: -movers[name])
    message = (
        f"Adjusting for {listed(names)} would move the estimate by more than its margin of error. Add a column to "
        "'covariates' only if it was fixed before the treatment, and a term or a cohort as 'period'."
    )
    return cutoffs + [Notice(code="left_out_columns", message=message, columns=names)] * bool(names)


def _slope(ends: Floats) -> float:
    return float(ends[:, 0] @ ends[:, 1] / (ends[:, 0] @ ends[:, 0] + 1e-12))


def _terms(column: Floats | Levels) -> Floats:
    """Empty for a constant."""
    if isinstance(column, Levels):
        present = np.unique(column.codes)
        return 1.0 * (column.codes[:, None] == present[1:])
    gaps = ~np.isfinite(column)
    if gaps.all() or not 0 < (sd := column[~gaps].std()) < np.inf:
        return np.empty(0)
    return np.column_stack([np.where(gaps, 0, (column - column[~gaps].mean()) / sd), gaps])


def _predicts_in_each_arm(values: Floats, y: Floats, treated: Bools) -> bool:
    """The same way in both, and clearly over the two."""
    with np.errstate(invalid="ignore", divide="ignore"):
        z = np.array([np.corrcoef(values[arm], y[arm])[0, 1] * np.sqrt(arm.sum()) for arm in (treated, ~treated)])
    return bool(z.prod() > 0 and np.hypot(*z) > 3)
