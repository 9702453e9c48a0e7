"""Which of a sheet's or a text file's first rows holds the column names."""

import re
from collections import Counter
from collections.abc import Sequence

from propensa.errors import InputError
from propensa.table.cells import cell_text
from propensa.table.layout import empty_file, filled
from propensa.table.spellings import GAPS

NUMBER = re.compile(r"[-+$€£]?[0-9][0-9.,]*%?")
COMPARED_COLUMNS = 50


def find_header(rows: Sequence[Sequence[object]], header_row: int | None) -> int:
    """The position of the column names, below any titles and group names. They are never a row of data."""
    cells = [filled(row) for row in rows]
    if not any(cells):
        raise empty_file()
    if header_row is not None:
        if header_row > len(cells) or not cells[header_row - 1]:
            raise InputError("no_header", f"Row {header_row} is empty, so it holds no column names.", "/header_row")
        return header_row - 1
    # The width that holds most cells, which two lines run together do not have.
    usual = Counter(len(row) for row, held in zip(rows, cells, strict=True) for _ in held).most_common(1)[0][0]
    width = max(len(held) for held in cells if len(held) <= usual)
    wide = [i for i, held in enumerate(cells) if len(held) > width / 2 and len(held) >= min(width, 3)]
    numbers = [sum(bool(NUMBER.fullmatch(cell)) for cell in held) for held in cells]
    while len(wide) > 1 and (_is_title(cells[wide[0]]) or (numbers[wide[0]] and len(cells[wide[0]]) < width - 1)):
        del wide[0]
    names: list[int] = []
    for i in wide:
        like, unlike = _likeness(rows[i], [rows[below] for below in wide if below > i and cells[below] != cells[i]])
        if like >= max(unlike, 1) or numbers[i] > len(cells[i]) / 2:
            break
        if not names or (unlike and not like):
            names.append(i)
    if not names:
        message = (
            f"Row {wide[0] + 1} holds data where the column names should be. Add a row of names, "
            "or set 'header_row' if these are the names."
        )
        raise InputError("no_header", message, "/header_row")
    # Titles end at an empty row. Of several header rows, the first that names most columns has the short names.
    start = max((i for i in names[1:] if not cells[i - 1]), default=0)
    return max(names, key=lambda i: (len(cells[i]) <= usual, len(set(cells[i])), i >= start))


def _is_title(cells: list[str]) -> bool:
    """Labels with their values, such as `Report:`, `Maths`, `Term:`, `Autumn`."""
    return len(cells) > 1 and cells[0].endswith(":") and not cells[1].endswith(":")


def _shape(cell: str) -> str | None:
    """The same for numbers, for dates, for addresses and for IDs of one pattern. Words have none."""
    if NUMBER.fullmatch(cell):
        return "year" if re.fullmatch("(19|20)[0-9]{2}", cell) else "number"
    if "@" in cell:
        return "@"
    return re.sub(r"[^\W\d]+", "a", re.sub("[0-9]", "9", cell)) if re.search("[0-9]", cell) else None


def _likeness(row: Sequence[object], below: Sequence[Sequence[object]]) -> tuple[int, int]:
    """How many cells could stand in the column below them, and how many could not. Free text tells nothing."""
    like = unlike = 0
    numbers = [int(cell) for cell in map(cell_text, row) if cell and re.fullmatch("[0-9]{1,2}", cell)]
    numbered = len(numbers) > 2 and numbers == list(range(1, len(numbers) + 1))  # weeks or items
    for number in range(min(len(row), COMPARED_COLUMNS)):
        column = [text.casefold() for other in below for text in filled(other[number : number + 1])]
        if not column or not (cell := "".join(filled(row[number : number + 1])).casefold()):
            continue
        if cell.isalpha() and len(cell) > 3 and set(column) == {cell} and len(column) < 0.9 * len(below):
            continue  # ticked with its own name: `Pell` or nothing
        shapes = Counter(map(_shape, column))
        patterned = 2 * shapes[None] < len(column)
        if cell in column or (patterned and _shape(cell) in shapes.keys() - {None}):
            like += 1
        elif cell not in GAPS and (patterned or 2 * len(set(column)) <= len(column)):
            unlike += 1
    return max(like - len(numbers), 0) if numbered and unlike > 1 else like, unlike
