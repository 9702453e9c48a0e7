"""Numbers as people write them: either decimal mark, thousands, percent and currency signs."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from propensa.arrays import Bools, Floats
from propensa.table.options import Decimal
from propensa.table.profile import Reading
from propensa.table.spellings import Spellings, holds

CURRENCY = r"(?:US|CA|AU|NZ|R|C|A)?\p{Sc}|USD|EUR|GBP|CAD|AUD|CHF|SEK|NOK|DKK|PLN|kr\.?|zł"
# Accountants write a loss in brackets, and nothing as a dash beside the currency sign.
PARTS = (
    rf"^(?P<sign>[-+−–(]?) *(?P<before>{CURRENCY}|) *(?P<inner>[-−–(]?)"
    rf"(?P<digits>[0-9.,][0-9.,'’ ]*?(?:[eE][-+]?[0-9]+)?|) *(?P<after>{CURRENCY}|%|) *(?P<close>\)?)$"
)
# Full-width forms and no-break spaces. Unicode's own folding would also turn the footnote in 3.2¹ into a digit.
NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | dict.fromkeys([0xA0, 0x2009, 0x202F], ord(" "))


@dataclass(frozen=True)
class Numbers:
    """For each spelling, its value under either decimal mark: NaN if it has none."""

    point: Floats
    comma: Floats
    units: pa.Array

    @classmethod
    def of(cls, texts: pa.Array) -> "Numbers":
        if pc.all(pc.ascii_is_decimal(pc.replace_substring(pc.replace_substring(texts, ".", ""), ",", ""))).as_py():
            return cls(
                _read(texts, ".", ","), _read(texts, ",", "."), pa.repeat("", len(texts))
            )  # no signs to split off
        parts = pc.extract_regex(_narrow_characters(texts), PARTS)
        sign, before, inner, digits, after, close = parts.flatten()
        signs = pc.binary_join_element_wise(sign, inner, close, "")
        units = pc.binary_join_element_wise(before, after, "")
        negative = holds(pc.is_in(signs, pa.array(["-", "−", "–", "()"])))
        factor = np.select([negative, holds(pc.is_in(signs, pa.array(["", "+"])))], [-1.0, 1.0], np.nan)
        nothing = pc.and_(pc.and_(pc.equal(digits, ""), pc.equal(inner, "-")), pc.not_equal(before, ""))
        digits = pc.if_else(nothing, "0", digits)
        return cls(factor * _read(digits, ".", ",") + 0.0, factor * _read(digits, ",", ".") + 0.0, units)

    def shown_mark(self, cells: Spellings) -> Decimal | None:
        """The decimal mark under which more cells are numbers."""
        lead = cells.count(np.isfinite(self.point)) - cells.count(np.isfinite(self.comma))
        return None if lead == 0 else "." if lead > 0 else ","

    def under(self, mark: Decimal | None) -> Floats:
        return self.comma if mark == "," else self.point

    def two_ways(self) -> Bools:
        return np.asarray(np.isfinite(self.point) & np.isfinite(self.comma) & (self.point != self.comma))


def _narrow_characters(texts: pa.Array) -> pa.Array:
    wide = pc.invert(pc.string_is_ascii(texts)).fill_null(False)
    narrow = [text.translate(NARROW) for text in texts.filter(wide).to_pylist()]
    return pc.replace_with_mask(texts, wide, pa.array(narrow, texts.type)) if narrow else texts


def _read(digits: pa.Array, mark: str, thousands: str) -> Floats:
    grouped = rf"[1-9][0-9]{{0,2}}(([{thousands} '’][0-9]{{3}})+|([{thousands}][0-9]{{2}})+[{thousands}][0-9]{{3}})"
    pattern = rf"^(([0-9]+|{grouped})([{mark}][0-9]*)?|[{mark}][0-9]+)([eE][-+]?[0-9]+)?$"
    valid = pc.if_else(pc.match_substring_regex(digits, pattern), digits, None)
    for old, new in ((thousands, ""), (" ", ""), ("'", ""), ("’", ""), (mark, ".")):
        valid = pc.replace_substring(valid, old, new)
    return np.asarray(valid.cast(pa.float64()).to_numpy(zero_copy_only=False))


def file_mark(samples: Iterable[Spellings], reading: Reading) -> Decimal | None:
    """The decimal mark that a file's clear columns agree on, which settles columns such as 1,234 or 1.234."""
    shown = {reading.decimal} - {None}
    for cells in samples:
        if pc.any(pc.match_substring_regex(cells.texts, "[0-9][.,]|[.,][0-9]")).as_py():
            numbers = Numbers.of(cells.texts)
            mark = numbers.shown_mark(cells)
            if mark and 2 * cells.count(np.isfinite(numbers.under(mark))) > cells.count(cells.present):
                shown.add(mark)
    if "." in shown and reading.delimiter == ",":
        return "."
    return "." if shown == {"."} else "," if shown == {","} else None


def narrowed(values: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Floats as integers if all are whole, since a spreadsheet or a gap turns 12 into 12.0."""
    try:
        values[:100].cast(pa.int64())
        whole = values.cast(pa.int64())
    except pa.ArrowInvalid:
        return values
    return whole if is_exact(whole) else values


def is_exact(integers: pa.Array | pa.ChunkedArray) -> bool:
    """Whether a float, and so a JSON client, holds each of them to the last digit."""
    return all(abs(end or 0) < 2**53 for end in pc.min_max(integers).as_py().values())
