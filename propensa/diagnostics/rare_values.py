"""Where nearly all rows share one number, or one lies far out, a mean and an SD describe those few rows."""

import numpy as np

from propensa.arrays import Bools, Floats, Ints

SCREENED_ROWS = 500  # the sample's order is random
DOMINANT_SHARE, JUDGED_ROWS = 0.5, 30  # of an arm's variance; in fewer rows chance alone reaches it


def described_groups(treated: Bools, used: Bools) -> list[Ints]:
    """The sets of rows whose means a result states: each arm, and its rows used."""
    parts = [[arm] if used[arm].all() else [arm, arm & used] for arm in (treated, ~treated)]
    return [np.flatnonzero(group) for arm in parts for group in arm if group.any()]


def fewest_exceptions(values: Floats, groups: list[Ints]) -> int | None:
    """Over the groups in which most rows share a value, the fewest rows that differ from it."""
    counts = []
    for rows in groups:
        start = np.sort(values[rows[:SCREENED_ROWS]])
        usual = start[len(start) // 2]
        if np.mean(start == usual) > 0.5:
            counts.append(int(np.count_nonzero(values[rows] != usual)))
    return min(filter(None, counts), default=None)


def has_dominant_row(values: Floats, treated: Bools) -> bool:
    arms = (values.compress(arm) for arm in (treated, ~treated))
    squares = (np.square(arm - arm.mean()) for arm in arms if len(arm) >= JUDGED_ROWS)
    return any(each.max() > DOMINANT_SHARE * each.sum() for each in squares)


def outcome_exceptions(y: Floats, binary: bool, treated: Bools, groups: list[Ints]) -> int | None:
    if binary:
        return int(min(min(events := y[rows].sum(), len(rows) - events) for rows in groups))
    return 1 if has_dominant_row(y, treated) else fewest_exceptions(y, groups)
