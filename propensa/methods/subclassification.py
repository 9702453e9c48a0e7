"""Strata cut at quantiles of the target rows' scores."""

import numpy as np

from propensa.arrays import Floats, Ints
from propensa.errors import InputError, Notice
from propensa.inference.weights import weighted_quantiles
from propensa.methods.design import Design
from propensa.methods.strata import arm_sizes, stratified
from propensa.methods.weighting import target_rows
from propensa.run import Run
from propensa.sample.arrays import Sample
from propensa.spec.methods import Subclassification


def subclassify(sample: Sample, score: Floats, method: Subclassification, run: Run) -> Design:
    target = target_rows(sample.treated, str(method.estimand))
    levels = np.arange(1, method.subclasses) / method.subclasses
    cuts = weighted_quantiles(score[target], levels, sample.row_weights[target])
    stratum = np.searchsorted(cuts, score, side="right")  # closed on the left
    stratum = _merged(*arm_sizes(stratum, sample.treated))[stratum]

    formed = int(stratum.max()) + 1
    ones, zeros = score[sample.treated], score[~sample.treated]
    if formed == 1 and (ones.min() > zeros.max() or zeros.min() > ones.max()):
        raise InputError(
            "no_matches",
            "No subclass holds both treated rows and controls, because their scores do not overlap. "
            "Check whether a covariate all but decides who is treated.",
        )
    merged = Notice(
        code="subclasses_merged",
        message=f"Only {formed} of the {method.subclasses} subclasses could be formed: those without both "
        "treated rows and controls were merged with a neighbour. Check the balance, or ask for fewer.",
    )
    return stratified(stratum, sample, method.estimand, (merged,) if formed < method.subclasses else ())


def _merged(treated_rows: Ints, controls: Ints) -> Ints:
    """New numbers for the strata: each takes in the next until it has both arms, and what is left at
    the top joins the one below. Merging, unlike dropping, keeps the estimand."""
    numbers = np.empty(len(controls), np.int64)
    complete, has_treated, has_control = 0, False, False
    for stratum in range(len(numbers)):
        numbers[stratum] = complete
        has_treated |= treated_rows[stratum] > 0
        has_control |= controls[stratum] > 0
        if has_treated and has_control:
            complete, has_treated, has_control = complete + 1, False, False
    return np.minimum(numbers, complete - 1)
