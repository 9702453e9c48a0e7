"""What a viewer gets of outcomes, estimates and subgroups."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from propensa import result as parts
from propensa.arrays import Floats
from propensa.errors import Notice
from propensa.privacy.descriptions import without_rare_names
from propensa.privacy.rounding import Link, Scope
from propensa.privacy.withholding import OTHER, Narrowed, by_arm, narrow, only, rarer

E = TypeVar("E", bound=parts.Effect)

FEWEST_CELLS_FOR_RATIOS = 5  # one event then moves that error by under a tenth of its step
NAMES = ("name", "method", "estimand", "error")
# With rare events all else would count them: rates, ratios, errors, fit.
DESPITE_RARE_EVENTS = (
    *NAMES, "estimate", "interval", "population", "adjustment", "error_method", "used", "unmatched", "weights",
    "effective_sample_size", "matching", "score_histogram", "smd_denominator", "balance", "baseline_equivalence",
    "dropped", "reliable",
)  # fmt: skip
LOG = Link(math.log, math.exp)
E_VALUE = Link(lambda e: math.log(e / (2 - 1 / e)), lambda x: math.exp(x) * (1 + math.sqrt(-math.expm1(-x))))
ROBUSTNESS = Link(lambda r: r / math.sqrt(max(1 - r, 1e-12)), lambda f: (f * math.sqrt(f**2 + 4) - f**2) / 2)


def _with_events(scope: Scope, estimates: list[parts.Estimate], effect: parts.Effect) -> Scope:
    """Where an arm has few events, or few outcomes but its usual one, round the effect as their count would be."""
    few = min((each.outcome_exceptions for each in estimates if each.outcome_exceptions is not None), default=math.inf)
    step = 2 * (effect.std_error or 0)
    if scope.events is not None:
        # The first release stored rates, and no counts.
        few = min(rarer(by_arm(effect.means), scope.arms)) if few == math.inf else few
        scope, step = replace(scope, events=few), scope.cell / scope.rows
    return replace(scope, coarse_step=max(scope.coarse_step, step * (few < scope.cell)))


def _least_rows(outcome: parts.OutcomeResult, min_cell: int) -> int:
    """The fewest rows that are sure to hold `min_cell` students."""
    most = outcome.sample.most_rows if outcome.sample else None
    if not most and outcome.sample and any(each.code == "clustered_by_student" for each in outcome.warnings):
        most = [math.ceil(sum(by_arm(outcome.sample)) / (outcome.sample.clusters or 1))]  # from the first release
    return 1 + sum([*most, *most[-1:] * min_cell][: min_cell - 1]) if most else min_cell


def outcome_scopes(result: parts.Result, min_cell: int) -> Iterator[tuple[parts.OutcomeResult, Scope]]:
    earlier: dict[str, list[Floats]] = {}
    for outcome in result.outcomes:
        arms, overlap = by_arm(outcome.sample), outcome.propensity and outcome.propensity.overlap
        outside = by_arm(overlap.outside_support) if overlap and result.provenance.spec.common_support else (0, 0)
        scope = Scope(min_cell, _least_rows(outcome, min_cell), arms, outside, 0 if outcome.kind == "binary" else None)
        if raw := outcome.unadjusted:
            # One estimate's rows used may be few while the outcome's are many.
            scope = _with_events(scope, [] if outcome.kind == "binary" else outcome.estimates, raw)
            # Two events of one column that leave a few rows over: their effects' sum would place those rows.
            rates = earlier.setdefault(outcome.column.casefold(), [])
            rests = [(1 - each - by_arm(raw.means)) * arms for each in rates if outcome.kind == "binary"]
            if any(sum(rest) > 0.5 and min(rest) < scope.cell for rest in rests):
                outcome = outcome.model_copy(update={"subgroups": [], "periods": None})
                scope = replace(scope, coarse_step=scope.cell / scope.rows)
            rates.append(np.array(by_arm(raw.means)))
        yield outcome, scope


@narrow.register
def _(outcome: parts.OutcomeResult, scope: Scope) -> Narrowed:
    shown = ["column", "role", "kind", "event", "error", "sample", "estimates", "warnings"]
    if scope.rows >= scope.cell:
        shown += ["propensity", "subgroups", "periods"] + ([] if scope.coarse_step else ["unadjusted", "explanation"])
    return only(outcome, *shown), _around(outcome.unadjusted or parts.Effect(), scope)


def _around(effect: parts.Effect, scope: Scope) -> Scope:
    scope = scope.around(effect.estimate or 0, effect.std_error or 0)
    return replace(scope.with_mean(by_arm(effect.means)[0], scope.step), by_field={})


@narrow.register
def _(effect: parts.Effect, scope: Scope) -> Narrowed:
    return _without_ratios(effect, scope), _around(effect, scope)


def _without_ratios(effect: E, scope: Scope) -> E:
    """With few events, the error of a ratio's logarithm counts them."""
    if scope.events is None or scope.events >= FEWEST_CELLS_FOR_RATIOS * scope.cell:
        return effect
    hidden = {"risk_ratio", "odds_ratio", "effect_size"} & set(type(effect).model_fields)
    return effect.model_copy(update=dict.fromkeys(hidden))


@narrow.register
def _(estimate: parts.Estimate, scope: Scope) -> Narrowed:
    used = by_arm(estimate.used)
    if estimate.error or min(*scope.arms, *used) < scope.cell:
        return only(estimate, *NAMES, suppressed=not estimate.error), scope
    before = Scope(scope.min_cell, scope.cell, tuple(np.add(scope.arms, scope.outside)))
    after = replace(before, arms=by_arm(estimate.effective_sample_size or estimate.used))
    target = np.array({"att": (1, 0), "atc": (0, 1)}.get(estimate.estimand, (1, 1)))
    dropped = replace(before, arms=(target @ used, target @ np.subtract(before.arms, used)))
    by_field = {"balance": replace(before, by_field={"after": after}), "dropped": dropped}
    scope = _around(estimate, replace(_with_events(replace(scope, arms=used), [estimate], estimate), arms=after.arms))
    if not scope.step or (scope.events is not None and scope.step >= 0.5):  # so wide a step would leave nothing true
        return only(estimate, *NAMES, suppressed=True), scope
    if scope.coarse_step:
        notice = Notice(code="rounded_coarsely", message="")
        estimate = only(estimate, *DESPITE_RARE_EVENTS, warnings=[*estimate.warnings, notice])
    hidden = {row.covariate for row in estimate.balance if (row.exceptions or math.inf) < scope.cell}
    tables: dict[str, Any] = {"balance": without_rare_names(estimate.balance, before)}
    tables["dropped"] = [row for row in estimate.dropped if row.covariate not in hidden]
    return _without_ratios(estimate, scope).model_copy(update=tables), replace(scope, by_field=by_field)


@narrow.register
def _(quantity: parts.Quantity, scope: Scope) -> Narrowed:
    if quantity.estimate is None:
        return None, scope
    return quantity, scope.following(quantity.estimate, LOG if isinstance(quantity, parts.Ratio) else scope.link)


@narrow.register
def _(found: parts.Sensitivity, scope: Scope) -> Narrowed:
    size = replace(scope, exact=abs(scope.exact), shown=abs(scope.shown))
    e_value, robustness = (
        size.following(found.e_value or 1, E_VALUE),
        size.following(found.robustness_value or 0, ROBUSTNESS),
    )
    by_field = {name: e_value if name.startswith("e_value") else robustness for name, _ in found if "value" in name}
    return found, replace(scope, by_field=by_field)


@narrow.register
def _(subgroup: parts.Subgroup, scope: Scope) -> Narrowed:
    nameless = parts.SubgroupLevel(level=OTHER, suppressed=True)
    levels = [level for level in subgroup.levels if sum(by_arm(level.sample)) >= scope.cell]
    levels += [nameless] * (len(levels) < len(subgroup.levels))
    tests = []
    for test in subgroup.tests:
        found = [
            e for level in subgroup.levels if level.level in test.levels for e in level.estimates if e.name == test.name
        ]
        if any(min(by_arm(e.used)) < scope.cell for e in found):
            test = only(test, "name")
        elif any(_with_events(replace(scope, arms=by_arm(e.used)), [e], e).coarse_step for e in found):
            test = test.model_copy(update={"difference": None})
        tests.append(test)
    shown = subgroup.model_copy(update={"levels": levels, "tests": tests})
    # A line through the terms holds what the first method's test does.
    return (shown if not tests or tests[0] is subgroup.tests[0] else only(shown, "column", "levels", "tests")), scope


@narrow.register
def _(level: parts.SubgroupLevel, scope: Scope) -> Narrowed:
    arms = by_arm(level.sample)
    if min(arms) < scope.cell:
        return only(level, "level", sample=parts.ArmCounts(treated=None, control=None), suppressed=True), scope
    # Events that are rare among all rows are rarer here.
    return level, replace(scope, arms=arms, outside=(0, 0), coarse_step=scope.coarse_step * scope.rows / min(arms))


@narrow.register
def _(test: parts.SubgroupTest, scope: Scope) -> Narrowed:
    if not (gap := test.difference) or not gap.interval:
        return test, scope
    return test, scope.around(gap.estimate or 0, ((gap.interval.upper or 0) - (gap.interval.lower or 0)) / 2)
