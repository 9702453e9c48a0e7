"""Comparing within sections, schools and other groups, by one covariate for all the groups of a column.

That covariate is each group's intercept in a fixed-effects regression of the treatment on the other covariates.
Adjusting for it gives least squares the fixed-effects estimate, and serves every other method too (after Mundlak).
"""

import re

import numpy as np

from propensa.arrays import Bools, Floats, Ints
from propensa.sample.cells import GROUP_NAME, Levels

NEARLY_ALL = 0.9  # of each arm; the rest is the share without peers that the verdict tolerates
STUDENT_NAME = re.compile(r"(student|stu|s|person|learner|pupil|empl|user)?[\W_]*(id|number|no|key)|student|pidm", re.I)
MOST_ROWS_A_STUDENT = 12  # three terms a year, for four years


def calls_for_within(group: Ints, treated: Bools, is_covariate: bool) -> bool:
    """Always where it costs little. Where many rows lie in groups of one arm, only if take-up varies beyond chance."""
    ones, zeros = (np.bincount(group, arm) for arm in (treated, ~treated))
    mixed = [arm[(ones > 0) & (zeros > 0)].sum() / arm.sum() for arm in sorted((ones, zeros), key=np.sum)]
    if min(mixed) >= NEARLY_ALL:
        return True
    share, sizes = treated.mean(), ones + zeros
    # Pearson's chi-squared without each row's product with itself, so that groups of any size count alike.
    products = ((ones - share * sizes) ** 2 - ones * (1 - share) ** 2 - zeros * share**2) / sizes
    varies = products.sum() > 1.645 * share * (1 - share) * np.sqrt(2 * np.sum(1 - 1 / sizes))
    # Clusters that are treated whole leave nothing to compare within. A covariate that does so must show as no overlap.
    return bool(varies and (is_covariate or mixed[0] >= 0.5))


def take_up(group: Ints, treated: Bools, x: Floats) -> Floats:
    """For each row, its group's treated share, net of what the covariates `x` explain within groups."""
    # A group of one would only repeat its row's arm.
    group = np.unique(np.where(np.bincount(group)[group] > 1, group, -1), return_inverse=True)[1]
    sizes, columns = np.bincount(group), np.column_stack([x, treated])
    means = np.column_stack([np.bincount(group, column) / sizes for column in columns.T])
    within = columns.T @ columns - (means.T * sizes) @ means
    ridge = 1e-6 * len(group) * np.eye(x.shape[1])  # for a covariate that is constant within groups
    slopes = np.linalg.solve(within[:-1, :-1] + ridge, within[:-1, -1])
    # Rounded, so that the order of the file's rows leaves no trace.
    return (means[:, -1] - means[:, :-1] @ slopes).round(8)[group]


def are_students(name: str, group: Ints, covariates: list[Floats | Levels]) -> bool:
    """Whether the clusters are students: by their name, or else small and alike within in most covariates.

    Students are not compared with their own other terms: they seek help after a bad one, and recover anyway.
    """
    if STUDENT_NAME.fullmatch(name) or GROUP_NAME.fullmatch(name):
        return not GROUP_NAME.fullmatch(name)
    _, first, group = np.unique(group, return_index=True, return_inverse=True)
    if len(group) > MOST_ROWS_A_STUDENT * len(first):
        return False
    columns = [column.codes if isinstance(column, Levels) else np.nan_to_num(column) for column in covariates]
    constant = sum(np.mean(column == column[first][group]) > 0.98 for column in columns)
    return bool(constant >= max(2, len(columns) / 2))
