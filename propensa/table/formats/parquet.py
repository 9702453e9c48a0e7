"""Parquet."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from propensa.table.limits import check_bytes, check_shape
from propensa.table.options import Limits, ReadOptions
from propensa.table.profile import Reading


def read_parquet(data: pa.Buffer, options: ReadOptions, limits: Limits) -> tuple[pa.Table, Reading]:
    file = pq.ParquetFile(pa.BufferReader(data))
    about = file.metadata
    check_shape(about.num_rows, about.num_columns, limits)
    check_bytes(sum(about.row_group(number).total_byte_size for number in range(about.num_row_groups)), limits)
    parts, size = [], 0
    for batch in file.iter_batches(8192):  # repeated text is stored once, so its size shows only now
        size += sum(map(_unpacked_bytes, batch.columns))
        check_bytes(size, limits)
        parts.append(batch)
    table = pa.Table.from_batches(parts, file.schema_arrow)
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    return table.select([i for i, n in enumerate(table.column_names) if n != "__index_level_0__"]), Reading(
        format="parquet"
    )


def _unpacked_bytes(column: pa.Array) -> int:
    if pa.types.is_dictionary(column.type):  # Parquet keeps this type only for text
        return int(pc.sum(pc.binary_length(column.dictionary).take(column.indices), min_count=0).as_py())
    return int(column.nbytes)
