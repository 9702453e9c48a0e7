"""The function behind each type of method."""

from collections.abc import Callable
from typing import Any

from propensa.arrays import Floats
from propensa.methods.aipw import fit_aipw
from propensa.methods.coarsened_exact import coarsen_and_match
from propensa.methods.design import Design, MethodFit
from propensa.methods.doubly_robust import fit_doubly_robust
from propensa.methods.entropy import balance_entropy
from propensa.methods.matching import match
from propensa.methods.outcome_models.learners import fit_outcome_model
from propensa.methods.outcome_models.task import Task
from propensa.methods.subclassification import subclassify
from propensa.methods.weighting import weigh
from propensa.run import Run
from propensa.sample.arrays import Sample

# Blind to the outcome, so that outcomes share them. A regression follows.
DESIGNS: dict[str, Callable[[Sample, Floats, Any, Run], Design]] = {
    "weighting": weigh,
    "matching": match,
    "entropy_balancing": balance_entropy,
    "subclassification": subclassify,
    "coarsened_exact": coarsen_and_match,
}
MODELS: dict[str, Callable[[Task, Any, Run], MethodFit]] = {
    "doubly_robust": fit_doubly_robust,
    "aipw": fit_aipw,
    "outcome_model": fit_outcome_model,
}
