"""Each variable's distribution in the two arms, before any adjustment."""

from itertools import groupby

import numpy as np

from propensa.arrays import Bools, Floats
from propensa.diagnostics.distributions import distribution, histogram
from propensa.diagnostics.overlap import arm_counts
from propensa.result import ArmDistribution, LevelCounts
from propensa.sample.arrays import MISSING, Sample
from propensa.sample.covariates import is_two_valued


def variable_by_arm(
    name: str, values: Floats, treated: Bools, levels: tuple[str, ...] | None = None
) -> ArmDistribution:
    """Counts for a category or a 0/1 column; summaries and a histogram for any other number."""
    if levels is None and not is_two_valued(values, 0, 1):
        return ArmDistribution(
            name=name,
            treated=distribution(values.compress(treated)),
            control=distribution(values.compress(~treated)),
            histogram=histogram(values, treated),
        )
    levels = levels or ("0", "1")
    counts = np.bincount(2 * values.astype(np.int64) + treated, minlength=2 * len(levels)).reshape(-1, 2)
    return ArmDistribution(
        name=name,
        levels=[
            LevelCounts(level=level, treated=ones, control=zeros)
            for level, (zeros, ones) in zip(levels, counts.tolist(), strict=True)
        ],
    )


def covariates_by_arm(sample: Sample) -> list[ArmDistribution]:
    """One entry a column. A number's gaps are counted as a level, and the values that filled them are left out."""
    found = []
    for name, (covariate, *_) in groupby(sample.covariates, lambda covariate: covariate.name):
        gaps = covariate.gaps
        seen = slice(None) if gaps is None else ~gaps
        described = variable_by_arm(name, covariate.values[seen], sample.treated[seen], covariate.levels)
        if gaps is not None:
            described.levels.append(LevelCounts(level=MISSING, **dict(arm_counts(sample.treated, gaps))))
        found.append(described)
    return found
