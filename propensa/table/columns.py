"""Gives each column one of five types, the same whichever format it came in."""

from collections.abc import Callable, Iterator, Mapping
from datetime import timedelta
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from propensa.table.cells import as_text
from propensa.table.dates import plain_dates, within_calendar
from propensa.table.marks import Marks
from propensa.table.numbers import file_mark, is_exact, narrowed
from propensa.table.options import ColumnType, Decimal
from propensa.table.profile import Reading
from propensa.table.spellings import Spellings
from propensa.table.text_column import Hints, Typed, sample, type_text


def type_table(
    table: pa.Table,
    reading: Reading,
    declared: Mapping[str, ColumnType],
    decimal: Decimal | None = None,
    each: Callable[..., Iterator[Any]] = map,
) -> tuple[pa.Table, Decimal | None]:
    """The typed table and the decimal mark of its text. `each` is `map`, or a thread pool's."""
    names = table.column_names
    # A factor's or a categorical's levels are categories, even where they look like numbers.
    factors: dict[str, ColumnType] = {
        field.name: "text" for field in table.schema if pa.types.is_dictionary(field.type)
    }
    wanted = [(factors | dict(declared)).get(name) for name in names]
    columns = list(each(_plain, table.columns))
    samples = [sample(column) if column.type == pa.string() else None for column in columns]
    mark = decimal or file_mark(filter(None, samples), reading)
    hints = [
        Hints(name, kind, mark, bool(decimal), reading.delimiter) for name, kind in zip(names, wanted, strict=True)
    ]
    typed = list(each(_type_column, columns, samples, hints))
    schema = pa.schema(marks.field(name, column.type) for name, (column, marks) in zip(names, typed, strict=True))
    return pa.table([column for column, _ in typed], schema=schema), mark


def _type_column(column: pa.ChunkedArray, some: Spellings | None, hints: Hints) -> Typed:
    if some is not None:
        return type_text(column, some, hints)
    if hints.declared is None:
        return column, Marks()
    text = as_text(column)
    return type_text(text, sample(text), Hints(hints.name, hints.declared, ".", decimal_given=True))


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A column in its final type, or as text if it still has to be read."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return _plain(column.cast(kind.value_type))
    if pa.types.is_boolean(kind):
        return column
    if pa.types.is_integer(kind):
        return column.cast(pa.int64()) if is_exact(column) else column.cast(pa.string())
    if pa.types.is_floating(kind):
        # By way of text, a 32-bit 2.95 becomes 2.95 and not 2.950000047.
        column = column if kind == pa.float64() else column.cast(pa.string()).cast(pa.float64())
        if not pc.all(pc.is_finite(column), min_count=0).as_py():
            column = pc.if_else(pc.is_nan(column), None, column)
            if pc.any(pc.is_inf(column)).as_py():
                return as_text(column)
        return narrowed(column)
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return plain_dates(column) if within_calendar(column) else column.cast(pa.string())
    if pa.types.is_decimal(kind):
        text = column.cast(pa.string())
        return text if kind.scale == 0 else _plain(text.cast(pa.float64()))
    if pa.types.is_duration(kind):  # in days, as dates are
        return _plain(pc.divide(column, pa.scalar(timedelta(days=1), kind)))
    try:
        return column.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # lists, and bytes that are no text
        return as_text(column)
