"""SPSS, Stata and SAS."""

import io
import re
from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from propensa.table.cells import cell_text
from propensa.table.columns import by_column
from propensa.table.formats.encoding import known_encoding
from propensa.table.frame import frame_column
from propensa.table.limits import check_shape
from propensa.table.options import Limits, ReadOptions
from propensa.table.profile import Reading
from propensa.table.values import value_key, value_text

# Surveys label such codes 'refused' or 'unknown', and often do not declare them missing.
SENTINEL = re.compile(r"-[0-9]+|9+[6-9]")


def read_statistical(
    kind: str, read: Callable[..., Any], data: pa.Buffer, options: ReadOptions, limits: Limits
) -> tuple[pa.Table, Reading]:
    encoding = options.encoding and known_encoding(options.encoding)
    content = data.to_pybytes()
    _, about = read(io.BytesIO(content), metadataonly=True, encoding=encoding)
    check_shape(about.number_rows or 0, about.number_columns, limits)
    # Not every header states the rows.
    frame, about = read(io.BytesIO(content), encoding=encoding, row_limit=0 if about.number_rows else limits.rows + 1)
    names = [str(name) for name in frame.columns]
    declared = by_column(options.column_types, names, "/column_types")
    missing = by_column(options.missing_values, names, "/missing_values")
    columns = {}
    for name, series in frame.rename(columns=str).items():
        column = frame_column(series)
        if about.readstat_variable_types.get(name) == "float" and column.type == pa.float64():
            column = column.cast(pa.float32())  # as stored, so that 3.3 is not 3.29999995
        labels = about.variable_value_labels.get(name, {}) if declared.get(name, "text") == "text" else {}
        columns[name] = _labelled(column, labels, set(map(value_key, missing.get(name, []))))
    return pa.table(columns), Reading(format=kind, encoding=about.file_encoding)


def _labelled(column: pa.ChunkedArray, labels: dict[Any, str], missing: set[str]) -> pa.ChunkedArray:
    """Labels for codes, if each has one. Among plain numbers, a sentinel's label makes it a stray word."""
    if not labels:
        return column
    codes = pc.unique(column).drop_null()
    values = codes.to_pylist()
    # Labels that repeat their codes make a scale, whose ends may be words: 0 'None', 1 '1', 2 '2'.
    scale = {
        code for code, label in labels.items() if not isinstance(code, str) and value_key(label) == value_key(code)
    }
    complete = all(value in labels or value == "" or value_key(value) in missing for value in values)
    labels = {
        code: label
        for code, label in labels.items()
        if value_key(code) not in missing
        and (SENTINEL.fullmatch(value_text(code)) or (complete and not (scale and scale & {code - 1, code + 1})))
    }
    if not any(value in labels for value in values):
        return column
    texts = pa.array([labels.get(value, cell_text(value)) for value in values], pa.string())
    column = texts.take(pc.index_in(column, codes))
    # 'None' is an answer, which among numbers would be read as a gap.
    return column.dictionary_encode() if complete and "none" in map(value_key, labels.values()) else column
