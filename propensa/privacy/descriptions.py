"""What a viewer gets of balance tables, distributions and the factor analysis."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from propensa import result as parts
from propensa.privacy.rounding import SPREAD_STEP, Scope, round_step, to_step
from propensa.privacy.withholding import OTHER, Narrowed, by_arm, narrow, only, rarer


def without_rare_names(balance: list[parts.BalanceRow], scope: Scope) -> list[parts.BalanceRow]:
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
    scope = replace(scope, events=min(rarer([mean or 0 for mean in means], scope.arms)) if binary else None)
    scope = scope.around((means[0] or 0) - (means[1] or 0), math.hypot(*errors))
    return scope.with_mean(means[0] or 0, scope.step_for(errors[0]))


@narrow.register
def _(row: parts.BalanceRow, scope: Scope) -> Narrowed:
    before, after = (row.mean_treated_before, row.mean_control_before), (row.mean_treated_after, row.mean_control_after)
    gaps = (row.gaps_treated or 0, row.gaps_control or 0)
    scope = replace(scope, arms=tuple(np.subtract(scope.arms, gaps)))
    few = None in before or scope.rows < scope.cell or (row.exceptions or math.inf) < scope.cell
    if few or (row.binary and min(rarer(before, scope.arms)) < scope.cell):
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
    if scope.rows < scope.cell or not row.smd or (row.binary and min(rarer(means, scope.arms)) < scope.cell):
        return None, scope
    return row, _compared(means, abs((means[0] - means[1]) / row.smd), row.binary, scope)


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
    return found, replace(scope, mean_step=round_step(step), events=None)


@narrow.register
def _(found: parts.Histogram, scope: Scope) -> Narrowed:
    """The bins ran from the smallest value to the largest. Neighbours are joined, and so is each tail."""
    totals, last = np.cumsum([[0, *found.treated], [0, *found.control]], axis=1), len(found.treated)
    scores, below, width = found.edges[::last] == [0, 1], totals.sum(axis=0), found.edges[1] - found.edges[0]
    inner = np.flatnonzero(np.minimum(below, below[-1] - below) >= scope.cell)
    first, end = (0, last) if scores or not len(inner) else inner[[0, -1]]
    joined = max((end - first) * scope.cell / min(filter(None, totals[:, -1])), 0 if scores else scope.step / width, 1)
    cuts = np.arange(first, end + 1, joined := int(round_step(joined)))
    if len(cuts) < 2 + scores or not (scores or len(inner)):
        return None, scope
    # Rounded as one start and one width: the exact edges would give the extremes back.
    wide = width * joined if scores else to_step(width * joined, round_step(width * joined / 20))
    places = np.arange(len(cuts)) if scores else np.arange(-1, len(cuts) + 1)
    edges = wide * (places - len(cuts) // 2) + to_step(
        found.edges[cuts[len(cuts) // 2]], width if scores else round_step(width / 2)
    )
    # Rounding the running total keeps the rows of thin bins, which would each round to none.
    running = np.floor(totals[:, cuts if scores else [0, *cuts, last]] / scope.min_cell + 0.5)
    treated, control = (scope.min_cell * np.diff(running)).tolist()
    return parts.Histogram(
        edges=[to_step(edge, round_step(width / 1000) / 10) for edge in edges], treated=treated, control=control
    ), scope


def _is_mostly_one_bin(found: parts.ArmDistribution, cell: int) -> bool:
    """Whether all but a few of an arm lie in one bin, so that its mean and SD describe those few."""
    arms = (found.histogram.treated, found.histogram.control) if found.histogram else ()
    return any(sum(arm) - max(arm) < cell for arm in arms)


@narrow.register
def _(found: parts.ArmDistribution, scope: Scope) -> Narrowed:
    if _is_mostly_one_bin(found, scope.cell):
        return only(found, "name"), scope
    levels = [level for level in found.levels if sum(by_arm(level)) >= scope.cell]
    arms = (sum(found.histogram.treated), sum(found.histogram.control)) if found.histogram else scope.arms
    return found.model_copy(update={"levels": levels}), Scope(scope.min_cell, scope.cell, arms)


@narrow.register
def _(found: parts.Explanation, scope: Scope) -> Narrowed:
    terms = {(term.covariate, term.level) for term in found.coefficients}
    small = {
        (each.name, level.level)
        for each in found.covariates
        for level in each.levels
        if sum(by_arm(level)) < scope.cell
    }
    # A level with no term is the baseline, and every other level's coefficient is a contrast with it.
    hidden = {name for name, _ in small - terms} | {
        each.name for each in found.covariates if _is_mostly_one_bin(each, scope.cell)
    }

    def shown(listed: list[Any]) -> list[Any]:
        return [term for term in listed if term.covariate not in hidden and (term.covariate, term.level) not in small]

    of_all_rows = Scope(scope.min_cell, scope.cell, (sum(scope.arms),) * 2)
    by_field = dict.fromkeys(["r_squared", "variance_share", "loadings"], of_all_rows)
    components = [each.model_copy(update={"loadings": shown(each.loadings)}) for each in found.components]
    return found.model_copy(update={"coefficients": shown(found.coefficients), "components": components}), replace(
        scope, by_field=by_field
    )


@narrow.register
def _(term: parts.Coefficient, scope: Scope) -> Narrowed:
    return term, scope.around(term.estimate or 0, term.std_error or 0)


@narrow.register
def _(part: parts.GapShare, scope: Scope) -> Narrowed:
    return part, scope.around(part.contribution or 0, scope.step)
