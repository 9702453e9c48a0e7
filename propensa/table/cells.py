"""Python values, as workbooks, JSON and data frames hold them, gathered into Arrow columns."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime
from itertools import islice
from typing import Any, TypeVar

import pyarrow as pa

from propensa.table.values import value_text

T = TypeVar("T")
BATCH_ROWS = 5000
LIKE_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")


def batches(rows: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(rows)
    while batch := list(islice(remaining, BATCH_ROWS)):
        yield batch


def cell_text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    text = value_text(value)
    # A stored 3.125 must not pass for 3125 beside text cells with decimal commas.
    return text + "0" if LIKE_THOUSANDS.fullmatch(text) else text


def to_array(values: Sequence[Any]) -> pa.Array:
    """The values in their own type if they share one, else as text."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {int, float} or kinds in ({str}, {bool}, {date}, {datetime}):
        try:
            return pa.array(values)
        except (pa.ArrowInvalid, OverflowError):  # integers too long for their type
            pass
    return pa.array(map(cell_text, values), pa.string())


def is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def as_text(column: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
    if column.type in (pa.string(), pa.large_string()) or pa.types.is_integer(column.type):
        return pa.chunked_array(column.cast(pa.string()))
    try:
        return pa.chunked_array(pa.array(map(cell_text, column.to_pylist()), pa.string()))
    except OverflowError:  # dates and durations beyond Python's
        return pa.chunked_array(column.cast(pa.string()))


def stack(parts: Sequence[pa.Array]) -> pa.ChunkedArray:
    """One column from the arrays of several batches, whose types may differ."""
    kinds = {part.type for part in parts} - {pa.null()}
    if len(kinds) <= 1 or kinds == {pa.int64(), pa.float64()}:
        kind = pa.float64() if len(kinds) > 1 else next(iter(kinds), pa.string())
        try:
            return pa.chunked_array([part.cast(kind) for part in parts], kind)
        except pa.ArrowInvalid:  # integers too long for a float
            pass
    return pa.chunked_array([chunk for part in parts for chunk in as_text(part).chunks], pa.string())


def from_rows(rows: Iterable[Sequence[Any]], width: int) -> list[pa.ChunkedArray]:
    parts = [[to_array(cells) for cells in zip(*batch, strict=True)] for batch in batches(rows)]
    return [stack([part[number] for part in parts]) for number in range(width)]
