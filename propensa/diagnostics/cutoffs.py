"""A threshold in one column that decides who took part."""

import numpy as np

from propensa.arrays import Bools, Floats
from propensa.errors import Notice

DECISIVE = 0.7  # Youden's index: the share of the treated on one side, less that of the controls
MOST_VISITS = 10  # that a control may have


def find_threshold(values: Floats, treated: Bools) -> tuple[float, float] | None:
    """The two values between which the arms nearly divide, with at least two values on each side."""
    known = np.isfinite(values)
    levels, codes = np.unique(values[known], return_inverse=True)
    if len(levels) < 4 or min(known[treated].mean(), known[~treated].mean()) < 0.5:
        return None
    ones, zeros = (np.bincount(codes, arm[known]).cumsum() / arm[known].sum() for arm in (treated, ~treated))
    best = int(np.abs(ones - zeros).argmax())
    decides = abs(ones[best] - zeros[best]) >= DECISIVE and 1 <= best <= len(levels) - 3
    return (float(levels[best]), float(levels[best + 1])) if decides else None


def counts_visits(values: Floats, treated: Bools) -> bool:
    """Whole numbers from 0, of which the controls have few and nearly every treated row more."""
    values = np.nan_to_num(values)
    most = np.quantile(values[~treated], 0.9)
    return bool(
        values.min() == 0
        and not (values % 1).any()
        and most <= MOST_VISITS
        and np.quantile(values[treated], 0.1) > most
    )


def cutoff_warning(name: str, threshold: tuple[float, float], dates: bool = False) -> Notice:
    lower, upper = (np.datetime64(int(day), "D") if dates else f"{day:.7g}" for day in threshold)
    message = (
        f"A threshold in '{name}', between {lower} and {upper}, all but decides who took part. The arms hold different "
        "students, and leaving the column out makes the answer wrong. Only those near the threshold, or on its side "
        "that holds both arms, can be compared."
    )
    return Notice(code="assigned_by_cutoff", message=message, columns=[name])
