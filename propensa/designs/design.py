"""What matching or weighting yields."""

from dataclasses import dataclass

from propensa.arrays import Floats, Ints
from propensa.errors import Notice


@dataclass(frozen=True)
class WeightModel:
    """How the weights were estimated, for standard errors that allow for it (M-estimation).

    The parameters t solve sum_i scores_i(t) = 0.
    """

    scores: Floats  # rows x parameters
    information: Floats  # parameters x parameters: minus the derivative of the summed scores
    gradient: Floats  # rows x parameters: the derivative of each row's log weight


@dataclass(frozen=True)
class Design:
    weights: Floats  # 0 for a row that is left out
    sets: Ints | None = None  # matched set or stratum from 0, -1 for none
    paired: bool = False  # the sets are disjoint matched sets, and errors cluster on them
    pairs: tuple[Ints, Ints] | None = None  # positions of (seeking row, its match), one entry a match
    weight_model: WeightModel | None = None
    capped: int | None = None  # rows whose weight was truncated
    caliper_width: float | None = None
    total_distance: float | None = None
    warnings: tuple[Notice, ...] = ()
