"""CSV in which a user's text stays text when a spreadsheet opens it."""

from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as csv

# A spreadsheet runs a cell that starts with one of these, even in quotes. A plain negative number is harmless.
FORMULA = r"^[\s\p{Z}]*[=+\-@＝＋－＠]|^[\t\r\n]"
NEGATIVE_NUMBER = r"^-[0-9]+(\.[0-9]+)?$"


def _defused(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    risky = pc.and_not(pc.match_substring_regex(column, FORMULA), pc.match_substring_regex(column, NEGATIVE_NUMBER))
    return pc.if_else(risky, pc.utf8_replace_slice(column, 0, 0, "'"), column)


def write_csv(table: pa.Table, sink: IO[bytes]) -> None:
    """Write UTF-8 with one header line. Text is quoted, and gets an apostrophe where it could be a formula."""
    names = pa.chunked_array([[" ".join(name.splitlines()) for name in table.column_names]], pa.string())
    csv.write_csv(pa.table([_defused(column) for column in table.columns], _defused(names).to_pylist()), sink)
