"""Each row's own effect, and their distribution."""

import numpy as np

from propensa.arrays import Bools, Floats, Ints
from propensa.diagnostics.distributions import distribution, histogram
from propensa.result import IndividualEffects


def matched_counterfactual(pairs: tuple[Ints, Ints], y: Floats) -> Floats:
    """The mean outcome of each seeking row's matches; NaN for every other row."""
    seekers, matches = pairs
    counts = np.bincount(seekers, minlength=len(y))
    return np.bincount(seekers, y[matches], len(y)) / np.where(counts > 0, counts, np.nan)


def observed_effects(y: Floats, counterfactual: Floats, treated: Bools) -> Floats:
    return np.where(treated, y - counterfactual, counterfactual - y)


def describe_effects(effects: Floats, observed: Floats, treated: Bools, target: Bools) -> IndividualEffects:
    known = target & ~np.isnan(effects)
    return IndividualEffects(
        **distribution(effects[known]).model_dump(),
        share_positive=(effects[known] > 0).mean(),
        observed_minus_counterfactual_sd=distribution(observed[known]).sd,
        histogram=histogram(effects[known], treated[known]),
    )
