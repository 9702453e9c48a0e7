"""What each column of a typed table holds."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from propensa.table.levels import encode_levels
from propensa.table.profile import ColumnProfile, TableProfile, ValueCount


def retype(table: pa.Table) -> pa.Table:
    return table


def profile_table(table: pa.Table) -> TableProfile:
    columns = []
    for name, column in zip(table.column_names, table.columns, strict=True):
        kinds = {"int64": "integer", "double": "number", "bool": "boolean"}
        kind = "date" if pa.types.is_temporal(column.type) else kinds.get(str(column.type), "text")
        profile = ColumnProfile(
            name=name, type=kind, missing=column.null_count, distinct=pc.count_distinct(column).as_py()
        )
        if profile.distinct <= 50:
            codes, labels = encode_levels(column)
            rows = np.bincount(codes[codes >= 0], minlength=len(labels))
            profile.values = [ValueCount(value=labels[i], rows=rows[i]) for i in np.argsort(-rows, kind="stable")]
            profile.distinct = len(labels)
        if kind in ("integer", "number"):
            profile.minimum, profile.maximum = pc.min(column).as_py(), pc.max(column).as_py()
        columns.append(profile)
    return TableProfile(rows=len(table), columns=columns)
