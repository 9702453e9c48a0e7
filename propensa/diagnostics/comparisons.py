"""Estimates beside each other: across methods, subgroup levels and outcomes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.stats import false_discovery_control

from propensa.arrays import Ints
from propensa.diagnostics.verdict import is_comparable
from propensa.errors import Notice, listed
from propensa.inference.intervals import p_value, quantile
from propensa.inference.joint import JointEstimate, stack
from propensa.result import Estimate, Interval, OutcomeResult, Quantity, SubgroupTest, Trend

FEWEST_TESTED_ROWS = 10
CLEAR = 0.01  # a p-value, over all placebos
MATERIAL = 0.05  # an effect size: the What Works Clearinghouse's bound for groups that need no adjustment


def _margin(estimate: Estimate) -> float:
    return quantile(0.975, estimate.degrees_of_freedom) * (estimate.std_error or 0)


def _disagreeing(estimates: Sequence[Estimate]) -> list[tuple[Estimate, Estimate]]:
    """The pairs that describe the same rows and differ beyond their uncertainty, widest first."""
    gaps = [
        (abs((a.estimate or 0) - (b.estimate or 0)) / math.hypot(_margin(a), _margin(b)), a, b)
        for a, b in combinations(filter(is_comparable, estimates), 2)
        if a.estimand == b.estimand
    ]
    return [(a, b) for gap, a, b in sorted(gaps, key=lambda each: -each[0]) if gap > 1]


def _differ(a: Estimate, b: Estimate) -> str:
    return (
        f"'{a.name}' ({a.estimate:.3g}) and '{b.name}' ({b.estimate:.3g}) describe the same rows but differ by "
        "more than their uncertainty allows. The answer depends on the model: compare their balance and overlap."
    )


def disagreement(estimates: Sequence[Estimate]) -> list[Notice]:
    return [Notice(code="methods_disagree", message=_differ(*pair)) for pair in _disagreeing(estimates)[:1]]


def contradictions(estimates: Sequence[Estimate]) -> list[tuple[Estimate, Notice]]:
    """Of two that pass their own checks and still disagree, one is wrong, and nothing shows which."""
    pairs = _disagreeing([estimate for estimate in estimates if estimate.reliable])
    found = {
        each.name: (each, Notice(code="contradicted", message=_differ(*pair))) for pair in pairs[::-1] for each in pair
    }
    return list(found.values())


def placebo_effects(placebos: Sequence[OutcomeResult]) -> dict[str, list[Notice]]:
    """By method, the warning if it finds a clear, material effect on what came before the treatment."""
    columns: dict[str, list[str]] = {}
    for placebo in placebos:
        for estimate in placebo.estimates:
            size = estimate.effect_size and (estimate.effect_size.hedges_g or estimate.effect_size.cox_index)
            if estimate.p_value is not None and estimate.p_value * len(placebos) < CLEAR and abs(size or 1) > MATERIAL:
                columns.setdefault(estimate.name, []).append(placebo.column)
    advice = (
        "came before the treatment, yet this method finds an effect on it. The arms differ in what the covariates lack."
    )
    return {
        name: [Notice(code="placebo_effect", message=f"{listed(names)} {advice}", columns=names)]
        for name, names in columns.items()
    }


def is_testable(estimate: Estimate) -> bool:
    """A handful of rows can give a tiny error by chance, which would decide the test alone."""
    used = estimate.used
    return bool(estimate.std_error and used and min(used.treated or 0, used.control or 0) >= FEWEST_TESTED_ROWS)


def compare_levels(name: str, effects: Mapping[str, JointEstimate], shared: Ints | None = None) -> SubgroupTest:
    """Wald's test that one method's effect is the same in every level. `shared` are the rows' clusters."""
    test = SubgroupTest(name=name, levels=list(effects))
    if len(effects) < 2:
        return test
    joint, critical = stack(effects, shared), quantile(0.975)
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


def trend(name: str, effects: Mapping[str, JointEstimate], order: Sequence[str], shared: Ints | None) -> Trend | None:
    """The change in the effect from one term to the next: a line through the terms' effects, by their precision."""
    if len(effects) < 2:
        return None
    joint = stack(effects, shared)
    times, precision = np.array([order.index(term) for term in effects], float), joint.std_errors**-2
    times -= np.average(times, weights=precision)
    line = joint.combine(["trend"], precision * times / (precision @ times**2))
    slope, error = line.values.item(), line.std_errors.item()
    margin = quantile(0.975, line.degrees_of_freedom) * error
    interval = Interval(lower=slope - margin, upper=slope + margin)
    return Trend(
        name=name,
        estimate=slope,
        std_error=error,
        interval=interval,
        p_value=p_value(slope, error, line.degrees_of_freedom),
    )


def adjust_p_values(outcomes: Sequence[OutcomeResult]) -> None:
    """Benjamini-Hochberg, for each method apart: across outcomes, across an outcome's levels, and across its tests."""
    outcomes = [outcome for outcome in outcomes if outcome.role == "outcome"]
    families: list[Sequence[Estimate | SubgroupTest]] = [[e for outcome in outcomes for e in outcome.estimates]]
    for outcome in outcomes:
        families.append([e for group in outcome.splits for level in group.levels for e in level.estimates])
        families.append([test for group in outcome.splits for test in group.tests])
    for family in families:
        for name in {member.name for member in family}:
            tested = [member for member in family if member.name == name and member.p_value is not None]
            for member, adjusted in zip(tested, false_discovery_control([m.p_value for m in tested]), strict=True):
                member.p_value_adjusted = float(adjusted)
