"""A typed column as numbers or as level codes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from propensa.arrays import Bools, Floats, Ints
from propensa.table.levels import encode_levels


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


def numbers(column: pa.ChunkedArray) -> Floats:
    """NaN for a gap; a date is its days since 1970."""
    if pa.types.is_temporal(column.type):
        return numbers(column.cast(pa.timestamp("s"), safe=False).cast(pa.int64())) / 86400
    return np.asarray(column.cast(pa.float64(), safe=False).to_numpy())
