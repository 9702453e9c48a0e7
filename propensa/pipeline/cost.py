"""What a job will cost, from its spec and the table's profile. Light enough for the API process."""

import math
from dataclasses import dataclass

from propensa.errors import InputError
from propensa.sample.names import resolve_names
from propensa.spec import Spec
from propensa.spec.columns import Filter
from propensa.table.profile import ColumnProfile, TableProfile
from propensa.table.values import value_key

ESTIMATE_BYTES, BALANCE_ROW_BYTES = 2500, 720  # of JSON, on the example
SCORE_SECONDS = {"ensemble": 6e-5, "random_forest": 2.5e-5}  # for each row, from docs/performance.md
MOST_LEVELS = 200  # a category's further levels are pooled
LEEWAY = 2  # machines differ, so only a job this far past the time limit is sure not to finish


@dataclass(frozen=True)
class Cost:
    seconds: float  # on two cores
    result_bytes: float
    runs: int  # of one method on one outcome, in all rows or in one level


def _share_kept(condition: Filter, column: ColumnProfile, rows: int) -> float:
    """Exact where the profile shows it. A bound is taken to keep a third, as query planners do."""
    known = 1 - (column.missing or 0) / rows
    if condition.op not in ("in", "not_in"):
        return known if condition.op == "not_missing" else known / 3
    keys = set(map(value_key, condition.operands))
    listed = known * min(len(keys) / (column.distinct or 1), 1)
    if column.values:
        listed = sum(each.rows for each in column.values if value_key(each.value) in keys) / rows
    return listed if condition.op == "in" else 1 - listed


def estimate_cost(spec: Spec, profile: TableProfile) -> Cost:
    by_name = {column.name: column for column in profile.columns}
    columns = {ours: by_name[theirs] for ours, theirs in resolve_names(spec, list(by_name)).items()}
    rows = profile.rows * math.prod(_share_kept(each, columns[each.column], profile.rows) for each in spec.where)
    terms = sum(
        min(columns[name].distinct or 1, MOST_LEVELS)
        if columns[name].type == "text" or spec.is_categorical(name)
        else 1
        for name in spec.covariates
    )
    outcomes = [(columns[each.column], each.event is not None) for each in spec.outcomes]
    binary = [has_event or column.distinct == 2 for column, has_event in outcomes]
    # Outcomes without gaps have the same rows, and share their scores.
    scorings = len({column.name if column.missing else None for column, _ in outcomes})
    methods = spec.planned_methods()

    def seconds(rows: int) -> float:
        scoring = SCORE_SECONDS.get(spec.propensity.model, 0) * (rows + 1500) * (0.7 + terms / 60)
        return scorings * scoring + sum(method.seconds(rows, terms, kind) for method in methods for kind in binary)

    splits = [1, *(max(columns[name].distinct or 1, 1) for name in spec.subgroups)]
    runs = sum(splits) * len(outcomes) * len(methods)
    total = sum(levels * seconds(math.ceil(rows / levels)) for levels in splits)
    return Cost(total, runs * (ESTIMATE_BYTES + terms * BALANCE_ROW_BYTES), runs)


def refuse_too_large(
    spec: Spec, profile: TableProfile, *, seconds: float, result_bytes: int, threads: int | None
) -> None:
    """Raise `InputError` if the job cannot finish within these limits."""
    cost = estimate_cost(spec, profile)
    needed = cost.seconds * 2 / min(threads or 2, 8)  # more threads than that gain little
    if needed > LEEWAY * seconds:
        excess, fault = needed / seconds, f"would run for about {_duration(needed)}; the limit is {_duration(seconds)}"
        setting = "PROPENSA_MAX_JOB_SECONDS"
    elif cost.result_bytes > result_bytes:
        excess, setting = cost.result_bytes / result_bytes, "PROPENSA_MAX_RESULT_BYTES"
        fault = f"would give about {cost.result_bytes / 2**20:,.1f} MiB; the limit is {result_bytes / 2**20:,.1f}"
    else:
        return
    factors = {"outcomes": len(spec.outcomes), "methods": len(spec.planned_methods())}
    factors["subgroups"] = cost.runs // math.prod(factors.values())
    most = max(factors, key=factors.__getitem__)
    advice = (
        f"It is {factors['outcomes']} outcomes x {factors['methods']} methods x {factors['subgroups']} sets of rows "
        f"(all, and each subgroup level). Cut that {math.ceil(excess)}-fold, beginning with '{most}', or split it "
        "into several analyses."
        if cost.runs >= excess
        else "Pick fewer rows with 'where', fewer covariates, or the 'logistic' score with 'weighting'."
    )
    pointer = f"/{most}" if cost.runs >= excess else "/where"
    raise InputError("analysis_too_large", f"The analysis {fault} ({setting}). {advice}", pointer)


def _duration(seconds: float) -> str:
    for size, unit in ((86400, "days"), (3600, "hours"), (60, "minutes")):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.3g} seconds"
