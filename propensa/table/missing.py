"""Codes that stand for a gap, such as 999 or -99: spotting likely ones, and emptying those that the user names."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from propensa.arrays import Floats
from propensa.table.cells import as_text, is_number
from propensa.table.levels import value_keys
from propensa.table.numbers import Numbers
from propensa.table.options import Decimal
from propensa.table.spellings import cleaned, holds
from propensa.table.values import value_key, value_text

# The conventions of surveys and student systems. One row of nines is enough; the others must recur.
NINES = re.compile(r"-9|-?99+(\.9+)?")
OTHER_CODES = re.compile(r"-[1-8]|9|-?(9+[5-8]|9\.9+|66+|77+|88+)")
RECURRING = 3


def sentinels(ordered: Floats, distinct: int) -> list[float]:
    """The likely codes among a column's sorted numbers: spelled like one, and cut off from all the rest."""
    start, end = 0, len(ordered)
    low: list[tuple[float, int]] = []
    high: list[tuple[float, int]] = []
    while start < end and ordered[start] < 0 and (rows := _rows_of_code(ordered, start)):
        low.append((ordered[start].item(), rows))
        start += rows
    while start < end and ordered[end - 1] > 0 and (rows := _rows_of_code(ordered, end - 1)):
        high.append((ordered[end - 1].item(), rows))
        end -= rows
    if (others := distinct - len(low) - len(high)) < 2:  # such as an award of 999 or nothing
        return []
    least, median, most = (float(ordered[i]) for i in (start, (start + end) // 2, end - 1))
    step = (most - least) / (others - 1)

    def cut_off(code: float, rows: int, neighbour: float) -> bool:
        gap = abs(code - neighbour)
        if code < 0 <= neighbour:  # the only negatives, unless a scale runs -1, 0, 1
            return gap >= 2 * min(step, 3)
        # These factors spare skewed counts, top-coded amounts and a best score of 99: see tests/table/test_missing.py.
        far = abs(code) >= (1.5 if rows >= RECURRING else 2) * abs(neighbour)
        return far and gap >= 3 * step and gap * rows >= 10 * abs(neighbour - median)

    found = []
    for side, neighbour in ((low, least), (high, most)):
        while side and not cut_off(*side[-1], neighbour):
            neighbour = side.pop()[0]
        found += [int(code) if code == int(code) else code for code, _ in side]
    return sorted(found)


def _rows_of_code(ordered: Floats, position: int) -> int:
    value = ordered[position]
    rows = int(ordered.searchsorted(value, "right") - ordered.searchsorted(value))
    text = value_text(value.item())
    return rows if NINES.fullmatch(text) or (rows >= RECURRING and OTHER_CODES.fullmatch(text)) else 0


def without_codes(column: pa.ChunkedArray, codes: Sequence[str], mark: Decimal | None) -> pa.ChunkedArray:
    """The column with gaps for these codes, however they are spelled: 999 is also `999.0` and `999,00`."""
    distinct = column.unique()
    numbers = Numbers.of(pa.array(codes, pa.string())).point
    if is_number(column.type):
        coded = np.isin(distinct.to_numpy(zero_copy_only=False), numbers)
    else:
        texts = cleaned(as_text(distinct).combine_chunks())
        coded = holds(pc.is_in(value_keys(texts), pa.array(map(value_key, codes), pa.string())))
        coded |= np.isin(Numbers.of(texts).under(mark), numbers[np.abs(numbers) < 2**53])
    return pc.if_else(pc.is_in(column, distinct.filter(coded)), None, column)
