"""The whole result, by outcome."""

from pydantic import BaseModel, Field

from propensa.errors import Notice
from propensa.result.diagnostics import PropensityFit, SampleCounts
from propensa.result.estimate import Effect, Estimate, Headline, Periods, Sensitivity, Subgroup
from propensa.result.explanation import Explanation
from propensa.result.figures import (
    Never,
    Public,
    optional,
    several,
)
from propensa.spec import Spec

FORMAT_VERSION = 1


class OutcomeResult(BaseModel):
    column: Public[str] = Field(description="The outcome.")
    role: Public[str] = Field("outcome", description="`outcome`, or `placebo`, which has no headline.")
    kind: Public[str | None] = optional("`continuous` or `binary`.")
    event: Public[str | None] = optional("Binary outcomes: the value that counts as the event.")
    error: Notice | None = optional("Why the outcome has no estimate.")
    headline: Never[Headline | None] = optional("The first method's answer; null if it failed.")
    sample: SampleCounts | None = optional("The rows analysed and those left out.")
    unadjusted: Effect | None = optional("The raw difference between the arms, which self-selection biases.")
    propensity: PropensityFit | None = optional("The score model.")
    estimates: list[Estimate] = several("One entry a method, in the spec's order.")
    sensitivity: Never[Sensitivity | None] = optional("Of the plain regression on treatment and covariates.")
    subgroups: list[Subgroup] = several("One entry a subgroup column.")
    periods: Periods | None = optional("With `period`.")
    explanation: Explanation | None = optional("With `explain`.")
    warnings: list[Notice] = several("About this outcome.")

    @property
    def splits(self) -> list[Subgroup]:
        return [*self.subgroups, *filter(None, [self.periods])]


class Provenance(BaseModel):
    spec: Never[Spec] = Field(description="The spec, with its defaults filled in.")
    dataset_sha256: Public[str | None] = optional("Of the file, where the table came from one.")
    versions: Public[dict[str, str]] = Field(description="Of Propensa and the libraries that computed the result.")
    seconds: Public[dict[str, float]] = Field(description="Time by stage, and the `total`.")


class Result(BaseModel):
    """Everything that an analysis found, but for its row-level output."""

    format_version: Public[int] = Field(FORMAT_VERSION, description="The version of this document's layout.")
    summary: Never[str] = Field(description="The effect, its interval, for whom, and how far to trust it.")
    outcomes: list[OutcomeResult] = Field(description="One entry an outcome, in the spec's order.")
    warnings: list[Notice] = several("About the analysis as a whole.")
    provenance: Provenance = Field(description="What produced the result.")
