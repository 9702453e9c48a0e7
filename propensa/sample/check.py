"""Refuses a spec for whatever it and the table's profile already show. Light enough for the API process."""

from propensa.designs import limits as design_limits
from propensa.errors import InputError
from propensa.outcome_models import limits as model_limits
from propensa.sample import check_columns
from propensa.sample.names import resolve_names
from propensa.spec import Method, Spec
from propensa.table.profile import ColumnProfile, TableProfile

ESTIMANDS = {
    "matching": ("att", "atc"),
    "entropy_balancing": ("att", "ate", "atc"),
    "subclassification": ("att", "ate", "atc"),
    "coarsened_exact": ("att", "ate", "atc"),
}


def check_spec(spec: Spec, profile: TableProfile) -> None:
    """Raise `InputError` at the first fault. With `where`, the cells are judged only once it has applied."""
    names = resolve_names(spec, [column.name for column in profile.columns])
    by_name = {column.name: column for column in profile.columns}
    columns = {ours: by_name[theirs].model_copy(update={"name": ours}) for ours, theirs in names.items()}
    _check_roles(spec, names)
    _check_methods(spec)
    for i, condition in enumerate(spec.where):
        check_columns.check_filter(condition, columns[condition.column], f"/where/{i}")
    if spec.where:
        return
    check_cells(spec, columns, profile.rows)
    for i, outcome in enumerate(spec.outcomes):
        check_columns.check_outcome(outcome, columns[outcome.column], f"/outcomes/{i}")
    for i, method in enumerate(spec.planned_methods()):
        check_size(method, profile.rows, len(spec.covariates), f"/methods/{i}")


def check_cells(spec: Spec, columns: dict[str, ColumnProfile], rows: int) -> None:
    """The checks on values that concern every outcome."""
    check_columns.check_treatment(spec.treatment, columns[spec.treatment.column])
    for i, name in enumerate(spec.covariates):
        check_columns.check_covariate(columns[name], spec.is_categorical(name), rows, f"/covariates/{i}")
    for i, name in enumerate(spec.subgroups):
        check_columns.check_subgroup(columns[name], f"/subgroups/{i}")
    if spec.propensity.model == "column":
        check_columns.check_scores(columns[spec.propensity.column])


def check_size(method: Method, rows: int, covariates: int, pointer: str | None = None) -> None:
    if method.type == "outcome_model":
        refusal = model_limits.check_size(method, rows, covariates)
    else:
        refusal = design_limits.check_size(method, rows, covariates)
    if refusal:
        raise InputError("method_too_slow", refusal, pointer)


def _check_roles(spec: Spec, names: dict[str, str]) -> None:
    def refuse(name: str, why: str, pointer: str) -> InputError:
        return InputError("conflicting_roles", f"'{name}' {why}", pointer, [name])

    roles = {names[spec.treatment.column]: "the treatment"}
    for i, outcome in enumerate(spec.outcomes):
        if roles.setdefault(names[outcome.column], "an outcome") == "the treatment":
            raise refuse(outcome.column, "is the treatment, so it cannot be an outcome.", f"/outcomes/{i}")
        if any((names[o.column], o.event) == (names[outcome.column], outcome.event) for o in spec.outcomes[:i]):
            raise refuse(outcome.column, "is listed twice as an outcome. Remove one.", f"/outcomes/{i}")
    for field, column in (("id_column", spec.id_column), ("cluster", spec.cluster)):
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


def _check_methods(spec: Spec) -> None:
    seen = set()
    for i, method in enumerate(spec.planned_methods()):
        if method.name in seen:
            raise InputError(
                "duplicate_method_name",
                f"Two methods are named '{method.name}'. Give each its own 'name'.",
                f"/methods/{i}/name",
            )
        seen.add(method.name)
        allowed = ESTIMANDS.get(method.type)
        if allowed and method.estimand not in allowed:
            raise InputError(
                "unsupported_estimand",
                f"'{method.type}' serves {' and '.join(allowed)}, not {method.estimand}. "
                "Use 'weighting' or 'doubly_robust', or give this method its own 'estimand'.",
                f"/methods/{i}/estimand",
            )
