"""Strata: forming them from codes, and the weights that make the arms alike within them."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from propensa.arrays import Bools, Floats, Ints
from propensa.errors import Notice
from propensa.methods.design import Design
from propensa.sample.arrays import Sample


def crossed(columns: Iterable[Ints], rows: int) -> Ints:
    """One number from 0 for each combination of the columns' codes that occurs."""
    stratum = np.zeros(rows, np.int64)
    for codes in columns:
        codes = codes - codes.min()
        levels = int(codes.max()) + 1
        if (int(stratum.max()) + 1) * levels >= 2**63:
            stratum = pd.factorize(stratum)[0]
        stratum = stratum * levels + codes
    return pd.factorize(stratum)[0] if stratum.any() else stratum


def arm_sizes(stratum: Ints, treated: Bools) -> tuple[Ints, Ints]:
    """Treated rows and controls in each stratum."""
    everyone = np.bincount(stratum)
    treated_rows = np.bincount(stratum[treated], minlength=len(everyone))
    return treated_rows, everyone - treated_rows


def stratified(stratum: Ints, sample: Sample, estimand: str | None, warnings: tuple[Notice, ...] = ()) -> Design:
    """Give both arms the target rows' spread over the strata. A stratum that lacks an arm is left out."""
    treated, row_weights = sample.treated, sample.row_weights
    treated_rows, controls = (np.bincount(stratum, row_weights * arm) for arm in (treated, ~treated))
    complete = (treated_rows > 0) & (controls > 0)
    target = treated_rows if estimand == "att" else controls if estimand == "atc" else treated_rows + controls
    own_arm = np.where(treated, treated_rows[stratum], controls[stratum])
    weights = row_weights * (target * complete)[stratum] / own_arm
    sets = np.where(complete, np.cumsum(complete) - 1, -1)[stratum]
    return Design(scaled_by_arm(weights, sample), sets, warnings=warnings)


def scaled_by_arm(weights: Floats, sample: Sample) -> Floats:
    """MatchIt's scale: in each arm, they sum to the rows used (by their row weights)."""
    arms = sample.treated, ~sample.treated
    ones, zeros = (weights[arm].sum() / sample.row_weights[arm & (weights > 0)].sum() for arm in arms)
    return weights / np.where(sample.treated, ones, zeros)
