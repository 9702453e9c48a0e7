"""What matching or weighting yields."""

from collections.abc import Callable
from dataclasses import dataclass

from propensa.arrays import Floats, Ints
from propensa.errors import Notice

# M-estimation. Given each row's pull on some quantities with the weights fixed (rows x quantities),
# the further pull that it has through the estimation of the weights.
WeightModel = Callable[[Floats], Floats]


def effective_size(weights: Floats) -> float:
    """How many equally weighted rows these are worth."""
    return float(weights.sum() ** 2 / (weights @ weights))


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
