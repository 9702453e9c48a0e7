"""The `where` filter."""

import numpy as np
import pyarrow as pa

from propensa.arrays import Bools, Ints
from propensa.errors import InputError
from propensa.sample.cells import Levels, numbers
from propensa.sample.check_columns import bound
from propensa.sample.coding import matching_values
from propensa.spec.columns import Filter
from propensa.table.values import value_key


def chosen_rows(table: pa.Table, conditions: list[Filter]) -> Ints:
    chosen = np.ones(len(table), dtype=bool)
    for i, condition in enumerate(conditions):
        chosen &= _passes(table[condition.column], condition, f"/where/{i}")
        if not chosen.any():
            raise InputError(
                "no_rows",
                f"No row is left after the condition on '{condition.column}'. Loosen 'where'.",
                f"/where/{i}",
                [condition.column],
            )
    return np.flatnonzero(chosen)


def _passes(column: pa.ChunkedArray, condition: Filter, pointer: str) -> Bools:
    if condition.op == "not_missing":
        return np.asarray(column.is_valid().to_numpy())
    if condition.op in ("gte", "lte"):
        is_date = pa.types.is_temporal(column.type)
        limit = bound(condition, "date" if is_date else "number", pointer)
        values = numbers(column)
        if is_date and limit.is_integer():
            values = np.floor(values)  # a bound without a time takes in its whole day
        return values >= limit if condition.op == "gte" else values <= limit
    levels = Levels.of(column)
    if len(levels.labels) <= 10:
        wanted = [label for value in condition.operands for label in matching_values(value, levels.labels)]
    else:  # no yes/no column, and possibly a long list of IDs: one pass
        keys = {value_key(value) for value in condition.operands}
        wanted = [label for label in levels.labels if value_key(label) in keys]
    return levels.among(wanted) == (condition.op == "in")
