"""A file as a typed table with its profile."""

from pathlib import Path

import pyarrow as pa
import pyarrow.csv as csv

from propensa.table.describe import profile_table
from propensa.table.options import Limits, ReadOptions
from propensa.table.profile import TableProfile


def read_table(path: Path, name: str, options: ReadOptions, limits: Limits) -> tuple[pa.Table, TableProfile]:
    table = csv.read_csv(path, convert_options=csv.ConvertOptions(strings_can_be_null=True))
    return table, profile_table(table)
