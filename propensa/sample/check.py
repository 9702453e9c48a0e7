"""Refuses a spec for whatever it and the table's profile already show. Light enough for the API process."""

from propensa.errors import InputError
from propensa.sample import check_columns
from propensa.sample.coding import settle_blanks
from propensa.sample.names import resolve_names
from propensa.sample.periods import in_time_order
from propensa.spec import Spec
from propensa.table.profile import ColumnProfile, TableProfile


def check_spec_columns(spec: Spec, profile: TableProfile) -> Spec:
    """The spec with each `blank` set, or `InputError`. With `where`, cells are judged only once it has applied."""
    names = resolve_names(spec, [column.name for column in profile.columns])
    by_name = {column.name: column for column in profile.columns}
    columns = {ours: by_name[theirs].model_copy(update={"name": ours}) for ours, theirs in names.items()}
    _check_roles(spec, names)
    for i, condition in enumerate(spec.where):
        check_columns.check_filter(condition, columns[condition.column], f"/where/{i}")
    spec = settle_blanks(spec, columns)
    if spec.where:
        return spec
    check_cells(spec, columns, profile.rows)
    for i, outcome in enumerate(spec.outcomes):
        check_columns.check_outcome(outcome, columns[outcome.column], f"/outcomes/{i}")
    return spec


def check_cells(spec: Spec, columns: dict[str, ColumnProfile], rows: int) -> None:
    """The checks on values that concern every outcome."""
    for i, condition in enumerate(spec.where):
        check_columns.check_filter(condition, columns[condition.column], f"/where/{i}", filtered=True)
    check_columns.check_treatment(spec.treatment, columns[spec.treatment.column])
    for i, name in enumerate(spec.covariates):
        check_columns.check_covariate(columns[name], spec.is_categorical(name), rows, f"/covariates/{i}")
    for i, name in enumerate(spec.subgroups):
        check_columns.check_subgroup(columns[name], f"/subgroups/{i}")
    if spec.period:
        check_columns.check_subgroup(column := columns[spec.period.column], "/period/column")
        in_time_order(spec.period, [entry.value for entry in column.values or []])
    if spec.propensity.model == "column":
        check_columns.check_scores(columns[spec.propensity.column])


def _check_roles(spec: Spec, names: dict[str, str]) -> None:
    def refuse(name: str, why: str, pointer: str) -> InputError:
        return InputError("conflicting_roles", f"'{name}' {why}", pointer, [name])

    roles = {names[spec.treatment.column]: "the treatment"}
    for i, outcome in enumerate(spec.outcomes):
        if roles.setdefault(names[outcome.column], "an outcome") == "the treatment":
            raise refuse(outcome.column, "is the treatment, so it cannot be an outcome.", f"/outcomes/{i}")
        if any((names[o.column], o.event) == (names[outcome.column], outcome.event) for o in spec.outcomes[:i]):
            raise refuse(outcome.column, "is listed twice as an outcome. Remove one.", f"/outcomes/{i}")
    for field, column in (
        ("id_column", spec.id_column),
        ("cluster", spec.cluster),
        ("period", spec.period and spec.period.column),
    ):
        if column and (role := roles.get(names[column])):
            raise refuse(column, f"is {role}, so it cannot be the '{field}'.", f"/{field}")
    if spec.id_column:
        roles.setdefault(names[spec.id_column], "the student ID")
    lists = {"/covariates": spec.covariates, "/subgroups": spec.subgroups}
    lists |= {f"/methods/{i}/exact": m.exact for i, m in enumerate(spec.methods or []) if m.type == "matching"}
    for pointer, columns in lists.items():
        for i, name in enumerate(columns):
            if role := roles.get(names[name]):
                why = f"is {role}. Remove it here: only what describes students before the treatment belongs."
                raise refuse(name, why, f"{pointer}/{i}")
    if spec.benchmark and names[spec.benchmark] not in map(names.get, spec.covariates):
        raise refuse(spec.benchmark, "is no covariate, so it cannot be the benchmark.", "/benchmark")
