"""What a job will cost, from its spec and the table's profile. Light enough for the API process."""

import math
from dataclasses import dataclass

from propensa.errors import InputError
from propensa.sample.check_columns import bound
from propensa.sample.names import resolve_names
from propensa.spec import Spec
from propensa.spec.columns import Filter
from propensa.spec.workload import IMPUTATIONS, score_seconds
from propensa.table.profile import ColumnProfile, TableProfile
from propensa.table.values import value_key

ESTIMATE_BYTES, BALANCE_ROW_BYTES = 2500, 720  # of JSON, on the example
MOST_LEVELS = 100  # a category's further levels are pooled
LEEWAY = 2  # machines differ, so only a job this far past the time limit is sure not to finish


@dataclass(frozen=True)
class Cost:
    seconds: float  # on two cores
    result_bytes: float
    runs: int  # of one method on one outcome, in all rows or in one level


def _share_kept(condition: Filter, column: ColumnProfile, rows: int) -> float:
    """Exact where the profile shows it. Else the values are taken to be spread evenly."""
    known = 1 - (column.missing or 0) / rows
    if condition.op in ("gte", "lte") and column.minimum is not None and column.maximum is not None:
        limit = bound(condition, column.type, "")
        below = min(max((limit - column.minimum) / (column.maximum - column.minimum or 1), 0), 1)
        return known * max(1 - below if condition.op == "gte" else below, 0.1)  # a long tail holds more than it seems
    if condition.op not in ("in", "not_in"):
        return known
    keys = set(map(value_key, condition.operands))
    listed = known * min(len(keys) / (column.distinct or 1), 1)
    if column.values:
        listed = sum(each.rows for each in column.values if value_key(each.value) in keys) / rows
    return listed if condition.op == "in" else 1 - listed


def estimate_cost(spec: Spec, profile: TableProfile) -> Cost:
    by_name = {column.name: column for column in profile.columns}
    columns = {ours: by_name[theirs] for ours, theirs in resolve_names(spec, list(by_name)).items()}
    kept: dict[str, float] = {}  # by column, since two conditions on one are far from independent
    for condition in spec.where:
        column = columns[condition.column]
        kept[column.name] = min(kept.get(column.name, 1), _share_kept(condition, column, profile.rows))
    rows = profile.rows * math.prod(kept.values())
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
        scoring = score_seconds(spec.propensity.model, rows, terms)
        return scorings * scoring + sum(method.seconds(rows, terms, kind) for method in methods for kind in binary)

    splits = [1, *(max(columns[name].distinct or 1, 1) for name in spec.split_columns())]
    runs = sum(splits) * len(outcomes) * len(methods)
    total = sum(levels * seconds(math.ceil(rows / levels)) for levels in splits)
    total *= IMPUTATIONS if spec.missing_covariates == "impute" else 1
    return Cost(total, runs * (ESTIMATE_BYTES + terms * BALANCE_ROW_BYTES), runs)


def refuse_too_large(
    spec: Spec, profile: TableProfile, *, seconds: float, result_bytes: int, threads: int | None
) -> Cost:
    """The job's cost, or `InputError` if it cannot finish within these limits."""
    cost = estimate_cost(spec, profile)
    needed = cost.seconds * 2 / min(threads or 2, 8)  # more threads than that gain little
    if needed > LEEWAY * seconds:
        excess, fault = needed / seconds, f"would run for about {_duration(needed)}; the limit is {_duration(seconds)}"
        setting = "PROPENSA_MAX_JOB_SECONDS"
    elif cost.result_bytes > result_bytes:
        excess, setting = cost.result_bytes / result_bytes, "PROPENSA_MAX_RESULT_BYTES"
        fault = f"would give about {cost.result_bytes / 2**20:,.1f} MiB; the limit is {result_bytes / 2**20:,.1f}"
    else:
        return cost
    factors = {"outcomes": len(spec.outcomes), "methods": len(spec.planned_methods())}
    factors["subgroups"] = cost.runs // math.prod(factors.values())
    most = max(factors, key=factors.__getitem__)
    advice = (
        f"It is {factors['outcomes']} outcomes x {factors['methods']} methods x {factors['subgroups']} set(s) of rows "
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
