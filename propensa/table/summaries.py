"""Rows that are no students, told by their content: headings, notes, and statistics of the other rows.

A summary must both look out of place and agree with the other rows beyond chance. The thresholds are held by the
seeded tables of tests/table/test_rows.py, of which no student may be lost.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from propensa.arrays import Bools, Floats, Ints
from propensa.table.layout import MOST_FOOTER_ROWS, blank_rows, without_rows
from propensa.table.looks import BLANK, CODE, WORD, Looks, parse_cells

SAMPLE_BLOCKS, BLOCK_ROWS = 10, 25
SEEDS = 3  # rows tried as the pattern of subtotals
HAND_MADE_ROWS = 10_000  # up to here a lone subtotal is looked for too, which costs a pass over the first columns
MOST_COLUMNS = 12  # enough arithmetic to rule out chance
WEAK, FAIR, STRONG = 0.05, 1e-3, 1e-4  # how unlikely an agreement is by chance
DOUBT = "doubt"


def find_summaries(table: pa.Table) -> dict[int, str]:
    """The reason by position: `heading`, `note`, `summary` or `DOUBT`. A plain table costs only a sample."""
    found = dict.fromkeys(_group_titles(table), "heading")
    table, rows = without_rows(table, list(found))
    while len(table) > 2:
        sampled, looks = _sample(table)
        explained, others = next(_subtotals(table, looks), (None, None))
        if explained is None:
            return found | {int(rows[row]): reason for row, reason in _ends(table, sampled, looks).items()}
        found |= dict.fromkeys(rows[others].tolist(), DOUBT) | dict.fromkeys(rows[explained].tolist(), "summary")
        table, kept = without_rows(table, explained)  # subtotals may be nested
        rows = rows[kept]
    return found


def _group_titles(table: pa.Table) -> list[int]:
    """Rows such as `Section A`: words among the first column's IDs, nothing beside them, and students below."""
    if table.num_columns < 3 or len(table) > HAND_MADE_ROWS or not len(bare := blank_rows(table.columns[1:])):
        return []
    looks = Looks.of(table.select([0]))
    above = bare < np.flatnonzero(looks.ids).max(initial=0)
    return list(bare[above & (looks.kinds[bare, 0] == WORD)].tolist())


def _sample(table: pa.Table) -> tuple[Ints, Looks]:
    rows = np.arange(len(table))
    if len(table) > SAMPLE_BLOCKS * BLOCK_ROWS:
        starts = np.linspace(0, len(table) - BLOCK_ROWS, SAMPLE_BLOCKS).astype(int)
        rows = (starts[:, None] + np.arange(BLOCK_ROWS)).ravel()
        if len(table) <= HAND_MADE_ROWS:
            rows = np.union1d(rows, _oddest(Looks.of(table.select(range(table.num_columns)[:MOST_COLUMNS]))))
        runs = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
        table = pa.concat_tables(table.slice(run[0], len(run)) for run in runs).combine_chunks()
    return rows, Looks.of(table)


def _oddest(looks: Looks) -> Ints:
    """The rows with the most cells out of place. Gaps are too common to count, but where the ID should be."""
    odd = (looks.unusual & (looks.kinds != BLANK)) | looks.outliers
    cells = (odd.sum(1) + looks.unusual[:, 0]) * (np.isfinite(looks.values) & looks.measures).any(1)
    rows = np.argsort(-cells, kind="stable")[:SEEDS]
    return rows[cells[rows] > 1]


def _numbers(table: pa.Table, columns: Ints) -> Floats:
    return np.hstack([parse_cells(table.select([column]))[0] for column in columns.tolist()])


def _rounding(values: Floats) -> Floats:
    """Half a unit of the last digit shown."""
    digits = np.sum([np.abs(np.round(values, places) - values) > 1e-12 * np.abs(values) for places in range(6)], 0)
    return np.asarray(0.5001 * 10.0**-digits)


def _totals(cells: Floats, sums: Floats, counts: Floats, spread: Floats) -> tuple[Bools, Bools]:
    """Which cells are the sum or the count, and which the mean. The rows themselves may have been rounded."""
    rounding, slack = _rounding(cells), 0.01 * spread * np.sqrt(counts)
    is_mean = np.abs(cells * counts - sums) <= rounding * counts + slack
    return (np.abs(cells - sums) <= rounding + slack) | (cells == counts), is_mean


def _chance(cells: Floats, center: Floats, spread: Floats) -> Floats:
    """Roughly how often a student's number would hit a given one."""
    rounding = _rounding(cells)
    return np.asarray(rounding / np.fmax(rounding, np.fmax(spread, np.abs(cells - center))))


def _lookalikes(table: pa.Table, looks: Looks, seed: int) -> Ints:
    """The table's rows that are out of place as this row of the sample is; none if it has a student's looks."""
    labels = looks.unusual[seed] & ~looks.outliers[seed]
    outliers = looks.outliers[seed] & looks.measures
    odd = (labels & (~looks.measures | looks.flags)).any() or 2 * outliers.sum() > looks.measures.sum()
    own = (looks.familiar[seed] | (looks.flags & ~looks.unusual[seed])).sum() > 2 * (labels | outliers).sum()
    if own or looks.ids[seed].any() or not (odd or (outliers & looks.flags).any()):
        return np.zeros(0, np.int64)
    # A subtotal's number may happen to look like a student's, so its labels and blanks come first.
    columns = [Looks.of(table.select([c])) for c in np.flatnonzero(labels if labels.any() else outliers)[:3].tolist()]
    if labels.any():
        return np.flatnonzero(np.all([column.unusual for column in columns], axis=0))
    return np.flatnonzero(np.mean([column.outliers for column in columns], axis=0) > 0.5)


def _subtotals(table: pa.Table, looks: Looks) -> Iterator[tuple[Ints, Ints]]:
    """Rows that sum or average the rows above or below them, and the others that look the same.

    The first or the last group has one too, so a row near an end shows what to look for.
    """
    measured = np.isfinite(looks.values) & looks.measures
    rows = np.flatnonzero(measured.any(1))
    oddest = _oddest(looks)
    for seed in dict.fromkeys((*rows[::-1][:SEEDS], *rows[:1], *oddest)):
        members = _lookalikes(table, looks, seed)
        lone = len(members) == 1 and seed in oddest and SEEDS <= members[0] < len(table) - SEEDS
        if not (lone or 2 <= len(members) <= len(table) / 3 + 1):
            continue
        values = _numbers(table, np.flatnonzero(measured[seed])[:MOST_COLUMNS])
        cells, students = values[members], np.ma.masked_invalid(np.delete(values, members, axis=0))
        values[members] = np.nan
        center, spread = students.mean(0).filled(0), students.std(0).filled(0)
        starts = np.r_[0, members]
        sums, counts = np.add.reduceat(np.nan_to_num(values), starts), np.add.reduceat(np.isfinite(values) * 1, starts)
        for groups in (slice(None, -1), slice(1, None)):
            agree = np.logical_or(*_totals(cells, sums[groups], counts[groups], spread)) & (counts[groups] > 0)
            explained = agree.sum(1) >= 0.75 * np.isfinite(cells).sum(1).clip(1)
            telling = explained & (counts[groups].max(1) > 1)
            chance = np.log10(_chance(cells, center, spread)[agree & telling[:, None]]).sum()
            if telling.sum() >= max(2 - lone, len(members) / 2) and chance < min(np.log10(STRONG), -telling.sum()):
                yield members[explained], members[~explained]


def _ends(table: pa.Table, sampled: Ints, looks: Looks) -> dict[int, str]:
    rare = looks.rare()
    measures = np.where(looks.measures, looks.values, np.nan)
    highest = measures >= np.fmax.reduce(measures)
    suspect = rare.any(1) | ((highest & (highest.sum(0) == 1)).sum(1) > 1)
    suspect[0] |= highest[0].sum() == np.isfinite(measures[0]).sum()
    most = min(MOST_FOOTER_ROWS, len(sampled) // 2)
    top, bottom = (int(np.cumprod(end[:most]).sum()) for end in (suspect, suspect[::-1]))
    found: dict[int, str] = {}
    for i in (*reversed(range(top)), *range(len(sampled) - bottom, len(sampled))):
        row = int(sampled[i])
        others = np.zeros(len(table), bool)
        others[slice(row + 1, len(table) - bottom) if i < top else slice(row)] = True
        others[list(found)] = False
        if reason := _judge(table, others, looks, i, rare[i], i < top):
            found[row] = reason
    return found


def _judge(table: pa.Table, others: Bools, looks: Looks, row: int, rare: Bools, on_top: bool) -> str | None:
    """`rare` marks the row's cells that are out of place, and `others` the rows that it might summarise."""
    kinds, own = looks.kinds[row], int(looks.familiar[row].sum() + looks.ids[row].sum())  # a student's own cells
    labels = rare & (kinds >= CODE)
    columns = np.flatnonzero(np.isfinite(looks.values[row]) & looks.measures)[:MOST_COLUMNS]
    if not len(columns):
        wordy = looks.measures.any() and not own and (labels if on_top else rare).any()
        return ("heading" if on_top else "note") if wordy else None
    if not others.any():
        return None
    cells, rows = looks.values[row, columns], _numbers(table, columns)[others]
    fit = _best_fit(cells, rows, looks.flags[columns], on_top)
    own += fit.flags
    anonymous = fit.sums or (labels | (rare & ~looks.measures)).any()
    if own and (not anonymous or own > rare.sum() + fit.sums):
        return None
    if fit.sums and fit.chance < STRONG:
        return "summary"
    # Someone has the best marks, so a maximum tells less than a sum or a mean does.
    signs = int(anonymous > 0) + int(fit.is_total and rare.any()) + int(anonymous and rare.sum() > 1)
    if not own and signs and fit.chance < (WEAK if signs > 1 else FAIR):
        return "summary"
    if not own and labels.any() and (fit.chance < 1 or (rare & (kinds == BLANK)).any()):
        return DOUBT  # such as a total of other rows than these
    if on_top and not own and (rare & looks.ids.any(0)).any() and not (rows > cells).any():
        return DOUBT  # full marks and no ID, though in too few columns to rule out chance
    if own < rare.sum() and (anonymous or (not own and fit.is_total and rare.sum() > 1)):
        return DOUBT if fit.chance < WEAK else None
    named = ((kinds != BLANK) & ~looks.measures).any()  # such a row of full marks may as well be a student's
    return DOUBT if named and fit.chance < (STRONG if own else FAIR) else None


class Fit(NamedTuple):
    chance: float  # that a student's row would agree as well; 1 if most cells do not agree
    is_total: bool  # sums, counts and means, and no other statistic
    sums: int  # cells that are sums, and above every student's number
    flags: int  # cells of 0 or 1 that the statistic does not explain


def _best_fit(cells: Floats, rows: Floats, flags: Bools, on_top: bool) -> Fit:
    """How well the cells agree with any one statistic of the rows."""
    values = np.ma.masked_invalid(rows)
    center, spread, high = (figure.filled(np.nan) for figure in (values.mean(0), values.std(0), values.max(0)))
    sums, counts = values.sum(0).filled(0), values.count(0).astype(float)
    is_sum, is_mean = _totals(cells, sums, counts, spread)
    is_flag = flags & np.isin(cells, (0, 1))
    figures = (np.ma.median(values, 0), values.min(0), high, values.std(0, ddof=1), spread)
    readings = [np.where(is_flag, (cells == sums) | (cells == center), is_sum | is_mean)]
    readings += [np.abs(cells - np.ma.filled(figure, np.nan)) <= _rounding(cells) for figure in figures]
    readings += [cells >= high] * on_top  # points possible
    ties = (rows == cells).sum(0)
    odds = [np.fmax(_chance(cells, center, spread), ties / len(rows)), *[(ties + 1) / (len(rows) + 1)] * 6]
    chances = [each[agree].prod() if agree.mean() > 0.5 else 1 for agree, each in zip(readings, odds, strict=False)]
    best = int(np.argmin(chances)) if len(cells) > 1 else 0
    above = int((is_sum & (cells > high)).sum()) if best == 0 else 0
    return Fit(chances[best], best == 0, above, int((is_flag & ~readings[best]).sum()))
