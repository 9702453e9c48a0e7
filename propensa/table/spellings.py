"""A text column as its different spellings, so that each is cleaned and parsed once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from propensa.arrays import Bools, Ints
from propensa.errors import listed
from propensa.table.profile import StrayValue

PADDING = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\0\x1a\u200b\ufeff"
# Written by databases and spreadsheets, and never a real word.
NO_VALUE = pa.array(["", "NULL", "\\N", "#N/A", "#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NV"])
UNSAVED = "(formula saved without its value)"
# Gaps among numbers, dates and booleans; among words they may be real categories.
GAPS = [
    "na",
    "n/a",
    "n.a.",
    "#n/a",
    "<na>",
    "nan",
    "nat",
    "null",
    "(null)",
    "none",
    ".",
    "..",
    "-",
    "--",
    "–",
    "—",
    "?",
]


def holds(mask: pa.Array) -> Bools:
    return np.asarray(mask.fill_null(False).to_numpy(zero_copy_only=False))


def cleaned(texts: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Without padding, and null where a cell says that it has no value."""
    texts = pc.utf8_trim(texts, PADDING)
    if pc.any(pc.starts_with(texts, '="')).as_py():  # how exports protect leading zeros from Excel
        texts = pc.replace_substring_regex(texts, r'^="([^"]*)"$', r"\1")
    empty = pc.is_in(texts, NO_VALUE)
    return pc.if_else(empty, None, texts) if pc.any(empty).as_py() else texts


@dataclass(frozen=True)
class Spellings:
    texts: pa.Array  # unpadded, null for no value, in the order of their first rows
    of_row: pa.Array

    @classmethod
    def of(cls, column: pa.ChunkedArray) -> "Spellings":
        encoded = pc.dictionary_encode(column).combine_chunks()
        return cls(cleaned(encoded.dictionary), encoded.indices)

    @cached_property
    def rows(self) -> Ints:
        return np.bincount(self.of_row.drop_null().to_numpy(), minlength=len(self.texts))

    @cached_property
    def present(self) -> Bools:
        """Which spellings would not be gaps in a column of numbers."""
        return holds(pc.and_not(self.texts.is_valid(), pc.is_in(pc.ascii_lower(self.texts), pa.array(GAPS))))

    def count(self, chosen: Bools) -> int:
        return int(self.rows[chosen].sum())

    def spread(self, values: pa.Array) -> pa.ChunkedArray:
        """A column from one value for each spelling."""
        return pa.chunked_array([values.take(self.of_row)])

    def first(self, chosen: Bools) -> StrayValue:
        spelling = int(np.argmax(chosen))
        row = pc.index(self.of_row, spelling).as_py() + 1
        return StrayValue(row=row, value=self.texts[spelling].as_py()[:200], rows=self.count(chosen))

    def cite(self, chosen: Bools) -> str:
        cell = self.first(chosen)
        return f"row {cell.row} holds {listed([cell.value])}"
