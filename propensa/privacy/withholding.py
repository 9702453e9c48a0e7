"""For each part of a result: what is withheld for describing too few students, and the scope that rounds the rest."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import singledispatch
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel

from propensa import result as parts
from propensa.arrays import Floats
from propensa.errors import Notice
from propensa.privacy.rounding import SPREAD_STEP, Link, Scope, round_step, tidy

M = TypeVar("M", bound=BaseModel)
Narrowed = tuple[Any, Scope]  # the part, or None if nothing of it is shown

OTHER = "(other)"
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


def only(node: M, *names: str, **given: Any) -> M:
    return type(node).model_construct(**{name: getattr(node, name) for name in names}, **given)


def _arms(pair: parts.ArmCounts | parts.ArmFigures | None) -> tuple[float, float]:
    return (pair.treated or 0, pair.control or 0) if pair else (0, 0)


def _rarer(shares: Any, arms: Any) -> Any:
    """By arm, the rows on the smaller side of a share."""
    return np.minimum(shares, np.subtract(1, shares)) * arms + 1e-6


def _coarse(scope: Scope, effect: parts.Effect, arms: tuple[float, float], exceptions: int | None) -> Scope:
    """Where an arm has few events, or few outcomes but its usual one, round the effect as their count would be."""
    step = 2 * (effect.std_error or 0) if (exceptions or math.inf) < scope.cell else 0
    if scope.binary and effect.means:
        step = np.max(scope.cell / np.maximum(arms, 1) * (_rarer(_arms(effect.means), arms) < scope.cell))
    return replace(scope, coarse_step=max(scope.coarse_step, float(step)))


def outcome_scopes(result: parts.Result, min_cell: int) -> Iterator[tuple[parts.OutcomeResult, Scope]]:
    spec = result.provenance.spec
    earlier: dict[str, list[Floats]] = {}
    for outcome in result.outcomes:
        arms, overlap = _arms(outcome.sample), outcome.propensity and outcome.propensity.overlap
        # Without `cluster`, the clusters are students, whose several rows count as one.
        students = outcome.sample.clusters if outcome.sample and not spec.cluster else None
        cell = min_cell * round(sum(arms) / students) if students else min_cell
        outside = _arms(overlap.outside_support) if overlap and spec.common_support else (0, 0)
        scope = Scope(cell, arms, outside, binary=outcome.kind == "binary")
        if raw := outcome.unadjusted:
            exceptions = min(filter(None, (each.outcome_exceptions for each in outcome.estimates)), default=None)
            scope = _coarse(scope, raw, arms, exceptions)
            # Two events of one column that leave few rows over: their effects' sum would place those rows.
            rates = earlier.setdefault(outcome.column.casefold(), [])
            if scope.binary and any(min((1 - each - _arms(raw.means)) * arms) < cell for each in rates):
                outcome, scope = (
                    outcome.model_copy(update={"subgroups": []}),
                    replace(scope, coarse_step=cell / min(arms)),
                )
            rates.append(np.array(_arms(raw.means)))
        yield outcome, scope


@singledispatch
def narrow(node: BaseModel, scope: Scope) -> Narrowed:
    return node, scope


@narrow.register
def _(outcome: parts.OutcomeResult, scope: Scope) -> Narrowed:
    shown = ["column", "kind", "event", "error", "sample", "estimates", "warnings"]
    if scope.rows >= scope.cell:
        shown += ["propensity", "subgroups"] + ([] if scope.coarse_step else ["unadjusted", "explanation"])
    return only(outcome, *shown), _around(outcome.unadjusted or parts.Effect(), scope)


def _around(effect: parts.Effect, scope: Scope) -> Scope:
    scope = scope.around(effect.estimate or 0, effect.std_error or 0)
    return replace(scope.with_mean(_arms(effect.means)[0], scope.step), by_field={})


@narrow.register
def _(effect: parts.Effect, scope: Scope) -> Narrowed:
    return effect, _around(effect, scope)


@narrow.register
def _(estimate: parts.Estimate, scope: Scope) -> Narrowed:
    used = _arms(estimate.used)
    if estimate.error or min(*scope.arms, *used) < scope.cell:
        return only(estimate, *NAMES, suppressed=not estimate.error), scope
    before = Scope(scope.cell, tuple(np.add(scope.arms, scope.outside)))
    after = replace(before, arms=_arms(estimate.effective_sample_size or estimate.used))
    target = np.array({"att": (1, 0), "atc": (0, 1)}.get(estimate.estimand, (1, 1)))
    dropped = replace(before, arms=(target @ used, target @ np.subtract(before.arms, used)))
    by_field = {"balance": replace(before, by_field={"after": after}), "dropped": dropped}
    scope = _around(estimate, _coarse(replace(scope, arms=after.arms), estimate, used, estimate.outcome_exceptions))
    if scope.coarse_step:
        notice = Notice(code="rounded_coarsely", message="")
        estimate = only(estimate, *DESPITE_RARE_EVENTS, warnings=[*estimate.warnings, notice])
    return estimate.model_copy(update={"balance": _named(estimate.balance, before)}), replace(scope, by_field=by_field)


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


def _named(balance: list[parts.BalanceRow], scope: Scope) -> list[parts.BalanceRow]:
    """So rare a value could itself point to a student: a covariate's rare levels become one nameless row."""
    rows: dict[tuple[str, str | None], parts.BalanceRow] = {}
    for row in balance:
        holders = np.dot((row.mean_treated_before or 0, row.mean_control_before or 0), scope.arms)
        if row.level is not None and holders < scope.cell - 1e-6:
            row = parts.BalanceRow(covariate=row.covariate, level=OTHER, binary=True)
        rows.setdefault((row.covariate, row.level), row)
    return list(rows.values())


def _compared(means: tuple[Any, Any], sd: float, binary: bool, scope: Scope) -> Scope:
    """Two groups' means of a variable with this SD."""
    errors = sd / np.sqrt(np.maximum(scope.arms, 1))
    scope = replace(scope, binary=binary).around((means[0] or 0) - (means[1] or 0), math.hypot(*errors))
    return scope.with_mean(means[0] or 0, scope.step_for(errors[0]))


@narrow.register
def _(row: parts.BalanceRow, scope: Scope) -> Narrowed:
    before, after = (row.mean_treated_before, row.mean_control_before), (row.mean_treated_after, row.mean_control_after)
    few = None in before or (row.exceptions or math.inf) < scope.cell
    if few or (row.binary and min(_rarer(before, scope.arms)) < scope.cell):
        return only(row, "covariate", "level", "binary", "baseline_equivalence", suppressed=True), scope
    sd = math.hypot(row.sd_treated_before or 0, row.sd_control_before or 0) / math.sqrt(2)
    if row.binary:  # these would be further roundings of the shares
        row = row.model_copy(update={name: None for name, _ in row if name.startswith(("sd_", "ks_"))})
    earlier = _compared(before, sd, row.binary, scope)
    later = _compared(after, sd, row.binary, replace(scope.by_field["after"], mean_step=earlier.mean_step))
    by_field = {name: later for name, _ in row if name.endswith("_after")}
    return row, replace(earlier, by_field=by_field)


@narrow.register
def _(row: parts.KeptAndDropped, scope: Scope) -> Narrowed:
    means = (row.mean_kept or 0, row.mean_dropped or 0)
    if scope.rows < scope.cell or not row.smd or (row.binary and min(_rarer(means, scope.arms)) < scope.cell):
        return None, scope
    return row, _compared(means, abs((means[0] - means[1]) / row.smd), row.binary, scope)


@narrow.register
def _(subgroup: parts.Subgroup, scope: Scope) -> Narrowed:
    nameless = parts.SubgroupLevel(level=OTHER, suppressed=True)
    levels = [level for level in subgroup.levels if sum(_arms(level.sample)) >= scope.cell]
    levels += [nameless] * (len(levels) < len(subgroup.levels))
    tests = []
    for test in subgroup.tests:
        found = [
            e for level in subgroup.levels if level.level in test.levels for e in level.estimates if e.name == test.name
        ]
        if any(min(_arms(e.used)) < scope.cell for e in found):
            test = only(test, "name")
        elif any(_coarse(scope, e, _arms(e.used), e.outcome_exceptions).coarse_step for e in found):
            test = test.model_copy(update={"difference": None})
        tests.append(test)
    return only(subgroup, "column", levels=levels, tests=tests), scope


@narrow.register
def _(level: parts.SubgroupLevel, scope: Scope) -> Narrowed:
    arms = _arms(level.sample)
    if min(arms) < scope.cell:
        return only(level, "level", sample=parts.ArmCounts(treated=None, control=None), suppressed=True), scope
    # Events that are rare among all rows are rarer here.
    return level, replace(scope, arms=arms, outside=(0, 0), coarse_step=scope.coarse_step * scope.rows / min(arms))


@narrow.register
def _(test: parts.SubgroupTest, scope: Scope) -> Narrowed:
    if not (gap := test.difference) or not gap.interval:
        return test, scope
    return test, scope.around(gap.estimate or 0, ((gap.interval.upper or 0) - (gap.interval.lower or 0)) / 2)


@narrow.register
def _(weights: parts.WeightSummary, scope: Scope) -> Narrowed:
    """Even weights are a ratio of two counts."""
    means = {"treated": weights.treated.mean, "control": weights.control.mean}
    return weights, replace(
        scope, by_field={arm: replace(scope, step=SPREAD_STEP * (mean or 0)) for arm, mean in means.items()}
    )


@narrow.register
def _(found: parts.Distribution, scope: Scope) -> Narrowed:
    """A quartile is one student's value, so it takes a wide step and enough rows beyond it."""
    if scope.rows < 4 * scope.cell:
        found = found.model_copy(update=dict.fromkeys(["lower_quartile", "median", "upper_quartile"]))
    step = max(scope.step, (found.sd or 0) * max(0.25, scope.cell / scope.rows / 2))
    return found, replace(scope, mean_step=round_step(step))


@narrow.register
def _(found: parts.Histogram, scope: Scope) -> Narrowed:
    """The bins ran from the smallest value to the largest. They are drawn again, with the tails in the outer two."""
    totals = np.cumsum([[0, *found.treated], [0, *found.control]], axis=1)
    scores, below = (found.edges[0], found.edges[-1]) == (0, 1), totals.sum(axis=0)
    inner = np.array(found.edges)[scores | (np.minimum(below, below[-1] - below) >= scope.cell)]
    if len(inner) < 2:
        return None, scope
    bins = np.clip(min(filter(None, totals[:, -1])) / scope.cell, 2, len(inner) - 1 + (not scores))
    width = round_step(max(np.ptp(inner) / bins, 0 if scores else scope.step))
    edges = width * np.arange(math.floor(inner[0] / width), math.ceil(inner[-1] / width) + 1)
    # Rounding the running total keeps the rows of thin bins, which would each round to none.
    running = [[0, *np.interp(edges[1:-1], found.edges, total), total[-1]] for total in totals]
    treated, control = (scope.cell * np.diff(np.floor(np.divide(running, scope.cell) + 0.5))).tolist()
    return parts.Histogram(edges=[*map(tidy, edges)], treated=treated, control=control), scope


def _is_lumped(found: parts.ArmDistribution, cell: int) -> bool:
    """Whether all but a few of an arm lie in one bin, so that its mean and SD describe those few."""
    arms = (found.histogram.treated, found.histogram.control) if found.histogram else ()
    return any(sum(arm) - max(arm) < cell for arm in arms)


@narrow.register
def _(found: parts.ArmDistribution, scope: Scope) -> Narrowed:
    if _is_lumped(found, scope.cell):
        return only(found, "name"), scope
    levels = [level for level in found.levels if sum(_arms(level)) >= scope.cell]
    arms = (sum(found.histogram.treated), sum(found.histogram.control)) if found.histogram else scope.arms
    return found.model_copy(update={"levels": levels}), Scope(scope.cell, arms)


@narrow.register
def _(found: parts.Explanation, scope: Scope) -> Narrowed:
    terms = {(term.covariate, term.level) for term in found.coefficients}
    small = {
        (each.name, level.level) for each in found.covariates for level in each.levels if sum(_arms(level)) < scope.cell
    }
    # A level with no term is the baseline, and every other level's coefficient is a contrast with it.
    hidden = {name for name, _ in small - terms} | {
        each.name for each in found.covariates if _is_lumped(each, scope.cell)
    }

    def shown(listed: list[Any]) -> list[Any]:
        return [term for term in listed if term.covariate not in hidden and (term.covariate, term.level) not in small]

    components = [each.model_copy(update={"loadings": shown(each.loadings)}) for each in found.components]
    return found.model_copy(update={"coefficients": shown(found.coefficients), "components": components}), scope


@narrow.register
def _(term: parts.Coefficient, scope: Scope) -> Narrowed:
    return term, scope.around(term.estimate or 0, term.std_error or 0)


@narrow.register
def _(part: parts.GapShare, scope: Scope) -> Narrowed:
    return part, scope.around(part.contribution or 0, scope.step)
