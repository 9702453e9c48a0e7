"""Leaves out the rows that are no students, and says which."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from propensa.errors import InputError
from propensa.table.layout import without_rows
from propensa.table.options import ReadOptions
from propensa.table.profile import LeftOutRow, Reading
from propensa.table.summaries import DOUBT, find_summaries

MOST_REPORTED = 1000


def student_rows(table: pa.Table, reading: Reading, options: ReadOptions) -> pa.Table:
    """The untyped table without them. They go into `reading`, whose `footer_rows` are notes already cut off."""
    last = len(table) + reading.footer_rows
    for field in ("skip_rows", "keep_rows"):
        if (row := max(getattr(options, field) or [0])) > last:
            raise InputError("unknown_row", f"'{field}' names row {row}, but there are {last} data rows.", f"/{field}")
    kept = set(options.keep_rows or [])
    skipped = dict.fromkeys(options.skip_rows or [], "skipped")
    reasons = dict.fromkeys(_repeated_headers(table), "heading") | skipped
    rest, positions = without_rows(table, [row - 1 for row in reasons if row <= len(table)])
    summaries = {i: why for i, why in find_summaries(rest).items() if positions[i] + 1 not in kept}
    found = {int(positions[i]) + 1: why for i, why in summaries.items()}
    # A data frame has no `reading` that would show what was left out.
    if doubts := sorted(row for row, why in (reasons | found).items() if why == DOUBT or _unasked(why, reading)):
        message = (
            f"Data row {doubts[0]} looks like a total, an average, points possible or a heading, rather than a "
            f"student. Set 'skip_rows' to {sorted({*doubts[:50], *skipped})} to leave such rows out, "
            "or list those that are students under 'keep_rows'."
        )
        raise InputError("summary_row", message, "/skip_rows")
    reasons = dict.fromkeys(range(len(table) + 1, last + 1), "note") | reasons | found
    reading.left_out = [LeftOutRow(row=row, reason=reasons[row]) for row in sorted(reasons)[:MOST_REPORTED]]
    reading.left_out_rows = len(reasons)
    reading.footer_rows = next(count for count in range(last + 1) if last - count not in reasons)
    return without_rows(rest, list(summaries))[0]


def _unasked(reason: str, reading: Reading) -> bool:
    return reading.format == "frame" and reason != "skipped"


def _repeated_headers(table: pa.Table) -> list[int]:
    """As in files that were joined end to end."""
    if table.num_columns < 2 or set(table.schema.types) != {pa.string()}:
        return []
    rows = np.arange(len(table))
    for name, column in zip(table.column_names, table.columns, strict=True):
        cells = column if len(rows) == len(table) else column.take(rows)
        rows = rows[np.asarray(pc.equal(pc.utf8_trim(cells, " \ufeff"), name).fill_null(False))]
        if not len(rows):
            break
    return list((rows + 1).tolist())
