"""What typing found out about a column. It travels in the column's Arrow metadata, also through Parquet."""

import pyarrow as pa
from pydantic import BaseModel

from propensa.table.options import Decimal
from propensa.table.profile import StrayValue

KEY = b"propensa"


class Marks(BaseModel):
    stray: StrayValue | None = None
    ambiguity: str | None = None
    note: str | None = None
    decimal: Decimal | None = None  # the file's, for typing the column again
    categorical: bool = False
    all_real: bool = False  # the user says that no value is a code for a gap

    @classmethod
    def of(cls, field: pa.Field) -> "Marks":
        return cls.model_validate_json((field.metadata or {}).get(KEY, b"{}"))

    def field(self, name: str, kind: pa.DataType) -> pa.Field:
        text = self.model_dump_json(exclude_defaults=True)
        return pa.field(name, kind, metadata=None if text == "{}" else {KEY: text})
