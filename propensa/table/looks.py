"""How the cells of untyped rows look beside their columns: like a student's, or out of place."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from propensa.arrays import Bools, Floats, Ints
from propensa.table.cells import as_text, is_number
from propensa.table.numbers import Numbers
from propensa.table.spellings import Spellings, holds

BLANK, NUMBER, FRACTION, CODE, WORD, LONE_WORD = KINDS = range(6)
MANY = 25  # among fewer rows, any student may be alone in a category, and any numbers may all differ


def parse_cells(table: pa.Table) -> tuple[Floats, Ints, Ints, Ints]:
    """Rows x columns: each cell's number or NaN, its kind, its length, and a code that equal texts share."""
    values = np.full(table.shape, np.nan)
    kinds, lengths, codes = np.zeros((3, *table.shape), np.int64)
    texts = []
    for number, column in enumerate(table.columns):
        if is_number(column.type):
            values[:, number] = column.cast(pa.float64(), safe=False).to_numpy()
        else:
            texts.append(number)
    if texts:  # all in one go, since each call to Arrow costs more than a sample's cells do
        chunks = [chunk for number in texts for chunk in as_text(table.column(number)).fill_null("").chunks]
        cells = Spellings.of(pa.chunked_array(chunks, pa.string()))
        numbers = Numbers.of(cells.texts)
        codes[:, texts] = spelling = cells.of_row.to_numpy().reshape(len(texts), -1).T
        read = numbers.under(numbers.shown_mark(cells))
        values[:, texts] = np.where(np.isnan(read), np.fmax(numbers.point, numbers.comma), read)[spelling]
        is_code = holds(pc.match_substring_regex(cells.texts, r"^\S*[0-9@]\S*$"))
        kinds[:, texts] = np.select([~cells.present, is_code], [BLANK, CODE], WORD)[spelling]
        lengths[:, texts] = pc.binary_length(cells.texts).fill_null(0).to_numpy()[spelling]
    values[~(np.abs(values) < 1e100)] = np.nan
    return values, np.where(np.isnan(values), kinds, NUMBER), lengths, codes


@dataclass(frozen=True)
class Looks:
    """Rows x columns, but for `measures` and `flags`, which mark columns."""

    values: Floats  # NaN outside the columns of numbers
    kinds: Ints
    unusual: Bools  # of another kind than most of its column
    familiar: Bools  # a category that other rows share, as only a student has
    ids: Bools  # spelled as the other IDs of its column
    measures: Bools  # numbers, and no ID
    flags: Bools  # 0 or 1
    outliers: Bools  # fractions among whole numbers, and numbers over twice the upper quartile

    @classmethod
    def of(cls, table: pa.Table) -> "Looks":
        values, kinds, lengths, codes = parse_cells(table)
        filled = kinds != BLANK
        numeric = 2 * (kinds == NUMBER).sum(0) >= filled.sum(0).clip(1)
        values[:, ~numeric] = np.nan
        flags = numeric & (np.isin(values, (0, 1)).sum(0) >= 2 / 3 * filled.sum(0))
        whole = 3 * (fractions := values % 1 > 0).sum(0) < filled.sum(0)
        kinds[(fractions & whole) | (flags & (values > 1))] = FRACTION
        familiar, ids = np.zeros((2, *kinds.shape), bool)
        outliers = kinds == FRACTION
        for column in np.flatnonzero(filled.any(0)):
            rows = np.flatnonzero(kinds[:, column] == NUMBER if numeric[column] else filled[:, column])
            keys = (values if numeric[column] else codes)[rows, column]
            _, level, counts = np.unique(keys, return_inverse=True, return_counts=True)
            if numeric[column] and len(rows) and (upper := np.sort(keys)[len(rows) * 3 // 4]) > 0:
                outliers[:, column] |= values[:, column] > 2 * upper
            if not numeric[column] and 2 * (counts[level] > 1).sum() >= len(rows):
                kinds[rows, column] = np.where((counts[level] == 1) & (len(rows) > MANY), LONE_WORD, WORD)
                # A value that nearly all rows hold, such as the term, may be repeated in a summary.
                familiar[rows, column] = (counts[level] > 1) & ((counts > 1).sum() > 1 or len(rows) < 0.8 * len(kinds))
            elif numeric[column] and whole[column] and len(counts) == len(rows) > 2:
                # Running numbers, or too long for a measurement.
                low, middle, high = np.quantile(keys, [0.25, 0.5, 0.75])
                if high - low < 3 * len(rows) or low >= 1e5 or len(rows) > 4 * MANY:
                    ids[rows, column] = np.abs(keys - middle) <= 2 * (high - low)
            elif 2 * (is_code := kinds[:, column] == CODE).sum() > len(rows):
                ids[:, column] = is_code & (np.abs(lengths[:, column] - np.median(lengths[is_code, column])) <= 3)
        usual = np.argmax([(kinds == kind).sum(0) for kind in KINDS], axis=0)
        # In a mostly empty column, only a word among numbers is out of place.
        unusual = np.where(usual == BLANK, numeric & (kinds >= CODE), kinds != usual) & ~familiar
        return cls(values, kinds, unusual, familiar, ids & ~unusual, numeric & ~ids.any(0), flags, outliers)

    def rare(self) -> Bools:
        """Unusual cells whose like hardly occurs away from the table's top and bottom."""
        ends = np.cumprod(self.unusual, axis=0) | np.cumprod(self.unusual[::-1], axis=0)[::-1]
        rare = self.unusual.copy()
        for kind in KINDS:
            inner = (self.unusual & (self.kinds == kind) & (ends == 0)).sum(0)
            rare &= (self.kinds != kind) | (inner <= len(rare) / 100)
        return rare
