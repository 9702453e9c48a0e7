"""What became of each row of the table: the sample's counts, and the row-level output."""

import numpy as np
import pyarrow as pa

from propensa.arrays import Bools, Floats, Ints
from propensa.diagnostics.overlap import arm_counts
from propensa.result import Exclusion, SampleCounts
from propensa.sample.roles import OutcomeColumn, Roles
from propensa.studies.two_arms.outcomes import OutcomeOutput

REASONS = (
    "filtered",
    "missing_treatment",
    "other_treatment",
    "missing_score",
    "repeated_row",
    "missing_outcome",
    "missing_covariate",
    "outside_common_support",
)
INCLUDED = -1


def reasons_by_row(roles: Roles, column: OutcomeColumn, found: OutcomeOutput) -> Ints:
    """For each row of the table, its position in `REASONS`, or `INCLUDED`."""
    reasons = np.full(len(roles.rows), INCLUDED)
    if found.study:
        reasons[found.study.whole.index] = REASONS.index("outside_common_support")
        reasons[found.study.kept.index] = INCLUDED
    lacking = roles.lacks(found.selection.required if found.selection else ())
    exclusions = {**roles.exclusions, "missing_outcome": np.isnan(column.y), "missing_covariate": lacking}
    for reason, rows in reversed(exclusions.items()):
        reasons[rows] = REASONS.index(reason)
    in_table = np.full(roles.table_rows, REASONS.index("filtered"))
    in_table[roles.rows] = reasons
    return in_table


def count_sample(roles: Roles, reasons: Ints, found: OutcomeOutput) -> SampleCounts:
    counts = np.bincount(reasons[reasons != INCLUDED], minlength=len(REASONS))
    cluster = found.study.kept.sample.cluster if found.study else None
    students = found.study.kept.sample.students if found.study else None
    selection = found.selection
    stood_for = selection and not np.array_equal(selection.everyone, selection.used)
    return SampleCounts(
        **dict(arm_counts(roles.treated, reasons[roles.rows] == INCLUDED)),
        excluded=[Exclusion(reason=reason, rows=int(n)) for reason, n in zip(REASONS, counts, strict=True) if n],
        represented=arm_counts(roles.treated, selection.everyone) if selection and stood_for else None,
        most_rows=None if students is None else np.sort(np.bincount(students))[:-101:-1].tolist(),
        clusters=None if cluster is None else int(cluster.max()) + 1,
    )


def row_table(roles: Roles, reasons: Ints, found: OutcomeOutput) -> pa.Table:
    """Every row of the table, in its order."""
    total = roles.table_rows

    def placed(values: Floats | Ints | Bools, rows: Ints, known: Bools | bool = True) -> pa.Array:
        column, present = np.zeros(total, values.dtype), np.zeros(total, bool)
        column[rows], present[rows] = values, known
        return pa.array(column, mask=~present)

    has_arm = ~roles.exclusions["other_treatment"]
    columns = {
        "row": pa.array(np.arange(1, total + 1)),
        **({} if roles.ids is None else {"id": roles.ids.cast(pa.string())}),
        "outcome": pa.repeat(found.result.column, total),
        "event": pa.repeat(pa.scalar(found.result.event, pa.string()), total),
        "treated": placed(roles.treated, roles.rows, has_arm),
        "propensity": pa.nulls(total, pa.float64()),
        "excluded": pa.array(REASONS).take(pa.array(reasons, mask=reasons == INCLUDED)),
    }
    if found.study:
        columns["propensity"] = placed(found.study.whole.score, found.study.whole.sample.rows)
        rows = found.study.kept.sample.rows
        for method in found.methods:
            name = method.estimate.name
            if method.weights is not None:
                columns[f"weight_{name}"] = placed(method.weights, rows)
            if method.sets is not None:
                columns[f"set_{name}"] = placed(method.sets + 1, rows, method.sets >= 0)
            if method.effects is not None:
                columns[f"effect_{name}"] = placed(method.effects, rows, ~np.isnan(method.effects))
    return pa.table(columns)
