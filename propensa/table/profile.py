"""How a table was read and what its columns hold. Light enough for the API process to import."""

from pydantic import BaseModel, Field


class ValueCount(BaseModel):
    value: str = Field(
        description="The value as text. Spellings that differ only in case or padding are one."
    )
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


class TableProfile(BaseModel):
    rows: int = Field(description="Data rows.")
    columns: list[ColumnProfile] = Field(description="The columns, in the file's order.")
