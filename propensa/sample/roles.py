"""Reads each column of the table in the role that the spec gives it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np
import pyarrow as pa

from propensa.arrays import Bools, Floats, Ints
from propensa.errors import InputError, Notice, listed
from propensa.run import Run
from propensa.sample.cells import Levels, as_covariate, numbers
from propensa.sample.check import check_cells, check_spec_columns
from propensa.sample.check_columns import check_outcome
from propensa.sample.coding import UNKNOWN, arm_values, event_values
from propensa.sample.covariates import MANY_LEVELS
from propensa.sample.groups import are_students
from propensa.sample.names import left_out_columns, resolve_names
from propensa.sample.periods import in_time_order
from propensa.sample.repeats import repeated_rows, repeats_warnings
from propensa.sample.where import chosen_rows
from propensa.spec import Spec
from propensa.spec.columns import OutcomeSpec, PeriodSpec, TreatmentSpec
from propensa.table.describe import profile_table, retype
from propensa.table.profile import ColumnProfile
from propensa.table.values import value_key


@dataclass(frozen=True)
class OutcomeColumn:
    column: str
    y: Floats  # NaN for a gap
    event: str | None = None  # None for a continuous outcome
    error: Notice | None = None
    role: str = "outcome"
    filled_bias: float = 0.0  # that gaps in covariates may leave in its estimates


@dataclass(frozen=True)
class Roles:
    """Arrays over the rows that pass `where`, in the file's order."""

    table_rows: int
    rows: Ints  # positions in the table
    ids: pa.ChunkedArray | None  # over the whole table
    treated: Bools
    exclusions: dict[str, Bools]  # by reason; a row counts under the first that applies
    outcomes: list[OutcomeColumn]
    covariates: dict[str, Floats | Levels]
    exact: dict[str, Ints]
    subgroups: dict[str, Levels]
    cluster: Ints | None
    students: Ints | None
    given_score: Floats | None
    warnings: list[Notice]
    period: Levels | None  # in time order
    groups: dict[str, Ints]  # columns within whose groups the arms may be compared
    others: pa.Table  # columns that the spec leaves out, over the whole table
    imputed: dict[str, Bools] = field(default_factory=dict)

    def eligible(self) -> Bools:
        """The rows that an outcome uses if they have it."""
        return ~np.any(list(self.exclusions.values()), axis=0)

    def lacks(self, covariates: Sequence[str]) -> Bools:
        """The rows with a gap in any of them."""
        columns = (
            self.covariates[name] if name in self.covariates else Levels(self.groups[name], []) for name in covariates
        )
        gaps = (column.codes < 0 if isinstance(column, Levels) else np.isnan(column) for column in columns)
        return reduce(np.logical_or, gaps, np.zeros(len(self.rows), bool))


def read_roles(whole: pa.Table, spec: Spec, run: Run) -> Roles:
    table, rows, profiles, settled = _checked_rows(whole, spec, run)
    levels = Levels.of(table[spec.treatment.column])
    blank = levels.codes < 0
    treated_values, control_values = arm_values(settled.treatment, levels.labels, bool(blank.any()))
    treated = levels.among(treated_values)
    neither = ~treated & ~levels.among(control_values) & ~(blank & (settled.treatment.blank == "control"))
    unknown = blank | levels.among([v for v in levels.labels if value_key(v) in UNKNOWN])
    exclusions = {"missing_treatment": neither & unknown, "other_treatment": neither}
    given_score = None
    if spec.propensity.model == "column":
        given_score = numbers(table[spec.propensity.column])
        exclusions["missing_score"] = np.isnan(given_score)

    cluster = Levels.of(table[spec.cluster]).codes if spec.cluster else None
    names = resolve_names(spec, whole.column_names)
    warnings = _filters_on_outcomes(spec, names)
    warnings += _blanks(spec.treatment, settled.treatment, int(blank.sum()), treated_values[0])
    outcomes = []
    for i, (given, outcome) in enumerate(zip(spec.outcomes, settled.outcomes, strict=True)):
        found = _outcome(outcome, table[outcome.column], profiles[outcome.column], f"/outcomes/{i}")
        outcomes.append(replace(found, role=outcome.role))
        if found.event is not None:
            notices = _blanks(given, outcome, table[outcome.column].null_count, found.event)
            warnings += [notice for notice in notices if notice not in warnings]
    if spec.cluster and cluster is not None and (gaps := int((cluster < 0).sum())):
        message = f"{gaps} rows have no '{spec.cluster}'. They count as one more cluster."
        warnings.append(Notice(code="missing_cluster", message=message, columns=[spec.cluster]))
    id_column = spec.id_column
    repeats = id_column and len(rows) - (profiles[id_column].missing or 0) > (profiles[id_column].distinct or 0)
    students = Levels.of(table[id_column], fold_case=False).codes if repeats else None
    subgroups = {name: Levels.of(table[name]) for name in spec.subgroups}
    period = _in_time(spec.period, Levels.of(table[spec.period.column])) if spec.period else None
    covariates = {
        name: as_covariate(table[name], spec.is_categorical(name) or profiles[name].categorical, name)
        for name in spec.covariates
    }
    groups = {}
    if spec.cluster and cluster is not None:
        if not id_column and are_students(spec.cluster, cluster, list(covariates.values())):
            students = cluster
        elif names[spec.cluster] != names.get(id_column or ""):
            groups[spec.cluster] = cluster
    covariates = _with_splits(covariates, subgroups, period, spec, names)
    categories = {name: column for name, column in covariates.items() if isinstance(column, Levels)}
    groups |= {name: column.codes for name, column in categories.items() if len(column.labels) > MANY_LEVELS}
    others = whole.select(left_out_columns(spec, whole.column_names, len(whole)))
    # A covariate that hardly repeats rules copies out at no cost.
    may_repeat = all((profiles[name].distinct or 0) < 0.98 * len(rows) for name in spec.covariates)
    if may_repeat and students is None and not id_column:
        described = [each.codes if isinstance(each, Levels) else each for each in covariates.values()]
        described += [each for each in (cluster, given_score, levels.codes) if each is not None]
        unused = (Levels.of(column, fold_case=False).codes[rows] for column in others.columns)
        exclusions["repeated_row"] = repeated_rows(described, [outcome.y for outcome in outcomes], unused)
        warnings += repeats_warnings(exclusions["repeated_row"])
    return Roles(
        table_rows=len(whole),
        rows=rows,
        ids=whole[names[id_column]] if id_column else None,
        treated=treated,
        exclusions=exclusions,
        outcomes=outcomes,
        covariates=covariates,
        exact={name: Levels.of(table[name]).codes + 1 for name in spec.exact_columns()},
        subgroups=subgroups,
        cluster=cluster,
        students=students,
        given_score=given_score,
        warnings=warnings,
        period=period,
        groups=groups,
        others=others,
    )


def _with_splits(
    covariates: dict[str, Floats | Levels],
    subgroups: dict[str, Levels],
    period: Levels | None,
    spec: Spec,
    names: dict[str, str],
) -> dict[str, Floats | Levels]:
    """A pooled effect adjusts for whatever it is split by."""
    named = {names[name] for name in covariates}
    covariates = covariates | {name: levels for name, levels in subgroups.items() if names[name] not in named}
    if not spec.period or not period:
        return covariates
    others = {name: column for name, column in covariates.items() if names[name] != names[spec.period.column]}
    return others | {spec.period.column: period}


def _in_time(period: PeriodSpec, levels: Levels) -> Levels:
    labels = in_time_order(period, levels.labels)
    return Levels(np.array([*map(labels.index, levels.labels), -1])[levels.codes], labels)


def _blanks(
    given: TreatmentSpec | OutcomeSpec, settled: TreatmentSpec | OutcomeSpec, rows: int, yes: str
) -> list[Notice]:
    """What became of the rows with no value, unless the spec itself excludes them."""
    if not rows or given.blank == "exclude":
        return []
    no = "control" if isinstance(given, TreatmentSpec) else "no_event"
    about, meaning = f"{rows} rows have no '{given.column}'", no.replace("_", " ")
    if settled.blank == "exclude":
        message = f"{about} and were left out. If a blank means {meaning}, set 'blank' to '{no}'."
        return [Notice(code="blanks_excluded", message=message, columns=[given.column])]
    message = f"{about} and count as {meaning}, against {listed([yes])}. To leave them out, set 'blank' to 'exclude'."
    return [Notice(code="blanks_counted", message=message, columns=[given.column])]


def _filters_on_outcomes(spec: Spec, names: dict[str, str]) -> list[Notice]:
    outcomes = {names[outcome.column] for outcome in spec.outcomes}
    columns = [each.column for each in spec.where if each.op != "not_missing" and names[each.column] in outcomes]
    message = f"'where' picks rows by the outcome {listed(columns)}. That can bias the effect on it."
    return [Notice(code="filtered_by_outcome", message=message, columns=columns)] if columns else []


def _checked_rows(whole: pa.Table, spec: Spec, run: Run) -> tuple[pa.Table, Ints, dict[str, ColumnProfile], Spec]:
    """The rows that pass `where`, under the spec's column names, with positions, profiles and the settled spec."""
    names = resolve_names(spec, whole.column_names)
    table = whole.select(list(dict.fromkeys(names.values())))
    profile = profile_table(table, run.map)
    spec = check_spec_columns(spec, profile)
    rows = np.arange(len(table))
    if spec.where:
        rows = chosen_rows(pa.table({ours: table[theirs] for ours, theirs in names.items()}), spec.where)
        table = retype(table.take(rows))
        profile = profile_table(table, run.map)
    by_name = {column.name: column for column in profile.columns}
    for column in profile.columns:
        if column.stray:
            column.stray.row = int(rows[column.stray.row - 1]) + 1
    profiles = {ours: by_name[theirs].model_copy(update={"name": ours}) for ours, theirs in names.items()}
    check_cells(spec, profiles, len(table))
    return pa.table({ours: table[theirs] for ours, theirs in names.items()}), rows, profiles, spec


def _outcome(outcome: OutcomeSpec, column: pa.ChunkedArray, profile: ColumnProfile, pointer: str) -> OutcomeColumn:
    try:
        check_outcome(outcome, profile, pointer)
        if outcome.event is not None or profile.values is not None:
            levels = Levels.of(column)
            if sides := event_values(outcome, levels.labels, pointer):
                no_event = levels.among(sides[1]) | ((levels.codes < 0) & (outcome.blank == "no_event"))
                y = np.select([levels.among(sides[0]), no_event], [1.0, 0.0], np.nan)
                named = outcome.event if isinstance(outcome.event, str) else sides[0][0]
                return OutcomeColumn(outcome.column, y, event=named)
        return OutcomeColumn(outcome.column, numbers(column))
    except InputError as error:
        return OutcomeColumn(outcome.column, np.full(len(column), np.nan), error=error.notice)
