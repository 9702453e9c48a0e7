"""The factor analysis."""

from pydantic import BaseModel, Field

from propensa.result.figures import (
    ArmCounts,
    Distribution,
    Estimated,
    Histogram,
    Public,
    PValue,
    Scaled,
    Share,
    Spread,
    optional,
    several,
)


class Coefficient(BaseModel):
    """One term of a least-squares regression of the outcome."""

    covariate: Public[str] = Field(description="The column, or the component.")
    level: Public[str | None] = optional("The level, against the column's baseline level.")
    estimate: Estimated = optional("In outcome units for one unit of the term.")
    std_error: Spread = optional("Its robust standard error.")
    standardized: Scaled = optional("In outcome SDs for one SD of the term.")
    standardized_std_error: Spread = optional("Its robust standard error.")
    p_value: PValue = optional("Two-sided.")


class LevelCounts(ArmCounts):
    level: Public[str] = Field(description="The level.")


class ArmDistribution(BaseModel):
    """A variable in each arm, before adjustment."""

    name: Public[str] = Field(description="The column, or the component.")
    treated: Distribution | None = optional("For a number.")
    control: Distribution | None = optional("For a number.")
    histogram: Histogram | None = optional("For a number.")
    levels: list[LevelCounts] = several("For a category.")


class Loading(BaseModel):
    covariate: Public[str] = Field(description="The column.")
    level: Public[str | None] = optional("The level, for a category.")
    loading: Share = optional("The term's weight in the component.")


class Component(BaseModel):
    """A principal component of the standardised covariates."""

    name: Public[str] = Field(description="`PC1`, `PC2` and so on.")
    variance_share: Share = optional("The share of the covariates' variance that it holds.")
    loadings: list[Loading] = several("What it is made of.")
    coefficient: Coefficient | None = optional("In the outcome's regression on the components and the treatment.")
    distribution: ArmDistribution | None = optional("By arm.")


class GapShare(BaseModel):
    covariate: Public[str] = Field(description="The column.")
    contribution: Estimated = optional("The arms' difference in it, times its coefficient.")
    share: Scaled = optional("That as a share of the raw gap.")


class Explanation(BaseModel):
    """Why the arms' outcomes differ. It describes associations, not causes."""

    treatment: Coefficient | None = optional("The treatment's coefficient: the part of the gap left unexplained.")
    coefficients: list[Coefficient] = several("The covariates' coefficients in the same regression.")
    r_squared: Share = optional("Of that regression.")
    outcome: ArmDistribution | None = optional("The outcome by arm.")
    covariates: list[ArmDistribution] = several("Each covariate by arm.")
    components: list[Component] = several("Enough components to hold 95% of the variance.")
    raw_gap: Estimated = optional("The treated rows' mean outcome minus the controls'.")
    gap: list[GapShare] = several("How much of it each covariate accounts for, largest first.")
