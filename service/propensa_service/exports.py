"""Turning stored output into files. The API's children run most of this, so it imports little."""

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from propensa.table.export import write_csv
from propensa_store import parquet

from propensa.result import Result


def _as_csv(table: pa.Table) -> bytes:
    sink = BytesIO()
    write_csv(table, sink)
    return sink.getvalue()


def columns_as_csv(columns: dict[str, list[Any]]) -> bytes:
    return _as_csv(pa.table(columns))


def rows_as_csv(chunks: Sequence[bytes], path: Path) -> None:
    with path.open("wb") as file:
        for number, chunk in enumerate(chunks):
            text = _as_csv(parquet.decode(chunk))
            file.write(text.partition(b"\n")[2] if number else text)  # one header in all


def rows_as_parquet(chunks: Sequence[bytes], path: Path) -> None:
    with pq.ParquetWriter(path, pq.read_schema(pa.BufferReader(chunks[0]))) as writer:
        for chunk in chunks:
            writer.write_table(parquet.decode(chunk))


def report(document: str, title: str | None, min_cell: int) -> str:
    from propensa_service.report import render_report

    return render_report(Result.model_validate_json(document), title=title, min_cell=min_cell)
