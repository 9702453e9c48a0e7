"""A typed column as numbers or as level codes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from propensa.arrays import Bools, Floats, Ints
from propensa.table.levels import encode_levels

MOST_CODES, SMALLEST_CODE = 30, 1000  # ten years of terms; four digits
GROUP_NAME = re.compile(
    r"(course|class|high)?[\W_]*(sec|section|crn|course|classroom|school|campus|advis[eo]r|instructor|teacher|major)"
    r"[\W_]*(id|code|number|no|nr)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Levels:
    codes: Ints  # -1 for a gap
    labels: list[str]

    @classmethod
    def of(cls, column: pa.ChunkedArray, fold_case: bool = True) -> "Levels":
        return cls(*encode_levels(column, fold_case=fold_case))

    def among(self, wanted: Sequence[str]) -> Bools:
        chosen = set(wanted)
        return np.array([*(label in chosen for label in self.labels), False])[self.codes]


def is_quantity(column: pa.ChunkedArray) -> bool:
    kind = column.type
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_temporal(kind))


def as_covariate(column: pa.ChunkedArray, categorical: bool = False, name: str = "") -> Floats | Levels:
    """A few large whole numbers, such as 202410 and 202420, are codes: the steps between them mean nothing.

    So are the whole numbers in a column that is named for a group.
    """
    if categorical or not is_quantity(column):
        return Levels.of(column)
    values = numbers(column)
    if GROUP_NAME.fullmatch(name) and pa.types.is_integer(column.type) and np.ptp(np.nan_to_num(values)) > 1:
        return Levels.of(column)
    for part in (values[:1000], values):
        distinct = np.unique(part[~np.isnan(part)])
        if len(distinct) > MOST_CODES or (distinct < SMALLEST_CODE).any() or (distinct % 1).any():
            return values
    return Levels.of(column) if len(distinct) > 2 else values


def numbers(column: pa.ChunkedArray) -> Floats:
    """NaN for a gap; a date is its days since 1970."""
    if pa.types.is_temporal(column.type):
        return numbers(column.cast(pa.timestamp("s"), safe=False).cast(pa.int64())) / 86400
    return np.asarray(column.cast(pa.float64(), safe=False).to_numpy())
