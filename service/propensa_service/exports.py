"""Turning stored output into files. The API's children run most of this, so it imports little."""

from collections.abc import Iterator
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from propensa.result import Result
from propensa.table.export import write_csv
from propensa_store import analyses, parquet
from propensa_store.database import open_database
from propensa_store.keys import Actor
from propensa_store.settings import Settings


def _as_csv(table: pa.Table) -> bytes:
    sink = BytesIO()
    write_csv(table, sink)
    return sink.getvalue()


def columns_as_csv(columns: dict[str, list[Any]]) -> bytes:
    return _as_csv(pa.table(columns))


def _row_tables(settings: Settings, actor: Actor, id: str) -> Iterator[pa.Table]:
    _, chunks = analyses.export_rows(open_database(settings), actor, id)
    return (parquet.decode(chunk.data) for chunk in chunks)


def rows_as_csv(settings: Settings, actor: Actor, id: str, path: Path) -> None:
    with path.open("wb") as file:
        for number, table in enumerate(_row_tables(settings, actor, id)):
            text = _as_csv(table)
            file.write(text.partition(b"\n")[2] if number else text)  # one header in all


def rows_as_parquet(settings: Settings, actor: Actor, id: str, path: Path) -> None:
    tables = _row_tables(settings, actor, id)
    first = next(tables)
    with pq.ParquetWriter(path, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def report(settings: Settings, id: str, title: str | None) -> bytes:
    from propensa_service.report import render_report

    result = Result.model_validate_json(analyses.result_document(open_database(settings), id))
    return render_report(result, title=title, min_cell=settings.min_cell).encode()
