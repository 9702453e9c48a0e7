"""The function behind each matching and weighting type."""

from collections.abc import Callable
from typing import Any

from propensa.arrays import Floats
from propensa.methods.coarsened_exact import coarsen_and_match
from propensa.methods.design import Design
from propensa.methods.entropy import balance_entropy
from propensa.methods.matching import match
from propensa.methods.subclassification import subclassify
from propensa.methods.weighting import weigh
from propensa.run import Run
from propensa.sample.arrays import Sample

DESIGNS: dict[str, Callable[[Sample, Floats, Any, Run], Design]] = {
    "weighting": weigh,
    "matching": match,
    "entropy_balancing": balance_entropy,
    "subclassification": subclassify,
    "coarsened_exact": coarsen_and_match,
}
