"""JSON records and JSON Lines."""

import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import pyarrow as pa
from pydantic_core import from_json

from propensa.errors import InputError
from propensa.table.cells import batches, stack, to_array
from propensa.table.limits import check_shape
from propensa.table.options import Limits, ReadOptions
from propensa.table.profile import Reading
from propensa.table.unpack import head

RECORD_A_LINE = re.compile(rb"\s*\{[^\n]*\}[ \t\r]*\n\s*\{")
EXPECTED = 'Send a list of records, such as [{"id": 1, "gpa": 3.2}], or one record a line.'


def read_records(data: pa.Buffer, options: ReadOptions, limits: Limits) -> tuple[pa.Table, Reading]:
    records = _lines(data) if RECORD_A_LINE.match(head(data, 2**20)) else _listed(_parse(data.to_pybytes()))
    parts: list[tuple[int, dict[str, pa.Array]]] = []
    names: dict[str, None] = {}
    rows = 0
    for batch in batches(records):
        if set(map(type, batch)) != {dict}:
            raise InputError("unreadable_file", f"The JSON holds items that are no records. {EXPECTED}", "/file")
        parts.append((len(batch), dict(_columns(batch, "", limits))))
        names |= dict.fromkeys(parts[-1][1])
        rows += len(batch)
        check_shape(rows, len(names), limits)
    columns = {name: stack([part.get(name, pa.nulls(size)) for size, part in parts]) for name in names}
    parents = {name.rpartition(".")[0] for name in names}  # a nested object that is null in a whole batch
    kept = {name: column for name, column in columns.items() if name not in parents or column.null_count < rows}
    return pa.table(kept), Reading(format="json")


def _parse(text: bytes, line: int | None = None) -> Any:
    try:
        return from_json(text)
    except ValueError as error:
        why = str(error) if line is None else str(error).replace("at line 1 ", f"at line {line} ")
        raise InputError("invalid_json", f"The file is no valid JSON: {why}. {EXPECTED}", "/file") from None


def _lines(data: pa.Buffer) -> Iterator[Any]:
    for number, line in enumerate(io.BufferedReader(pa.BufferReader(data), 2**20), 1):
        if text := line.strip():
            yield _parse(text, number)


def _listed(document: Any) -> Iterable[Any]:
    """The records of a list, of an envelope around one list, or of an object of columns as pandas writes it."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    members = list(document.values())
    lists = [member for member in members if isinstance(member, list) and member and isinstance(member[0], dict)]
    if len(lists) == 1:
        return lists[0]
    if not lists and all(isinstance(member, list) and len(member) == len(members[0]) for member in members):
        return (dict(zip(document, row, strict=True)) for row in zip(*members, strict=True))
    index = members[0].keys() if members and isinstance(members[0], dict) else ()
    same_index = all(isinstance(member, dict) and member.keys() == index for member in members)
    if same_index and all(key.isdecimal() for key in index):
        return ({name: cells[key] for name, cells in document.items()} for key in index)
    raise InputError("unreadable_file", f"The JSON is an object without one list of records. {EXPECTED}", "/file")


def _columns(records: list[dict[str, Any]], prefix: str, limits: Limits) -> Iterator[tuple[str, pa.Array]]:
    """A nested object's fields become columns such as `address.city`."""
    keys = dict.fromkeys(chain.from_iterable(records))
    check_shape(0, len(keys), limits)
    for key in keys:
        values = [record.get(key) for record in records]
        nested = isinstance(next((value for value in values if value is not None), None), dict)
        if nested and all(value is None or isinstance(value, dict) for value in values):
            yield from _columns([value or {} for value in values], f"{prefix}{key}.", limits)
        else:
            yield prefix + key, to_array(values)
