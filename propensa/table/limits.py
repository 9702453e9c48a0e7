"""Refusals of a file that is past a limit, made as soon as its size shows."""

from propensa.errors import InputError
from propensa.table.options import Limits

CELL_BYTES = 8


def check_bytes(size: int, limits: Limits) -> None:
    if size > limits.unpacked_bytes:
        limit = f"{limits.unpacked_bytes:,} bytes (PROPENSA_MAX_UNPACKED_BYTES)"
        message = f"Unpacked, the file takes over {limit}. Send only the rows and columns that you need."
        raise InputError("unpacked_too_large", message, "/file")


def check_shape(rows: int, columns: int, limits: Limits) -> None:
    if columns > limits.columns:
        limit = f"{limits.columns:,} columns (PROPENSA_MAX_COLUMNS)"
        raise InputError("too_many_columns", f"The file has over {limit}. Send only those that you need.", "/file")
    if rows > limits.rows:
        limit = f"{limits.rows:,} rows (PROPENSA_MAX_ROWS)"
        raise InputError("too_many_rows", f"The file has over {limit}. Split it, by campus or by term.", "/file")
    check_bytes(rows * columns * CELL_BYTES, limits)  # a sparse or repetitive table is small only as a file
