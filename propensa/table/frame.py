"""A pandas data frame as a typed table, typed as an upload of it would be."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import pyarrow as pa

from propensa.errors import InputError
from propensa.run import limit_arrow_threads
from propensa.table.cells import cell_text
from propensa.table.columns import by_column, type_table
from propensa.table.options import ReadOptions
from propensa.table.profile import Reading
from propensa.table.rows import student_rows

LABEL_COLUMNS = 5  # names and IDs stand first, and show which rows are students


def frame_column(series: pd.Series) -> pa.ChunkedArray:
    if series.dtype != object or not pd.api.types.infer_dtype(series).startswith("mixed"):
        try:
            column = pa.chunked_array(pa.array(series, from_pandas=True))
            kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
            # Intervals from `pd.cut` and periods are extension types, which are best known by their text.
            if not (isinstance(kind, pa.BaseExtensionType) or pa.types.is_nested(kind)):
                return column
        except (pa.ArrowException, OverflowError, TypeError, ValueError):
            pass
    cells = series.astype(object).where(series.notna(), None)
    return pa.chunked_array(pa.array(map(_text, cells), pa.string()))


def _text(cell: object) -> bytes | None:
    """A frame may hold any object. One that cannot be written is known by its type."""
    try:
        text = cell_text(cell)
    except (TypeError, ValueError, RecursionError):
        text = f"<{type(cell).__name__}>"
    return None if text is None else text.encode(errors="backslashreplace")


def from_frame(frame: pd.DataFrame, columns: Sequence[str] | None = None, **reading: Any) -> pa.Table:
    """The named columns, or all, read with an upload's options. Names lose their padding; the index is left out."""
    limit_arrow_threads()
    options, how = ReadOptions(**reading), Reading(format="frame")
    names = [str(name).strip() for name in frame.columns]
    wanted = list(dict.fromkeys(names if columns is None else columns))
    for name in wanted:
        if (count := names.count(name)) != 1:
            code = "ambiguous_column" if count else "unknown_column"
            raise InputError(code, f"The data frame has {count} columns named '{name}'.", columns=[name])
    for field in ("column_types", "missing_values"):  # these may name columns that the spec does not use
        entries = by_column(getattr(options, field), names, f"/{field}")
        setattr(options, field, {name: entry for name, entry in entries.items() if name in wanted})
    numbers = [*map(names.index, wanted), *(i for i, name in enumerate(names[:LABEL_COLUMNS]) if name not in wanted)]
    table = pa.table([frame_column(frame.iloc[:, number]) for number in numbers], [names[i] for i in numbers])
    return type_table(student_rows(table, how, options).select(wanted), how, options)[0]
