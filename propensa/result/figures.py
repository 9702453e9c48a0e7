"""The small parts that every section of a result is made of."""

import math
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


Figure = Annotated[float | None, AfterValidator(_finite)]
Count = int | None


def optional(description: str) -> Any:
    return Field(None, description=description)


def several(description: str) -> Any:
    return Field(default_factory=list, description=description)


class Interval(BaseModel):
    """A 95% interval."""

    lower: Figure = Field(description="The lower limit.")
    upper: Figure = Field(description="The upper limit.")


class ArmCounts(BaseModel):
    treated: Count = Field(description="Treated rows.")
    control: Count = Field(description="Control rows.")


class ArmFigures(BaseModel):
    treated: Figure = Field(description="For the treated.")
    control: Figure = Field(description="For the controls.")


class Quantity(BaseModel):
    """A figure with its interval."""

    estimate: Figure = Field(description="The point estimate.")
    interval: Interval | None = optional("Its 95% interval.")


class Ratio(Quantity):
    log_std_error: Figure = optional("The standard error of the ratio's logarithm.")


class Histogram(BaseModel):
    """Counts by arm in shared bins."""

    edges: list[float] = Field(description="The bins' limits: one more than there are bins.")
    treated: list[float] = Field(description="Treated rows in each bin, or their weight.")
    control: list[float] = Field(description="Control rows in each bin, or their weight.")


class Distribution(BaseModel):
    mean: Figure = optional("The mean.")
    sd: Figure = optional("The standard deviation.")
    minimum: Figure = optional("The smallest value.")
    lower_quartile: Figure = optional("The 25th percentile.")
    median: Figure = optional("The median.")
    upper_quartile: Figure = optional("The 75th percentile.")
    maximum: Figure = optional("The largest value.")
