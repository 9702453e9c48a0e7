"""What a user may tell the reader, and how much it will read. Light enough for the API process to import."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

ColumnType = Literal["integer", "number", "boolean", "text", "date", "date_dmy", "date_mdy"]
Decimal = Literal[".", ","]
Name = Annotated[str, StringConstraints(max_length=1000, pattern=r"^[^\x00]*$")]


class ReadOptions(BaseModel):
    """Each field overrules what the reader would find by itself."""

    model_config = ConfigDict(extra="forbid")

    sheet: Name | None = Field(
        None, description="A workbook's sheet, by name or by number from 1. Needed if several hold a table."
    )
    header_row: int | None = Field(
        None, ge=1, le=1000, description="The row that holds the column names, from 1, counting empty rows."
    )
    delimiter: Literal[",", ";", "\t", "|", " ", ":", "^", "~", "tab"] | None = Field(
        None, description="What separates the cells of a text file."
    )
    decimal: Decimal | None = Field(None, description="The decimal mark of numbers that are written as text.")
    encoding: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,40}$")] | None = Field(
        None, description="The encoding of a text, SPSS, Stata or SAS file, such as `utf-8` or `windows-1252`."
    )
    column_types: dict[Name, ColumnType] | None = Field(
        None,
        description="Types by column name. `date_dmy` and `date_mdy` say whether the day or the month comes first.",
    )


@dataclass(frozen=True)
class Limits:
    unpacked_bytes: int = 4 * 2**30
    rows: int = 10_000_000
    columns: int = 2000
