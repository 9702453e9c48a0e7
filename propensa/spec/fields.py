"""The types that every part of a spec is made of."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field


def _storable(text: str) -> str:
    if "\0" in text:
        raise ValueError("must not contain a NUL character")
    return text


Text = Annotated[str, Field(max_length=500), AfterValidator(_storable)]
Column = Annotated[str, Field(min_length=1, max_length=500), AfterValidator(_storable)]
Value = bool | int | float | Text


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)
