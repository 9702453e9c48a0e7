"""What a user may tell the reader, and how much it will read. Light enough for the API process to import."""

import json
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, field_validator

ColumnType = Literal["integer", "number", "boolean", "text", "date", "date_dmy", "date_mdy"]
Decimal = Literal[".", ","]
Name = Annotated[str, StringConstraints(max_length=1000, pattern=r"^[^\x00]*$")]
Rows = Annotated[list[Annotated[int, Field(ge=1, le=2**31 - 1, strict=True)]], Field(max_length=100_000)]
# Numbers are taken as their text, so that clients need no union.
Codes = Annotated[list[Annotated[str, Field(max_length=500, coerce_numbers_to_str=True)]], Field(max_length=100)]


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
    missing_values: dict[Name, Codes] | None = Field(
        None,
        description='By column name, the numbers or words that mean a gap, such as `{"hs_gpa": [999]}`. '
        "An empty list says that every value of the column is real.",
    )
    skip_rows: Rows | None = Field(
        None, description="Data rows to leave out. The first row below the header is 1; empty rows do not count."
    )
    keep_rows: Rows | None = Field(
        None, description="Data rows that are students although they look like summaries, counted as in `skip_rows`."
    )

    @field_validator("column_types", "missing_values", "skip_rows", "keep_rows", mode="before")
    @classmethod
    def _from_form_text(cls, value: Any) -> Any:
        """A form's field is JSON text. A list may also come as `1,2`, or as one field for each entry."""
        try:
            if isinstance(value, list) and all(isinstance(part, str) for part in value):
                value = f"[{','.join(filter(None, (part.strip(' []') for part in value)))}]"
            return json.loads(value) if isinstance(value, str) else value
        except (ValueError, RecursionError):
            raise ValueError('must be JSON, such as {"gpa": [999]} for columns or [1, 2] for rows') from None


@dataclass(frozen=True)
class Limits:
    unpacked_bytes: int = 4 * 2**30
    rows: int = 10_000_000
    columns: int = 2000
