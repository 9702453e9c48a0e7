"""The formulas of an .xlsx sheet that have no saved value, which calamine cannot tell from empty cells."""

import re
from functools import reduce
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile

import pyarrow as pa

from propensa.table.unpack import ZIP, head

PARTS = ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
# A formula's column, row and value. Only one of type "str" can have empty text for its value.
FORMULA = re.compile(
    rb'<c (?![^<>]*t="str")[^<>]*?\br="([A-Z]{1,3})([0-9]{1,7})"[^<>]*>\s*<f\b[^<]*(?:</f>)?\s*(?:<v>([^<]*))?'
)


def unsaved_formulas(data: pa.Buffer, sheet: str) -> dict[int, list[int]]:
    """Their columns by row, both from 0."""
    if head(data, 4) != ZIP:
        return {}
    with ZipFile(pa.BufferReader(data)) as archive:
        if not set(PARTS) <= set(archive.namelist()):
            return {}
        book, links = (fromstring(archive.read(part)) for part in PARTS)
        ids = {
            id for entry in book.iterfind(".//{*}sheet") if entry.get("name") == sheet for id in entry.attrib.values()
        }
        paths = [f"xl/{link.get('Target', '').removeprefix('/xl/')}" for link in links if link.get("Id") in ids]
        text = b"".join(archive.read(path) for path in paths if path in archive.namelist())
    formulas = FORMULA.findall(text) if re.search(rb"<f[ >]", text) else []
    # XlsxWriter saves 0 for every formula, and asks the spreadsheet to calculate them.
    zeros = book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None and {value for *_, value in formulas} == {b"0"}
    found: dict[int, list[int]] = {}
    for letters, row, value in formulas:
        if zeros or not value:
            column = reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)
            found.setdefault(int(row) - 1, []).append(column - 1)
    return found
