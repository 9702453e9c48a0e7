"""Where nearly all rows share one number, a mean and an SD describe the few that do not."""

import numpy as np

from propensa.arrays import Bools, Floats, Ints

GLIMPSE = 500  # rows; the sample's order is random


def described_groups(treated: Bools, used: Bools) -> list[Ints]:
    """The sets of rows whose means a result states: each arm, and its rows used."""
    parts = [[arm] if used[arm].all() else [arm, arm & used] for arm in (treated, ~treated)]
    return [np.flatnonzero(group) for arm in parts for group in arm if group.any()]


def fewest_exceptions(values: Floats, groups: list[Ints]) -> int | None:
    """Over the groups in which most rows share a value, the fewest rows that differ from it."""
    counts = []
    for rows in groups:
        start = np.sort(values[rows[:GLIMPSE]])
        usual = start[len(start) // 2]
        if np.mean(start == usual) > 0.5:
            counts.append(int(np.count_nonzero(values[rows] != usual)))
    return min(filter(None, counts), default=None)
