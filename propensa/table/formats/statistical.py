"""SPSS, Stata and SAS."""

import io
import re
from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from propensa.table.cells import cell_text
from propensa.table.formats.encoding import known_encoding
from propensa.table.frame import frame_column
from propensa.table.limits import check_shape
from propensa.table.options import Limits, ReadOptions
from propensa.table.profile import Reading
from propensa.table.values import value_text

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
    declared = {name.casefold() for name, wanted in (options.column_types or {}).items() if wanted != "text"}
    columns = {}
    for name, series in frame.rename(columns=str).items():
        labels = {} if name.casefold() in declared else about.variable_value_labels.get(name, {})
        columns[name] = _labelled(frame_column(series), labels)
    return pa.table(columns), Reading(format=kind, encoding=about.file_encoding)


def _labelled(column: pa.ChunkedArray, labels: dict[Any, str]) -> pa.ChunkedArray:
    """Labels for codes, if each has one. Among plain numbers, a sentinel's label makes it a stray word."""
    if not labels:
        return column
    codes = pc.unique(column).drop_null()
    values = codes.to_pylist()
    if not all(value in labels or value == "" for value in values):
        labels = {code: label for code, label in labels.items() if SENTINEL.fullmatch(value_text(code))}
    if not any(value in labels for value in values):
        return column
    texts = pa.array([labels.get(value, cell_text(value)) for value in values], pa.string())
    return texts.take(pc.index_in(column, codes))
