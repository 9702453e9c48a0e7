"""Excel (.xlsx, .xlsm, .xlsb, .xls) and OpenDocument sheets."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, MergedCellsNotSupported, SheetTypeEnum, SheetVisibleEnum

from propensa.errors import InputError, listed
from propensa.table.cells import from_rows
from propensa.table.formats.formulas import unsaved_formulas
from propensa.table.header import find_header
from propensa.table.layout import HEAD_ROWS, MOST_FOOTER_ROWS, data_rows, empty_file
from propensa.table.limits import check_shape
from propensa.table.options import Limits, ReadOptions
from propensa.table.profile import Reading
from propensa.table.spellings import UNSAVED

Merges = list[tuple[tuple[int, int], tuple[int, int]]]


def read_workbook(data: pa.Buffer, options: ReadOptions, limits: Limits) -> tuple[pa.Table, Reading]:
    with CalamineWorkbook.from_filelike(pa.BufferReader(data)) as workbook:
        sheet, merges = _only_table(workbook) if options.sheet is None else _named(workbook, options.sheet)
    if not sheet.height:
        raise empty_file()
    check_shape(sheet.height - HEAD_ROWS - MOST_FOOTER_ROWS, sheet.width, limits)
    rows = _rows(sheet, merges, unsaved_formulas(data, sheet.name))
    first = list(islice(rows, (options.header_row or 0) + HEAD_ROWS))
    position = find_header(first, options.header_row)
    header = first[position]
    table = data_rows(header, from_rows(chain(first[position + 1 :], rows), len(header)))
    return table, Reading(format="excel", sheet=sheet.name, header_row=position + 1)


def _named(workbook: CalamineWorkbook, wanted: str) -> tuple[CalamineSheet, Merges]:
    names = workbook.sheet_names
    known = {str(number): name for number, name in enumerate(names, 1)}
    known |= {name.strip().casefold(): name for name in names}
    if (name := known.get(wanted.strip().casefold())) is None:
        message = f"The workbook has no sheet '{wanted}'. Its sheets are {listed(names, 30)}."
        raise InputError("unknown_sheet", message, "/sheet")
    return _load(workbook, name)


def _only_table(workbook: CalamineWorkbook) -> tuple[CalamineSheet, Merges]:
    shown = [
        _load(workbook, about.name)
        for about in workbook.sheets_metadata
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
    ]
    used = [(sheet, merges) for sheet, merges in shown if sheet.height > 1]
    # An analysis needs a treatment, an outcome and a covariate, so anything narrower is notes.
    tables = [(sheet, merges) for sheet, merges in used if sheet.width >= 3] or used
    if len(tables) > 1:
        message = f"The sheets {listed([sheet.name for sheet, _ in tables], 30)} each hold a table. Set 'sheet' to one."
        raise InputError("sheet_needed", message, "/sheet")
    if not tables:
        raise empty_file()
    return tables[0]


def _rows(sheet: CalamineSheet, merges: Merges, unsaved: dict[int, list[int]]) -> Iterator[list[Any]]:
    """Rows from the sheet's first. A cell that is merged downwards gives its value to each of its rows."""
    left = sheet.start[1] if sheet.start else 0
    merged: dict[int, list[tuple[int, int]]] = {}
    for (top, column), (bottom, _) in merges:
        if 0 <= column - left < sheet.width:
            merged.setdefault(top, []).append((column - left, bottom))
    carried: list[tuple[int, int, Any]] = []
    for number, row in enumerate(sheet.iter_rows(empty_as_none=True)):
        for column in unsaved.get(number, ()):
            if 0 <= column - left < sheet.width:
                row[column - left] = UNSAVED
        if carried or number in merged:
            carried = [entry for entry in carried if entry[1] >= number]
            carried += [(column, bottom, row[column]) for column, bottom in merged.get(number, [])]
            for column, _, value in carried:
                row[column] = value
        yield row


def _load(workbook: CalamineWorkbook, name: str) -> tuple[CalamineSheet, Merges]:
    try:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # OpenDocument
        return workbook.get_sheet_by_name(name, load_merged_cells=False), []
    return sheet, sheet.merged_cell_ranges
