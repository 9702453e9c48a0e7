"""What a column of text holds: numbers, booleans, dates or words. An unclear one stays text and is marked."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from propensa.arrays import Bools
from propensa.errors import InputError
from propensa.table.dates import DATE, date_readings, plain_dates
from propensa.table.marks import Marks
from propensa.table.numbers import PARTS, Numbers, narrowed
from propensa.table.options import ColumnType, Decimal
from propensa.table.spellings import UNSAVED, Spellings, cleaned, holds

Typed = tuple[pa.ChunkedArray, Marks]
SAMPLE_ROWS = 1000
MOST_DIGITS = 15
LIKE_A_NUMBER = f"{PARTS}|[０-９]|[0-9][\u00a0\u2009\u202f]"
TRUE, FALSE = ["true", "1", "yes", "y", "t"], ["false", "0", "no", "n", "f"]


@dataclass(frozen=True)
class Hints:
    name: str
    declared: ColumnType | None = None
    decimal: Decimal | None = None  # the file's
    decimal_given: bool = False
    delimiter: str | None = None


def sample(column: pa.ChunkedArray) -> Spellings:
    """Cells from all over the column."""
    present = column.drop_null() if column.null_count > len(column) / 2 else column
    starts = range(0, len(present), max(SAMPLE_ROWS, len(present)) // 20)
    chunks = [chunk for start in starts for chunk in present.slice(start, SAMPLE_ROWS // 20).chunks]
    return Spellings.of(pa.chunked_array(chunks, pa.string()))


def type_text(column: pa.ChunkedArray, some: Spellings, hints: Hints) -> Typed:
    if hints.declared is None and len(column) > SAMPLE_ROWS and (typed := _shortcut(column, some, hints)):
        return typed
    cells = Spellings.of(column)
    if (unsaved := holds(pc.equal(cells.texts, UNSAVED))).any():
        why = (
            f"Data row {cells.first(unsaved).row} holds a formula that was saved without its value, as programs that "
            "write workbooks do. Open the file in a spreadsheet, save it there, and upload it again."
        )
        return _unclear(cells, why, hints)
    if hints.declared == "boolean":
        return _declared(cells, _booleans(cells, TRUE, FALSE), hints)
    if hints.declared in ("integer", "number"):
        return _numbers(cells, hints) or _declared(cells, pa.nulls(len(cells.texts), pa.float64()), hints)
    if hints.declared in ("date", "date_dmy", "date_mdy"):
        return _dates(cells, hints) or _declared(cells, pa.nulls(len(cells.texts), pa.date32()), hints)
    if hints.declared is None and cells.present.any():
        # The sample spares a long column of names or IDs every attempt at parsing.
        looks = some if some.present.any() else cells
        if _some_match(looks, LIKE_A_NUMBER) and (typed := _numbers(cells, hints)):
            return typed
        if _some_match(looks, DATE) and (typed := _dates(cells, hints)):
            return typed
        booleans = _booleans(cells, TRUE[:1], FALSE[:1])
        if not _unread(cells, booleans).any():
            return cells.spread(booleans), Marks()
    return cells.spread(cells.texts), Marks()


def _some_match(cells: Spellings, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells.texts, pattern)).as_py())


def _unread(cells: Spellings, values: pa.Array) -> Bools:
    return cells.present & holds(values.is_null())


def _declared(cells: Spellings, values: pa.Array, hints: Hints) -> Typed:
    if (unread := _unread(cells, values)).any():
        message = (
            f"'{hints.name}' is to be of type {hints.declared}, but data {cells.cite(unread)}. "
            "Correct or empty the cell, or choose another type."
        )
        raise InputError("wrong_column_type", message, "/column_types", [hints.name])
    return cells.spread(values), Marks()


def _unclear(cells: Spellings, why: str, hints: Hints) -> Typed:
    return cells.spread(cells.texts), Marks(ambiguity=why, decimal=hints.decimal)


def _booleans(cells: Spellings, true: list[str], false: list[str]) -> pa.Array:
    place = pc.index_in(pc.ascii_lower(cells.texts), pa.array(true + false))
    return pc.less(place, len(true))


def _shortcut(column: pa.ChunkedArray, some: Spellings, hints: Hints) -> Typed | None:
    """The same answer without collecting spellings, for plain integers, plain decimals and IDs."""
    texts = some.texts.filter(some.present)
    if pc.all(pc.ascii_is_decimal(texts)).as_py():
        return _plain_numbers(column, pa.int64()) if _only_short_integers(column) else None
    if len(texts) < SAMPLE_ROWS / 2:
        return None
    if hints.decimal == "." and pc.any(pc.match_substring_regex(texts, r"^-?[0-9]+\.[0-9]+$")).as_py():
        return _plain_numbers(column, pa.float64())
    if _some_match(some, f"{LIKE_A_NUMBER}|{DATE}"):
        return None
    return cleaned(column), Marks()


def _only_short_integers(column: pa.ChunkedArray) -> bool:
    """Whether no cell has a leading zero or more digits than a float holds."""
    for chunk in filter(len, column.chunks):
        _, offsets, data = chunk.buffers()
        starts = np.frombuffer(offsets, np.int32)[chunk.offset : chunk.offset + len(chunk) + 1]
        widths = np.diff(starts)
        if widths.max() > MOST_DIGITS or ord("0") in np.frombuffer(data or b"", np.uint8)[starts[:-1][widths > 1]]:
            return False
    return True


def _plain_numbers(column: pa.ChunkedArray, kind: pa.DataType) -> Typed | None:
    if pc.min(widths := pc.binary_length(column)).as_py() == 0:
        column = pc.if_else(pc.equal(widths, 0), None, column)
    try:
        values = column.cast(kind)
    except pa.ArrowInvalid:
        return None
    if kind == pa.int64():
        return values, Marks()
    return (narrowed(values), Marks()) if pc.all(pc.is_finite(values)).as_py() else None


def _numbers(cells: Spellings, hints: Hints) -> Typed | None:
    if not hints.declared and (codes := _codes(cells, hints)):
        return codes
    numbers = Numbers.of(cells.texts)
    shown = numbers.shown_mark(cells)
    mark = hints.decimal if hints.decimal_given else shown or hints.decimal or _likely_mark(numbers, hints)
    values = numbers.under(mark)
    read = np.isfinite(values)
    if hints.declared == "integer":
        read &= (values == np.round(values)) & (np.abs(values) < 2**53)
    typed = pa.array(values, mask=~read)
    stray = cells.present & ~read
    if stray.any() and hints.declared:
        return _declared(cells, typed, hints)
    if stray.any():
        either = np.isfinite(numbers.point) | np.isfinite(numbers.comma)
        share = cells.count(either) / cells.count(cells.present)
        if share < 0.5 and (share < 0.05 or either.sum() < max(5, (cells.present & ~either).sum())):
            return None
        return cells.spread(cells.texts), Marks(stray=cells.first(stray), decimal=hints.decimal)
    if why := _doubt(cells, numbers, mark, hints):
        return _unclear(cells, why, hints)
    notes = ["Read with a decimal comma."] * (mark == "," and not np.array_equal(values, numbers.point, True))
    notes += ["Read as written without the percent sign."] * bool(holds(pc.equal(numbers.units, "%")).any())
    return cells.spread(typed if hints.declared == "number" else narrowed(typed)), Marks(note=" ".join(notes) or None)


def _codes(cells: Spellings, hints: Hints) -> Typed | None:
    """Digits that a number would not keep: leading zeros, or more than a float holds."""
    texts = cells.texts.filter(cells.present)
    if not pc.all(pc.match_substring_regex(texts, "^-?[0-9]+$")).as_py():
        return None
    widths = pc.binary_length(cells.texts).fill_null(0).to_numpy()
    padded = holds(pc.starts_with(cells.texts, "0")) & (widths > 1)
    # Short padded digits with many values that repeat may be scores, such as an SAT of 0980.
    like_scores = widths[cells.present].max() <= 4 and 20 < len(texts) < 0.75 * cells.count(cells.present)
    even = np.ptp(widths[cells.present]) == 0
    if widths.max() > MOST_DIGITS or (padded.any() and even and not like_scores):
        kept = pc.if_else(cells.present, cells.texts, None)
        return cells.spread(kept), Marks(note="Kept as text, for its leading zeros or its many digits.")
    if padded.any():
        why = (
            f"Data {cells.cite(padded)}, with a leading zero. If these are codes, list the column under "
            "'categorical'; if they are numbers, upload again with its type set to 'number' in 'column_types'."
        )
        return _unclear(cells, why, hints)
    return cells.spread(pc.if_else(cells.present, cells.texts, None).cast(pa.int64())), Marks()


def _likely_mark(numbers: Numbers, hints: Hints) -> Decimal | None:
    """For a file in which no column shows its mark. Semicolons are there because commas are taken."""
    if pc.any(pc.is_in(numbers.units, pa.array(["$", "£"]))).as_py():
        return "."
    with_comma = (np.abs(numbers.point) > np.abs(numbers.comma)).any()
    return None if with_comma or hints.delimiter == ";" else "."


def _doubt(cells: Spellings, numbers: Numbers, mark: Decimal | None, hints: Hints) -> str | None:
    values = numbers.under(mark)
    if mark is None and (two_ways := numbers.two_ways()).any():
        return (
            f"Data {cells.cite(two_ways)}, whose separator may mark decimals or thousands. "
            "Upload again with 'decimal' set to '.' or ','."
        )
    if hints.declared:
        return None
    as_number = "upload again with its type set to 'number' in 'column_types'"
    if mark == "," and hints.decimal == "." and hints.delimiter == ",":
        listing = np.isfinite(values) & np.isnan(numbers.point)
        return (
            f"Data {cells.cite(listing)}, while other columns have decimal points. If these are lists of codes, "
            f"list the column under 'categorical'; if they are numbers, {as_number}."
        )
    units = numbers.units.filter(np.isfinite(values)).unique().to_pylist()
    bare = holds(pc.equal(numbers.units, ""))
    if "%" in units and (fractions := bare & (np.abs(values) <= 1) & (values != 0)).any():
        return f"It holds percentages, but data {cells.cite(fractions)}. Write all cells in one way."
    if len(signs := [unit for unit in units if unit]) > 1:
        other = holds(pc.equal(numbers.units, signs[1]))
        return f"It holds amounts in {signs[0]}, but data {cells.cite(other)}. Convert them to one unit."
    return None


def _dates(cells: Spellings, hints: Hints) -> Typed | None:
    readings = date_readings(cells.texts, {"date_dmy": True, "date_mdy": False}.get(hints.declared or ""))
    if not readings:
        return None
    (form, dates), *others = readings.items()
    unread = _unread(cells, dates)
    if unread.any() and hints.declared:
        return _declared(cells, dates, hints)
    if 2 * cells.count(unread) > cells.count(cells.present):
        return None
    if unread.any():
        why = (
            f"It holds dates, but data {cells.cite(unread)}. Write all dates in one way and empty other cells, "
            "or list the column under 'categorical'."
        )
        return _unclear(cells, why, hints)
    if others:
        why = (
            f"Data {cells.cite(holds(pc.not_equal(dates, others[0][1])))}, whose day or month may come first. "
            "Upload again with the column's type set to 'date_dmy' or 'date_mdy' in 'column_types'."
        )
        return _unclear(cells, why, hints)
    return cells.spread(plain_dates(dates)), Marks(note=None if form == "ISO8601" else f"Read as {form}.")
