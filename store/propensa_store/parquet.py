"""Tables to and from the Parquet files that the database holds."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq

from propensa_store.jobs import RowChunk

CHUNK_ROWS = 50_000


def _encode(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="snappy", write_statistics=False)
    return sink.getvalue()


def decode(file: bytes) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(file)).read(use_threads=False)


def split_columns(table: pa.Table) -> list[memoryview]:
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        files = pool.map(lambda number: _encode(table.select([number])), range(table.num_columns))
        return [memoryview(file).cast("B") for file in files]


def join_columns(files: Sequence[bytes]) -> pa.Table:
    parts = [decode(file) for file in files]
    schema = pa.schema([part.field(0) for part in parts], parts[0].schema.metadata)
    return pa.table([part.column(0) for part in parts], schema=schema)


def split_rows(table: pa.Table) -> list[RowChunk]:
    parts = ((start, table.slice(start, CHUNK_ROWS)) for start in range(0, table.num_rows, CHUNK_ROWS))
    return [RowChunk(start, start + part.num_rows, _encode(part).to_pybytes()) for start, part in parts]
