"""The rows and columns of a sheet or a text file that hold something, and the columns' names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from propensa.arrays import Ints
from propensa.errors import InputError
from propensa.table.cells import cell_text

HEAD_ROWS = 100
MOST_FOOTER_ROWS = 20
RULING = " \t\r\n\u00a0\0\x1a-=_"  # a row of nothing else is a line under the header, or an empty row


def filled(row: Sequence[object]) -> list[str]:
    return [text for cell in row if cell is not None and (text := str(cell).strip())]


def empty_file() -> InputError:
    return InputError("empty_file", "The file holds no rows of data. Export it again.", "/file")


def _is_blank(column: pa.ChunkedArray) -> np.ndarray:
    if column.type == pa.string():
        return np.asarray(pc.equal(pc.utf8_trim(column, RULING), "").fill_null(True))
    return np.asarray(column.is_null())


def blank_rows(columns: Sequence[pa.ChunkedArray]) -> Ints:
    blank = np.flatnonzero(_is_blank(columns[0]))
    for column in columns[1:]:
        if len(blank):
            blank = blank[_is_blank(column.take(blank))]
    return blank


def without_rows(table: pa.Table, positions: Ints | list[int]) -> tuple[pa.Table, Ints]:
    """The other rows, and their positions."""
    kept = np.ones(len(table), bool)
    kept[positions] = False
    return table.filter(kept) if len(positions) else table, np.flatnonzero(kept)


def data_rows(header: Sequence[object], columns: Sequence[pa.ChunkedArray]) -> pa.Table:
    """The table without empty rows, and without columns that have neither a name nor a value."""
    named = [(cell_text(name) or "", column) for name, column in zip(header, columns, strict=True)]
    named = [(name, column) for name, column in named if name.strip() or not _is_blank(column).all()]
    table = pa.table([column for _, column in named], [name for name, _ in named])
    return without_rows(table, blank_rows(table.columns))[0]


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
