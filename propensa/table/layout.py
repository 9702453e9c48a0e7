"""Where the table lies in a sheet or a text file: its header, its rows, and the names of its columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from propensa.errors import InputError
from propensa.table.cells import cell_text

HEAD_ROWS = 100
MOST_FOOTER_ROWS = 20
RULING = " \t\r\n\u00a0\0\x1a-=_"  # a row of nothing else is a line under the header, or an empty row
NUMBER = re.compile(r"[-+$€£]?[0-9][0-9.,]*%?")
TOTAL = re.compile(r"(grand |overall )?(total[es]?|totaal|sum|summe|gesamt\w*|合计|总计)(\s*[:(].*)?", re.IGNORECASE)
AVERAGE = re.compile(r"(average|mean|count):?", re.IGNORECASE)


def filled(row: Sequence[object]) -> list[str]:
    return [text for cell in row if cell is not None and (text := str(cell).strip())]


def empty_file() -> InputError:
    return InputError("empty_file", "The file holds no rows of data. Export it again.", "/file")


def find_header(rows: Sequence[Sequence[object]], header_row: int | None) -> int:
    """The position of the column names among the first rows, below any titles and group names."""
    cells = [filled(row) for row in rows]
    if not any(cells):
        raise empty_file()
    if header_row is not None:
        if header_row > len(cells) or not cells[header_row - 1]:
            raise InputError("no_header", f"Row {header_row} is empty, so it holds no column names.", "/header_row")
        return header_row - 1
    width = max(map(len, cells))
    numbers = [sum(bool(NUMBER.fullmatch(cell)) for cell in row) for row in cells]
    wide = [i for i, row in enumerate(cells) if len(row) > width / 2 and len(row) >= min(width, 3)]
    while numbers[wide[0]] and len(cells[wide[0]]) < width - 1:  # details of the export, such as a year
        del wide[0]
    if numbers[wide[0]] > len(cells[wide[0]]) / 2:
        message = (
            f"Row {wide[0] + 1} holds numbers where the column names should be. Add a row of names, "
            "or set 'header_row' if these are the names."
        )
        raise InputError("no_header", message, "/header_row")
    first_data = next((i for i in wide if numbers[i]), 0)
    return max((i for i in wide if i < first_data), key=lambda i: len(set(cells[i])), default=wide[0])


def _is_blank(column: pa.ChunkedArray) -> np.ndarray:
    if column.type == pa.string():
        return np.asarray(pc.equal(pc.utf8_trim(column, RULING), "").fill_null(True))
    return np.asarray(column.is_null())


def _without_blank_rows(table: pa.Table) -> pa.Table:
    blank = np.flatnonzero(_is_blank(table.column(0)))
    for column in table.columns[1:]:
        if not len(blank):
            return table
        blank = blank[_is_blank(column.take(blank))]
    kept = np.ones(len(table), dtype=bool)
    kept[blank] = False
    return table.filter(kept)


def _is_footer(table: pa.Table, row: int) -> bool:
    cells = [column[row].as_py() for column in table.columns]
    if not (texts := filled(cells)):
        return True
    label = next(i for i, cell in enumerate(cells) if filled([cell]))
    if len(texts) == 1 and len(cells) > 2 and label == 0 and not re.fullmatch(r"[\w.@-]+", texts[0]):
        return True  # a note, such as '(120 rows affected)'
    # 'Average' may as well be a student's rating, but then the row is complete or others hold it too.
    summary = TOTAL.fullmatch(texts[0]) or (AVERAGE.fullmatch(texts[0]) and len(texts) < len(cells))
    return bool(summary) and pc.index(table.column(label), cells[label]).as_py() == row


def data_rows(header: Sequence[object], columns: Sequence[pa.ChunkedArray]) -> tuple[pa.Table, int]:
    """The table without empty rows and the totals or notes below it, and the count of the latter."""
    named = [(cell_text(name) or "", column) for name, column in zip(header, columns, strict=True)]
    named = [(name, column) for name, column in named if name.strip() or not _is_blank(column).all()]
    table = _without_blank_rows(pa.table([column for _, column in named], [name for name, _ in named]))
    end = len(table)
    while end > max(len(table) - MOST_FOOTER_ROWS, 0) and _is_footer(table, end - 1):
        end -= 1
    return table.slice(0, end), len(table) - end


def with_clean_names(table: pa.Table) -> pa.Table:
    """Unpadded, unique names. Different columns of one name are all numbered, so that none is taken by mistake."""
    found: dict[str, list[int]] = {}
    for number, raw in enumerate(table.column_names):
        name = " ".join(unicodedata.normalize("NFC", re.sub("[\0\ufeff\u200b]", "", raw)).split())
        namesakes = found.setdefault(name or f"column {number + 1}", [])
        if not namesakes or not table.column(namesakes[0]).equals(table.column(number)):
            namesakes.append(number)
    names = {}
    tried: Counter[str] = Counter()
    for name, numbers in found.items():
        for number in numbers:
            names[number] = name
            while len(numbers) > 1 and names[number] in found:
                tried[name] += 1
                names[number] = f"{name} ({tried[name]})"
    kept = sorted(names)
    return pa.table([table.column(number) for number in kept], [names[number] for number in kept])
