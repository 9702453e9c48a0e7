"""The factor analysis."""

from pydantic import BaseModel, Field

from propensa.result.figures import ArmCounts, Distribution, Figure, Histogram, optional, several


class Coefficient(BaseModel):
    """One term of a least-squares regression of the outcome."""

    covariate: str = Field(description="The column, or the component.")
    level: str | None = optional("The level, against the column's baseline level.")
    estimate: Figure = optional("In outcome units for one unit of the term.")
    std_error: Figure = optional("Its robust standard error.")
    standardized: Figure = optional("In outcome SDs for one SD of the term.")
    standardized_std_error: Figure = optional("Its robust standard error.")
    p_value: Figure = optional("Two-sided.")


class LevelCounts(ArmCounts):
    level: str = Field(description="The level.")


class ArmDistribution(BaseModel):
    """A variable in each arm, before adjustment."""

    name: str = Field(description="The column, or the component.")
    treated: Distribution | None = optional("For a number.")
    control: Distribution | None = optional("For a number.")
    histogram: Histogram | None = optional("For a number.")
    levels: list[LevelCounts] = several("For a category.")


class Loading(BaseModel):
    covariate: str = Field(description="The column.")
    level: str | None = optional("The level, for a category.")
    loading: Figure = optional("The term's weight in the component.")


class Component(BaseModel):
    """A principal component of the standardised covariates."""

    name: str = Field(description="`PC1`, `PC2` and so on.")
    variance_share: Figure = optional("The share of the covariates' variance that it holds.")
    loadings: list[Loading] = several("What it is made of.")
    coefficient: Coefficient | None = optional("In the outcome's regression on the components and the treatment.")
    distribution: ArmDistribution | None = optional("By arm.")


class GapShare(BaseModel):
    covariate: str = Field(description="The column.")
    contribution: Figure = optional("The arms' difference in it, times its coefficient.")
    share: Figure = optional("That as a share of the raw gap.")


class Explanation(BaseModel):
    """Why the arms' outcomes differ. It describes associations, not causes."""

    treatment: Coefficient | None = optional("The treatment's coefficient: the part of the gap left unexplained.")
    coefficients: list[Coefficient] = several("The covariates' coefficients in the same regression.")
    r_squared: Figure = optional("Of that regression.")
    outcome: ArmDistribution | None = optional("The outcome by arm.")
    covariates: list[ArmDistribution] = several("Each covariate by arm.")
    components: list[Component] = several("Enough components to hold 95% of the variance.")
    raw_gap: Figure = optional("The treated rows' mean outcome minus the controls'.")
    gap: list[GapShare] = several("How much of it each covariate accounts for, largest first.")
