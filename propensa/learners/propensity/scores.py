"""What every score model returns."""

from dataclasses import dataclass

from propensa.arrays import Floats
from propensa.result import PropensityFit


@dataclass(frozen=True)
class Scores:
    values: Floats  # strictly between 0 and 1, so weights are finite
    fit: PropensityFit
