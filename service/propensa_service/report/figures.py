"""Which of a result's figures go into each chart, and the chart's text alternative."""

from collections.abc import Sequence

from markupsafe import Markup

from propensa.result import Effect, Estimate, Explanation, Histogram, OutcomeResult, Subgroup
from propensa_service.report import charts
from propensa_service.report.charts import Point
from propensa_service.report.numbers import Scale, figure, fixed, outcome_name, term_name
from propensa_service.report.tables import BalanceLine
from propensa_service.report.words import method_name

MOST_ROWS = 120  # in a chart; the table beside it holds all


def _point(label: str, effect: Effect, scale: Scale) -> Point:
    style = ("plain" if effect.reliable else "unreliable") if isinstance(effect, Estimate) else "raw"
    limits = (effect.interval.lower, effect.interval.upper) if effect.interval else (None, None)
    value, lower, upper = (None if x is None else x * scale.factor for x in (effect.estimate, *limits))
    return Point(label, value, lower, upper, style)


def _forest(effects: Sequence[tuple[str, Effect]], scale: Scale, what: str) -> Markup:
    effects = [(label, effect) for label, effect in effects if effect.estimate is not None][:MOST_ROWS]
    if not effects:
        return Markup()
    told = "; ".join(f"{label} {scale.of(e.estimate)} ({scale.interval(e.interval)})" for label, e in effects)
    points = [_point(label, effect, scale) for label, effect in effects]
    return charts.forest(points, f"Effect, in {scale.unit}" if scale.unit else "Effect", f"{what}: {told}.")


def effects(outcome: OutcomeResult, scale: Scale) -> Markup:
    rows: list[tuple[str, Effect]] = [(method_name(found), found) for found in outcome.estimates]
    rows += [("Raw gap", outcome.unadjusted)] if outcome.unadjusted else []
    return _forest(rows, scale, f"Effects on {outcome_name(outcome)} with 95% intervals")


def subgroup_effects(subgroup: Subgroup, scale: Scale) -> Markup:
    rows = [(level.level, level.estimates[0]) for level in subgroup.levels if level.estimates]
    return _forest(rows, scale, f"Effects by {subgroup.column} with 95% intervals")


def balance(lines: Sequence[BalanceLine], estimates: Sequence[Estimate]) -> Markup:
    known = [line for line in lines if line.before is not None]
    # Those that matter most after adjustment are kept, then ordered by how they began.
    shown = sorted(known, key=lambda line: -max(abs(smd or 0) for smd in (line.before, *line.after)))[:MOST_ROWS]
    shown.sort(key=lambda line: -abs(line.before or 0))
    if not shown:
        return Markup()
    after = {
        method_name(found): [line.after[i] for line in shown] for i, found in enumerate(estimates[: len(charts.SERIES)])
    }
    worst = max((abs(line.after[0]) for line in shown if line.after[0] is not None), default=None)
    description = (
        f"Love plot. The largest standardised difference shown is {fixed(abs(shown[0].before or 0))} before "
        f"adjustment and {fixed(worst)} after. The table of differences holds every figure."
    )
    return charts.love([line.label for line in shown], [line.before for line in shown], after, description)


def histogram(found: Histogram | None, axis: str, what: str) -> Markup:
    """Nothing, where pooling has left no shape."""
    if not found or len(found.treated) < 2:
        return Markup()
    told = []
    for name, counts in (("treated", found.treated), ("control", found.control)):
        if sum(counts):
            middle = next(i for i in range(len(counts)) if sum(counts[: i + 1]) >= sum(counts) / 2)
            told.append(f"the middle {name} student lies from {figure(found.edges[middle])} to "
                        f"{figure(found.edges[middle + 1])}")  # fmt: skip
    return charts.mirrored(found, axis, f"Histogram of {what}: {', and '.join(told)}.")


def coefficients(explanation: Explanation) -> Markup:
    terms = [term for term in explanation.coefficients if term.standardized and term.standardized_std_error]
    points = []
    for term in sorted(terms, key=lambda term: -abs(term.standardized or 0))[:20]:
        value, margin = term.standardized or 0, 1.96 * (term.standardized_std_error or 0)
        points.append(Point(term_name(term.covariate, term.level), value, value - margin, value + margin))
    if not points:
        return Markup()
    description = f"Standardised coefficients. The largest is {points[0].label}, at {fixed(points[0].value)}."
    return charts.forest(points, "Outcome SDs for one SD", description)
