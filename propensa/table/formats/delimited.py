"""CSV and TSV. Every cell is read as text, so that IDs keep their zeros and digits."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
from clevercsv import Detector

from propensa.errors import InputError
from propensa.table.cells import from_rows
from propensa.table.layout import HEAD_ROWS, MOST_FOOTER_ROWS, data_rows, filled, find_header
from propensa.table.limits import check_shape
from propensa.table.options import Limits, ReadOptions
from propensa.table.profile import Reading
from propensa.table.unpack import BLOCK, head

DELIMITERS = [",", ";", "\t", "|"]
SAMPLE_BYTES = 2**18
LONGEST_LINE = 2**24
csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))


@dataclass(frozen=True)
class Body:
    """The text below the header."""

    data: pa.Buffer
    first_line: int
    delimiter: str
    width: int


def read_delimited(data: pa.Buffer, options: ReadOptions, limits: Limits) -> tuple[pa.Table, Reading]:
    lines = _first_lines(data, (options.header_row or 0) + HEAD_ROWS)
    delimiter = (options.delimiter or _find_delimiter(lines[(options.header_row or 1) - 1 :])).replace("tab", "\t")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    ended = [(row, reader.line_num) for row in reader]
    rows = [row for row, _ in ended]
    check_shape(0, max(map(len, rows), default=1) - 1, limits)  # one may be a trailing delimiter
    position = find_header(rows, options.header_row)
    header, last_line = ended[position]
    header = _fitted(header, rows[position + 1 :])
    start = len("".join(lines[:last_line]).encode())
    columns = _read_body(Body(data[start:], last_line + 1, delimiter, len(header)), limits)
    table, footer_rows = data_rows(header, columns)
    return table, Reading(format="csv", delimiter=delimiter, header_row=position + 1, footer_rows=footer_rows)


def _text(data: pa.Buffer) -> io.TextIOWrapper:
    return io.TextIOWrapper(pa.BufferReader(data), encoding="utf-8", newline="")


def _first_lines(data: pa.Buffer, count: int) -> list[str]:
    text = _text(data)
    lines = list(islice(iter(lambda: text.readline(LONGEST_LINE), ""), count))
    if any(len(line) == LONGEST_LINE for line in lines):
        raise InputError("unreadable_file", "The file has a line of over 16 MB, so it is no table.", "/file")
    return lines


def _find_delimiter(lines: list[str]) -> str:
    if lines and (declared := re.fullmatch(r'"?sep=([^"\r\n])"?\s*', lines[0])):
        return declared[1]
    sample = "\n".join(line.rstrip("\r\n")[:300] for line in lines).replace("\0", "")
    # A line that was cut inside quotes would swallow the next.
    sample = re.sub(r'"[^"\n]*("|$)', '"x"', sample, flags=re.MULTILINE)
    if len(candidates := [mark for mark in DELIMITERS if mark in sample]) < 2:
        return candidates[0] if candidates else ","
    dialect = Detector().detect(sample, delimiters=candidates)
    if dialect is None:
        raise InputError(
            "ambiguous_delimiter", "It is unclear what separates the cells. Set 'delimiter'.", "/delimiter"
        )
    return dialect.delimiter or ","


def _fitted(header: list[str], rows: list[list[str]]) -> list[str]:
    """The header at the width of the rows, where only one of the two ends in a delimiter."""
    rows = [row for row in rows if filled(row)]
    width = Counter(map(len, rows)).most_common(1)[0][0] if rows else len(header)
    if filled(header[width:]) or any(filled(row[len(header) :]) for row in rows):
        return header
    return (header + [""] * width)[:width]


def _read_body(body: Body, limits: Limits) -> list[pa.ChunkedArray]:
    codes = np.frombuffer(body.data, np.uint8)
    line_end = ord("\n" if b"\n" in head(body.data, SAMPLE_BYTES) else "\r")
    lines = sum(np.count_nonzero(codes[at : at + BLOCK] == line_end) for at in range(0, len(codes), BLOCK))
    if lines > limits.rows or lines * body.width * 8 > limits.unpacked_bytes:
        _count_rows(body, limits)
    try:
        table = arrow_csv.read_csv(pa.BufferReader(body.data), **_arrow_options(body))
    except pa.ArrowInvalid:
        return from_rows(_irregular_rows(body), body.width)
    # Arrow keeps the quotes after a space, and lets an unclosed quote swallow the rows below it.
    spaced = f'{body.delimiter} "'.encode() in head(body.data, SAMPLE_BYTES)
    if spaced or (lines > len(table) and any(map(_spans_rows, table.columns, [body] * body.width))):
        return from_rows(_irregular_rows(body), body.width)
    return list(table.columns)


def _spans_rows(column: pa.ChunkedArray, body: Body) -> bool:
    broken = column.filter(pc.match_substring(column, "\n"))
    return bool(pc.any(pc.greater_equal(pc.count_substring(broken, body.delimiter), body.width - 1)).as_py())


def _arrow_options(body: Body) -> dict[str, object]:
    names = [str(number) for number in range(body.width)]
    return {
        "read_options": arrow_csv.ReadOptions(column_names=names, block_size=max(2**20, 2**14 * body.width)),
        "parse_options": arrow_csv.ParseOptions(delimiter=body.delimiter, newlines_in_values=True),
        "convert_options": arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True, check_utf8=False
        ),
    }


def _count_rows(body: Body, limits: Limits) -> None:
    """Lines may be empty or within a cell, so only a parser can tell whether there are too many rows."""
    rows = 0
    try:
        for batch in arrow_csv.open_csv(pa.BufferReader(body.data), **_arrow_options(body)):
            rows += len(batch)
            check_shape(rows - MOST_FOOTER_ROWS, body.width - 1, limits)
    except pa.ArrowInvalid:
        for rows, _ in enumerate(_irregular_rows(body)):
            check_shape(rows - MOST_FOOTER_ROWS, body.width - 1, limits)


def _irregular_rows(body: Body) -> Iterator[list[str | None]]:
    """The rows by Python's slower parser, which knows their lines. Only notes at the end may be short."""
    reader = csv.reader(_text(body.data), delimiter=body.delimiter, skipinitialspace=True, strict=True)
    line, note = body.first_line, None
    try:
        for row in reader:
            if len(row) >= body.width and not filled(row[body.width :]):
                if note and filled(row):
                    raise note
                yield [cell or None for cell in row[: body.width]]
            elif filled(row):
                note = note or _ragged(line, len(row), body)
                if len(row) > 1:
                    raise note
                yield [row[0], *[None] * (body.width - 1)]
            line = body.first_line + reader.line_num
    except csv.Error:
        message = f'Line {line} opens a quote (") that does not close at the end of a cell. Remove or close it.'
        raise InputError("unclosed_quote", message, "/file") from None


def _ragged(line: int, cells: int, body: Body) -> InputError:
    message = (
        f"Line {line} has {cells} cells, but the header on line {body.first_line - 1} has {body.width}. "
        f"Complete the line, put quotes around cells that hold {body.delimiter!r}, or set 'delimiter' or 'header_row'."
    )
    return InputError("ragged_row", message, "/file")
