"""A column profile and a spec, without cell values."""

from typing import Any

from propensa.privacy.rounding import count
from propensa.spec import Spec
from propensa.spec.columns import Filter
from propensa.table.profile import ColumnProfile, TableProfile

MASKED = "(masked)"
AMBIGUOUS = "The column has two readings. An analyst's key shows which, and how to choose."


def mask_profile(profile: TableProfile, min_cell: int) -> TableProfile:
    """Names, types and rounded counts. It is built afresh, so that a new field stays hidden until it is named here."""

    def mask(column: ColumnProfile) -> ColumnProfile:
        distinct = column.distinct or 0
        return ColumnProfile(
            name=column.name,
            type=column.type,
            missing=count(column.missing or 0, min_cell),
            # The many values of an id count its rows; a few count only themselves.
            distinct=distinct if distinct < min_cell <= profile.rows else count(distinct, min_cell),
            ambiguity=column.ambiguity and AMBIGUOUS,
        )

    rows: Any = count(profile.rows, min_cell)
    return TableProfile.model_construct(rows=rows, columns=[mask(column) for column in profile.columns])


def mask_spec(spec: Spec, *, rows_are_many: bool = False) -> Spec:
    """A filter may list students, or close in on one. If `rows_are_many`, a lone `in` value or a bound fits all."""

    def mask(condition: Filter) -> Filter:
        shared = rows_are_many and condition.op != "not_in" and len(condition.operands) == 1
        if shared or condition.op == "not_missing":
            return condition
        if condition.op in ("gte", "lte"):
            return Filter(column=condition.column, op=condition.op, value=MASKED)
        return Filter(column=condition.column, op=condition.op, values=[MASKED])

    return spec.model_copy(update={"where": [mask(condition) for condition in spec.where]})
