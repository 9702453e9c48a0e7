"""Gives each column one of five types, the same whichever format it came in."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from propensa.errors import InputError, listed
from propensa.table.cells import as_text
from propensa.table.dates import plain_dates, within_calendar
from propensa.table.marks import Marks
from propensa.table.missing import without_codes
from propensa.table.numbers import file_mark, is_exact, narrowed
from propensa.table.options import Decimal, ReadOptions
from propensa.table.profile import Reading
from propensa.table.spellings import Spellings
from propensa.table.text_column import Hints, Typed, sample, type_text
from propensa.table.values import value_key

PLAIN_NUMBER = r"^-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?$"
T = TypeVar("T")


def type_table(
    table: pa.Table, reading: Reading, options: ReadOptions, each: Callable[..., Iterator[Any]] = map
) -> tuple[pa.Table, Decimal | None]:
    """The typed table and the decimal mark of its text. `each` is `map`, or a thread pool's."""
    names = table.column_names
    declared = by_column(options.column_types, names, "/column_types")
    missing = by_column(options.missing_values, names, "/missing_values")
    columns = list(each(_plain, table.columns))
    samples = [sample(column) if column.type == pa.string() else None for column in columns]
    mark = options.decimal or file_mark(filter(None, samples), reading)

    def typed(field: pa.Field, column: pa.ChunkedArray, some: Spellings | None) -> tuple[pa.Field, pa.ChunkedArray]:
        name = field.name
        if missing.get(name):
            column = _plain(without_codes(column, missing[name], mark))
            some = sample(column) if column.type == pa.string() else None
        hints = Hints(name, declared.get(name), mark, bool(options.decimal), reading.delimiter)
        if factor := pa.types.is_dictionary(field.type) and name not in declared:
            hints = replace(hints, declared=None if _are_numbers(column) else "text", decimal=".")
        column, marks = _type_column(column, some, hints)
        marks.categorical, marks.all_real = factor and hints.declared is None, missing.get(name) == []
        return marks.field(name, column.type), column

    found = list(each(typed, table.schema, columns, samples))
    return pa.table([column for _, column in found], schema=pa.schema(field for field, _ in found)), mark


def by_column(option: Mapping[str, T] | None, names: Sequence[str], pointer: str) -> dict[str, T]:
    """An option's entries under the table's own names. Case and padding may differ."""
    known = {value_key(name): name for name in names} | {name: name for name in names}
    found = {}
    for wanted, entry in (option or {}).items():
        if (name := known.get(wanted) or known.get(value_key(wanted))) is None:
            message = f"The table has no column '{wanted}'. Its columns are {listed(names, 30)}."
            raise InputError("unknown_column", message, pointer, [wanted])
        found[name] = entry
    return found


def _are_numbers(levels: pa.ChunkedArray) -> bool:
    return bool(pc.all(pc.match_substring_regex(as_text(levels.unique()), PLAIN_NUMBER)).as_py())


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
