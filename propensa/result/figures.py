"""The small parts that every section of a result is made of."""

import math
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, Field

from propensa.result.disclosure import Kind


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


Figure = Annotated[float | None, AfterValidator(_finite)]

# A field's type also says what a viewer gets of it.
T = TypeVar("T")
Public = Annotated[T, Kind.PUBLIC]
Never = Annotated[T, Kind.NEVER]
Count = Annotated[int | None, Kind.COUNT]
Estimated = Annotated[Figure, Kind.ESTIMATE]
Scaled = Annotated[Figure, Kind.SCALED]
Limit = Annotated[Figure, Kind.LIMIT]
PValue = Annotated[Figure, Kind.P_VALUE]
Mean = Annotated[Figure, Kind.MEAN]
ControlMean = Annotated[Figure, Kind.CONTROL_MEAN]
Spread = Annotated[Figure, Kind.SPREAD]
Share = Annotated[Figure, Kind.SHARE]


def optional(description: str) -> Any:
    return Field(None, description=description)


def several(description: str) -> Any:
    return Field(default_factory=list, description=description)


class Interval(BaseModel):
    """A 95% interval."""

    lower: Limit = Field(description="The lower limit.")
    upper: Limit = Field(description="The upper limit.")


class ArmCounts(BaseModel):
    treated: Count = Field(description="Treated rows.")
    control: Count = Field(description="Control rows.")


class ArmFigures(BaseModel):
    treated: Mean = Field(description="For the treated.")
    control: ControlMean = Field(description="For the controls.")


class Quantity(BaseModel):
    """A figure with its interval."""

    estimate: Estimated = Field(description="The point estimate.")
    interval: Interval | None = optional("Its 95% interval.")


class Ratio(Quantity):
    log_std_error: Spread = optional("The standard error of the ratio's logarithm.")


class Histogram(BaseModel):
    """Counts by arm in shared bins."""

    edges: Public[list[float]] = Field(description="The bins' limits: one more than there are bins.")
    treated: Annotated[list[float], Kind.COUNT] = Field(description="Treated rows in each bin, or their weight.")
    control: Annotated[list[float], Kind.COUNT] = Field(description="Control rows in each bin, or their weight.")


class Distribution(BaseModel):
    mean: Mean = optional("The mean.")
    sd: Spread = optional("The standard deviation.")
    minimum: Never[Figure] = optional("The smallest value.")
    lower_quartile: Mean = optional("The 25th percentile.")
    median: Mean = optional("The median.")
    upper_quartile: Mean = optional("The 75th percentile.")
    maximum: Never[Figure] = optional("The largest value.")
