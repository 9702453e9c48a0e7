"""How a table was read and what its columns hold. Light enough for the API process to import."""

from pydantic import BaseModel, Field


class ValueCount(BaseModel):
    value: str = Field(description="The value as text. Spellings that differ only in case or padding are one.")
    rows: int = Field(description="How many rows hold it.")


class StrayValue(BaseModel):
    """The first cell that is no number in a column that otherwise holds numbers."""

    row: int = Field(description="Its data row, from 1.")
    value: str = Field(description="What the cell holds.")
    rows: int = Field(description="How many cells of the column are no number.")


class ColumnProfile(BaseModel):
    name: str = Field(description="The column's name, without padding.")
    type: str = Field(description="How it was read: `integer`, `number`, `boolean`, `date` or `text`.")
    missing: int | None = Field(description="Rows with no value; null where masked.")
    distinct: int | None = Field(description="Different values; null where masked.")
    values: list[ValueCount] | None = Field(
        None, description="Every value with its count, commonest first, if there are at most 50."
    )
    minimum: float | None = Field(None, description="The smallest number.")
    maximum: float | None = Field(None, description="The largest number.")
    stray: StrayValue | None = Field(None, description="Set where words keep a column from being numeric.")
    ambiguity: str | None = Field(
        None,
        description="Why the column has two readings, and how to choose. Until then it cannot be analysed.",
    )
    note: str | None = Field(None, description="What the reader made of its spelling, such as the order of dates.")
    categorical: bool = Field(
        False, description="The file stores its numbers as a factor, so as a covariate they are categories."
    )


class LeftOutRow(BaseModel):
    row: int = Field(description="Its place among the rows below the header, from 1, as `skip_rows` counts.")
    reason: str = Field(
        description="`skipped` as asked, `summary` of other rows, `heading` such as units or a repeated header, "
        "or `note` below the data."
    )


class Reading(BaseModel):
    """How the file was read. The upload's fields of the same names overrule it."""

    format: str = Field(description="`csv`, `excel`, `parquet`, `json`, `spss`, `stata` or `sas`.")
    encoding: str | None = Field(None, description="How its bytes became text.")
    delimiter: str | None = Field(None, description="What separates its cells.")
    decimal: str | None = Field(None, description="The decimal mark that its numbers show, if they do.")
    sheet: str | None = Field(None, description="The workbook's sheet that was read.")
    header_row: int | None = Field(None, description="The row of the column names, from 1.")
    footer_rows: int = Field(0, description="Rows of totals or notes below the data, which were left out.")
    left_out: list[LeftOutRow] = Field(
        default_factory=list, description="The rows that were left out, in the file's order; at most 1,000."
    )
    left_out_rows: int = Field(0, description="How many rows were left out in all.")


class TableProfile(BaseModel):
    rows: int = Field(description="Data rows.")
    columns: list[ColumnProfile] = Field(description="The columns, in the file's order.")
    reading: Reading | None = Field(None, description="How the file was read.")
