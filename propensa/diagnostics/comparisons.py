"""Estimates beside each other: across methods, subgroup levels and outcomes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.stats import false_discovery_control

from propensa.diagnostics.verdict import is_comparable
from propensa.errors import Notice
from propensa.inference.intervals import quantile
from propensa.inference.joint import JointEstimate, stack
from propensa.result import Estimate, Interval, OutcomeResult, Quantity, SubgroupTest

FEWEST_TESTED_ROWS = 10


def _margin(estimate: Estimate) -> float:
    return quantile(0.975, estimate.degrees_of_freedom) * (estimate.std_error or 0)


def disagreement(estimates: Sequence[Estimate]) -> list[Notice]:
    """Warn of the pair of methods that describe the same rows and differ most, if beyond their uncertainty."""
    gaps = [
        (abs((a.estimate or 0) - (b.estimate or 0)) / math.hypot(_margin(a), _margin(b)), a, b)
        for a, b in combinations(filter(is_comparable, estimates), 2)
        if a.estimand == b.estimand
    ]
    if not gaps or (widest := max(gaps, key=lambda gap: gap[0]))[0] <= 1:
        return []
    _, a, b = widest
    message = (
        f"'{a.name}' ({a.estimate:.3g}) and '{b.name}' ({b.estimate:.3g}) describe the same rows but differ by "
        "more than their uncertainty allows. The answer depends on the model: compare their balance and overlap."
    )
    return [Notice(code="methods_disagree", message=message)]


def is_testable(estimate: Estimate) -> bool:
    """A handful of rows can give a tiny error by chance, which would decide the test alone."""
    used = estimate.used
    return bool(estimate.std_error and used and min(used.treated or 0, used.control or 0) >= FEWEST_TESTED_ROWS)


def compare_levels(name: str, effects: Mapping[str, JointEstimate]) -> SubgroupTest:
    """Wald's test that one method's effect is the same in every level, taking the levels as independent."""
    test = SubgroupTest(name=name, levels=list(effects))
    if len(effects) < 2:
        return test
    joint, critical = stack(effects), quantile(0.975)
    # Widened, so that a level with few clusters keeps its t correction.
    widening = np.array([quantile(0.975, effect.degrees_of_freedom) / critical for effect in effects.values()])
    joint = replace(joint, covariance=joint.covariance * np.outer(widening, widening))
    test.statistic, test.p_value = joint.wald_test(np.diff(np.eye(len(effects)), axis=0))
    test.degrees_of_freedom = len(effects) - 1
    if len(effects) == 2:
        difference = joint.contrast(*reversed(joint.labels))
        gap, margin = difference.values[0], critical * difference.std_errors[0]
        test.difference = Quantity(estimate=gap, interval=Interval(lower=gap - margin, upper=gap + margin))
    return test


def adjust_p_values(outcomes: Sequence[OutcomeResult]) -> None:
    """Benjamini-Hochberg, for each method apart: across outcomes, across an outcome's levels, and across its tests."""
    families: list[Sequence[Estimate | SubgroupTest]] = [[e for outcome in outcomes for e in outcome.estimates]]
    for outcome in outcomes:
        families.append([e for group in outcome.subgroups for level in group.levels for e in level.estimates])
        families.append([test for group in outcome.subgroups for test in group.tests])
    for family in families:
        for name in {member.name for member in family}:
            tested = [member for member in family if member.name == name and member.p_value is not None]
            for member, adjusted in zip(tested, false_discovery_control([m.p_value for m in tested]), strict=True):
                member.p_value_adjusted = float(adjusted)
