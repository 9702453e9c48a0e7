"""Each row's own effect, and their distribution."""

import numpy as np

from propensa.arrays import Bools, Floats
from propensa.diagnostics.distributions import distribution, histogram
from propensa.methods.design import MethodFit
from propensa.methods.weighting import target_rows
from propensa.result import IndividualEffects


def individual_effects(
    fit: MethodFit, y: Floats, treated: Bools, estimand: str
) -> tuple[Floats | None, IndividualEffects | None]:
    """From a model's predictions, or from each seeking row's matches (NaN for the other rows)."""
    if fit.predictions is not None:
        one, zero = fit.predictions
        effects, observed = one - zero, np.where(treated, y - zero, one - y)
    elif fit.design and fit.design.pairs:
        seekers, matches = fit.design.pairs
        counts = np.bincount(seekers, minlength=len(y))
        counterfactual = np.bincount(seekers, y[matches], len(y)) / np.where(counts > 0, counts, np.nan)
        effects = observed = np.where(treated, y - counterfactual, counterfactual - y)
    else:
        return None, None
    known = target_rows(treated, estimand) & ~np.isnan(effects)
    return effects, IndividualEffects(
        **distribution(effects[known]).model_dump(),
        share_positive=(effects[known] > 0).mean(),
        observed_minus_counterfactual_sd=distribution(observed[known]).sd,
        histogram=histogram(effects[known], treated[known]),
    )
