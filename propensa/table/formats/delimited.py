"""CSV and TSV. All but plain decimals is read as text, so that IDs keep their zeros and digits."""

import csv
import io
import re
from dataclasses import dataclass, replace
from itertools import accumulate, islice, takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
from clevercsv import Detector

from propensa.errors import InputError
from propensa.table.header import find_header
from propensa.table.layout import HEAD_ROWS, MOST_FOOTER_ROWS, data_rows, empty_file, filled
from propensa.table.limits import CELL_BYTES, check_shape
from propensa.table.options import Limits, ReadOptions
from propensa.table.profile import Reading
from propensa.table.unpack import head
from propensa.table.values import value_key

DELIMITERS = [",", ";", "\t", "|"]
NULLS = ["", "NA", "N/A", "n/a", "NULL", "null", "NaN", "#N/A", "."]  # in columns of decimals
EMPTY = ' \t\u00a0\0\x1a"'
SAMPLE_BYTES = 2**18
EDITED_BYTES = 2**22  # some 50,000 rows, beyond which nobody edits lines by hand
LONGEST_LINE = 2**24
csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))


@dataclass(frozen=True)
class Body:
    """The text below the header."""

    data: pa.Buffer
    first_line: int
    delimiter: str
    width: int
    decimal: str | None
    decimals: list[int]  # the columns whose first rows are plain decimals


def read_delimited(data: pa.Buffer, options: ReadOptions, limits: Limits) -> tuple[pa.Table, Reading]:
    lines = _first_lines(data, (options.header_row or 0) + HEAD_ROWS)
    delimiter = (options.delimiter or _find_delimiter(lines[(options.header_row or 1) - 1 :])).replace("tab", "\t")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows, last_lines = [], []
    for row in reader:
        check_shape(0, len(row) - 1, limits)  # one may be a trailing delimiter
        rows.append(row)
        last_lines.append(reader.line_num)
    position = find_header(rows, options.header_row)
    header, last_line = _fitted(rows[position], rows[position + 1 :]), last_lines[position]
    start = len("".join(lines[:last_line]).encode())
    decimal, decimals = _plain_decimals(header, rows[position + 1 :], delimiter, options)
    below, notes = _without_notes(data[start:], delimiter) if len(header) > 2 else (data[start:], 0)
    columns = _read_body(_tidied(Body(below, last_line + 1, delimiter, len(header), decimal, decimals)), limits)
    reading = Reading(format="csv", delimiter=delimiter, decimal=decimal, header_row=position + 1, footer_rows=notes)
    return data_rows(header, columns), reading


def _text(data: pa.Buffer) -> io.TextIOWrapper:
    return io.TextIOWrapper(pa.BufferReader(data), encoding="utf-8", newline="")


def _first_lines(data: pa.Buffer, count: int) -> list[str]:
    text = _text(data)
    lines = list(islice(iter(lambda: text.readline(LONGEST_LINE), ""), count))
    if any(len(line) == LONGEST_LINE for line in lines):
        raise InputError("unreadable_file", "The file has a line of over 16 MB, so it is no table.", "/file")
    return lines


def _find_delimiter(lines: list[str]) -> str:
    if lines and (declared := re.fullmatch(r'"?sep=([,;\t|:^~ ])"?\s*', lines[0])):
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


def _without_notes(data: pa.Buffer, delimiter: str) -> tuple[pa.Buffer, int]:
    """Cut off last lines of one cell, such as '(120 rows affected)'."""
    lines = bytes(memoryview(data)[-4096:]).splitlines(keepends=True)[1:]
    notes = list(takewhile(re.compile(rb'("[^"]*"|[^"%b]*)\s*' % re.escape(delimiter.encode())).fullmatch, lines[::-1]))
    return data[: data.size - sum(map(len, notes))], sum(bool(line.strip(b" \t\r\n\x1a")) for line in notes)


def _fitted(header: list[str], rows: list[list[str]]) -> list[str]:
    """The header at the width of the shortest whole row, since either may end in delimiters."""
    width = min((len(row) for row in rows if filled(row) and not filled(header[len(row) :])), default=len(header))
    if any(filled(row[width : len(header)] or row[len(header) : width]) for row in rows):
        return header
    return (header + [""] * width)[:width]


def _plain_decimals(
    header: list[str], rows: list[list[str]], delimiter: str, options: ReadOptions
) -> tuple[str | None, list[int]]:
    """The decimal mark and the columns that Arrow can convert while it parses, which halves their cost."""
    declared = {value_key(name) for name in options.column_types or {}}
    columns = list(zip(*(row for row in rows if len(row) == len(header)), strict=True))
    for mark in [options.decimal] if options.decimal else ".,":
        plain = re.compile(rf"-?[0-9]+([{mark}][0-9]+)?([eE][-+]?[0-9]+)?").fullmatch
        clear = re.compile(rf"[{mark}]([0-9]{{1,2}}|[0-9]{{4,}})$|^-?0[{mark}]").search  # unlike 1.234
        found = [
            number
            for number, cells in enumerate(columns)
            if any(map(clear, cells))
            and all(cell in NULLS or plain(cell) for cell in cells)
            and value_key(header[number]) not in declared
        ]
        if found and mark != delimiter:
            return mark, found
    return None, []


def _tidied(body: Body) -> Body:
    """Without what Arrow would misread: spaces before quotes, and delimiters after a line's last cell."""
    data, delimiter = body.data, re.escape(body.delimiter.encode())
    if body.delimiter == " " or f'{body.delimiter} "'.encode() in head(data, SAMPLE_BYTES):
        data = pa.py_buffer(re.sub(rb'(?m)("[^"]*")|(^|%b) +' % delimiter, rb"\1\2", data.to_pybytes()))
    # A cell that starts with a space may be the rest of `Lee, Ann`, which has shifted the cells after it.
    cell = rb'(?:(?:"[^"]*")+|[^" \r\n%b][^\r\n%b]*| *)' % (delimiter, delimiter)
    line = rb"(?<![^\r\n])(%b(?:%b%b){%d})(?:%b *)+(?![^\r\n])" % (cell, delimiter, cell, body.width - 1, delimiter)
    surplus, end = re.compile(line), body.delimiter.encode()
    if any(surplus.match(text) for text in head(data, EDITED_BYTES).splitlines() if text.rstrip(b" ").endswith(end)):
        data = pa.py_buffer(surplus.sub(rb"\1", data.to_pybytes()))
    return replace(body, data=data)


def _read_body(body: Body, limits: Limits) -> list[pa.ChunkedArray]:
    if not (data := body.data).size:
        raise empty_file()
    quoted = _count(data, '"') > 0
    options = _arrow_options(body, quoted)
    try:
        # A cell takes at least a byte, so most files are within the limits by their size alone.
        most_rows = min(limits.rows, limits.unpacked_bytes // (CELL_BYTES * body.width))
        if data.size > most_rows * body.width and _lines(body) > most_rows:
            # Lines may be empty or within a cell, so count the rows, keeping none.
            counting = _arrow_options(replace(body, decimals=[]), quoted)
            for rows in accumulate(map(len, arrow_csv.open_csv(pa.BufferReader(data), **counting))):
                check_shape(rows - MOST_FOOTER_ROWS, body.width - 1, limits)
        table = arrow_csv.read_csv(pa.BufferReader(data), **options)
    except pa.ArrowInvalid:
        _refuse_faulty_line(body)
        raise
    # Arrow lets an unclosed quote swallow the rows below it.
    if quoted and _lines(body) > len(table) and _spans_rows(table, body):
        _refuse_faulty_line(body)
    return list(table.columns)


def _count(data: pa.Buffer, character: str) -> int:
    codes = np.frombuffer(data, np.uint8)
    blocks = (codes[start : start + SAMPLE_BYTES] for start in range(0, len(codes), SAMPLE_BYTES))
    return sum(int(np.count_nonzero(block == ord(character))) for block in blocks)


def _lines(body: Body) -> int:
    return _count(body.data, "\n") or _count(body.data, "\r")


def _spans_rows(table: pa.Table, body: Body) -> bool:
    for column in table.columns:
        if column.type == pa.string():
            broken = column.filter(pc.or_(pc.match_substring(column, "\n"), pc.match_substring(column, "\r")))
            if (pc.max(pc.count_substring(broken, body.delimiter)).as_py() or 0) >= body.width - 1:
                return True
    return False


def _arrow_options(body: Body, quoted: bool) -> dict[str, object]:
    def if_empty(row: arrow_csv.InvalidRow) -> str:
        return "error" if row.text.strip(EMPTY + body.delimiter) else "skip"

    names = [str(number) for number in range(body.width)]
    # Arrow infers the columns of decimals, so that a word further down turns one into text.
    texts = dict.fromkeys(set(names) - set(map(str, body.decimals)), pa.string())
    return {
        "read_options": arrow_csv.ReadOptions(column_names=names, block_size=max(2**20, 2**14 * body.width)),
        "parse_options": arrow_csv.ParseOptions(
            delimiter=body.delimiter, newlines_in_values=quoted, invalid_row_handler=if_empty
        ),
        "convert_options": arrow_csv.ConvertOptions(
            column_types=texts, null_values=NULLS, decimal_point=body.decimal or ".", check_utf8=False
        ),
    }


def _refuse_faulty_line(body: Body) -> None:
    """Name the first line at fault, which Arrow cannot: it counts no lines."""
    reader = csv.reader(_text(body.data), delimiter=body.delimiter, skipinitialspace=True, strict=True)
    line = body.first_line
    try:
        for row in reader:
            if len(row) != body.width and "".join(row).strip(EMPTY):
                message = (
                    f"Line {line} has {len(row)} cells, but the header on line {body.first_line - 1} has "
                    f"{body.width}. Complete the line, put quotes around cells that hold {body.delimiter!r}, "
                    "or set 'delimiter' or 'header_row'."
                )
                raise InputError("ragged_row", message, "/file")
            line = body.first_line + reader.line_num
    except csv.Error:
        message = f'Line {line} opens a quote (") that does not close at the end of a cell. Remove or close it.'
        raise InputError("unclosed_quote", message, "/file") from None
