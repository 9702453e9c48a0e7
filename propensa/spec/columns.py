"""The spec's treatment, outcomes, period and filters."""

from typing import Literal, Self

from pydantic import Field, model_validator

from propensa.spec.fields import Column, Strict, Value


class TreatmentSpec(Strict):
    """Who took part."""

    column: Column = Field(description="The column that says who took part.", examples=["tutoring"])
    treated: Value | None = Field(
        None, description="The value that means treated. Optional for 0/1, true/false and yes/no."
    )
    control: Value | None = Field(
        None,
        description="The value that means control. Needed with more than two values; other rows are excluded.",
    )
    blank: Literal["control", "exclude"] | None = Field(
        None,
        description="What a row with no value is. By default `control` if the column holds one value besides its "
        "blanks, else `exclude`.",
    )


class OutcomeSpec(Strict):
    """What the intervention should change."""

    column: Column = Field(description="A column measured after the treatment.", examples=["gpa"])
    event: Value | None = Field(
        None,
        description="Makes the outcome binary: this value against all others. Optional for 0/1, true/false and yes/no.",
    )
    blank: Literal["no_event", "exclude"] | None = Field(
        None,
        description="What a row with no value is. By default `no_event` if the column holds one value besides its "
        "blanks, else `exclude`.",
    )
    role: Literal["outcome", "placebo"] = Field(
        "outcome",
        description="A `placebo` came before the treatment. It is no finding, and an effect on it makes the "
        "others unreliable.",
    )


class PeriodSpec(Strict):
    """The term of each row."""

    column: Column = Field(description="The column that names the term.", examples=["term"])
    order: list[Value] = Field(
        default_factory=list, max_length=1000, description="The terms, earliest first, if their names do not show it."
    )


class Filter(Strict):
    """A condition that a row must meet to be analysed."""

    column: Column = Field(description="The column to test.")
    op: Literal["in", "not_in", "gte", "lte", "not_missing"] = Field(
        description="The test. A row with no value passes only `not_in`."
    )
    values: list[Value] = Field(
        default_factory=list, max_length=10_000, description="The values for `in` and `not_in`."
    )
    value: Value | None = Field(None, description="The bound for `gte` and `lte`: a number or an ISO date.")

    @model_validator(mode="after")
    def _has_operands(self) -> Self:
        given = len(self.operands)
        if self.op in ("in", "not_in") and given == 0:
            raise ValueError(f"'{self.op}' needs at least one entry in 'values'")
        if self.op in ("gte", "lte") and given != 1:
            raise ValueError(f"'{self.op}' needs exactly one bound, in 'value'")
        if self.op == "not_missing" and given:
            raise ValueError("'not_missing' takes no values")
        return self

    @property
    def operands(self) -> list[Value]:
        return self.values if self.value is None else [*self.values, self.value]
