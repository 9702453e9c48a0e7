"""What every estimator yields: the mean outcome with and without the treatment."""

from dataclasses import dataclass

import numpy as np

from propensa.arrays import Floats
from propensa.errors import Notice


@dataclass(frozen=True)
class ArmMeans:
    treated: float
    control: float
    covariance: Floats  # 2 x 2, treated first
    error_method: str  # hc3, matched_sets, m_estimation, cluster, jackknife, bootstrap, posterior, ...
    degrees_of_freedom: float = np.inf  # of the t distribution for intervals
    warnings: tuple[Notice, ...] = ()
