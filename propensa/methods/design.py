"""What the methods yield."""

from dataclasses import dataclass

from propensa.arrays import Floats, Ints
from propensa.errors import Notice
from propensa.inference.joint import JointEstimate
from propensa.inference.weights import WeightModel
from propensa.result import OutcomeFit
from propensa.spec.methods import Adjustment


@dataclass(frozen=True)
class Design:
    """The rows as matching or weighting would have them compared."""

    weights: Floats  # they include the sample's row weights; 0 for a row that is left out
    sets: Ints | None = None  # matched set or stratum from 0, -1 for none
    paired: bool = False  # the sets are disjoint matched sets, and errors cluster on them
    pairs: tuple[Ints, Ints] | None = None  # positions of (seeking row, its match), one entry a match
    weight_model: WeightModel | None = None
    capped: int | None = None  # rows whose weight was truncated
    caliper_width: float | None = None
    total_distance: float | None = None
    warnings: tuple[Notice, ...] = ()


@dataclass(frozen=True)
class MethodFit:
    """Where every method ends."""

    means: JointEstimate  # of the outcome in each arm, over the target rows
    design: Design | None = None
    adjustment: Adjustment | None = None  # the regression that followed the design
    predictions: Floats | None = None  # arms x rows: an outcome model's potential-outcome predictions
    model: OutcomeFit | None = None
