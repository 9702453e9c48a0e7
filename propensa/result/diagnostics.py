"""How the sample, the scores, the weights and the balance came out."""

from typing import Annotated

from pydantic import BaseModel, Field

from propensa.errors import Notice
from propensa.result.disclosure import Kind
from propensa.result.figures import (
    ArmCounts,
    ArmFigures,
    ControlMean,
    Count,
    Distribution,
    Figure,
    Histogram,
    Interval,
    Mean,
    Never,
    Public,
    Scaled,
    Share,
    Spread,
    optional,
    several,
)


class Exclusion(BaseModel):
    reason: Public[str] = Field(description="Such as `filtered`, `missing_outcome` or `outside_common_support`.")
    rows: Count = Field(description="How many rows.")


class SampleCounts(ArmCounts):
    excluded: list[Exclusion] = several("Rows of the dataset that were left out, by reason.")
    represented: ArmCounts | None = optional("Where rows lack the outcome or a covariate: all whom the rest stand for.")
    most_rows: Never[list[int] | None] = optional("Where students have several rows: those of the 100 with the most.")
    clusters: Count = optional("How many clusters the errors allow for.")


class LearnerFit(BaseModel):
    name: Public[str] = Field(description="The learner.")
    log_loss: Share = optional("Held-out log loss.")
    auc: Share = optional("Held-out area under the ROC curve.")
    share: Share = optional("Its weight in a convex stack, or its importance in a forest stack.")
    seconds: Public[Figure] = optional("Time spent fitting it.")
    error: Notice | None = optional("Why it was dropped.")


class Overlap(BaseModel):
    histogram: Histogram | None = optional("The scores by arm, before adjustment.")
    common_support: Never[Interval | None] = optional("The range of scores that both arms share.")
    outside_support: ArmCounts | None = optional("Rows outside that range.")
    extreme_share: Share = optional(
        "The share of all rows with a score outside 0.02 to 0.98; nearer 0 or 1 if an arm is rare."
    )
    poor: Public[bool] = Field(False, description="Whether that share is over 10%.")


class PropensityFit(BaseModel):
    model: Public[str] = Field(description="The score model.")
    meta_learner: Public[str | None] = optional("The one that combined the ensemble.")
    log_loss: Share = optional("Held out, but in-sample for `logistic` and `column`.")
    auc: Share = optional("Held out, but in-sample for `logistic` and `column`.")
    learners: list[LearnerFit] = several("The ensemble's learners.")
    overlap: Overlap | None = optional("How far the arms' scores overlap.")
    warnings: list[Notice] = several("About the scores.")


class BalanceRow(BaseModel):
    """One numeric covariate, or one level of a category, before and after adjustment."""

    covariate: Public[str] = Field(description="The column.")
    level: Public[str | None] = optional("The level; `(missing)` for gaps and `(other)` for pooled levels.")
    binary: Public[bool] = Field(False, description="Whether the means are shares of rows.")
    gaps_treated: Count = optional("Treated rows with no value. A number's figures are of the rows that have one.")
    gaps_control: Count = optional("Controls with no value.")
    mean_treated_before: Mean = optional("The treated rows' mean.")
    mean_control_before: ControlMean = optional("The controls' mean.")
    sd_treated_before: Spread = optional("The treated rows' SD.")
    sd_control_before: Spread = optional("The controls' SD.")
    mean_treated_after: Mean = optional("The treated rows' weighted mean.")
    mean_control_after: ControlMean = optional("The controls' weighted mean.")
    sd_treated_after: Spread = optional("The treated rows' weighted SD.")
    sd_control_after: Spread = optional("The controls' weighted SD.")
    smd_before: Scaled = optional("Standardised mean difference, on the estimate's `smd_denominator`.")
    smd_after: Scaled = optional("The same after adjustment, on the same SD.")
    smd_pooled_before: Scaled = optional("Standardised mean difference on the pooled SD.")
    smd_pooled_after: Scaled = optional("The same after adjustment.")
    variance_ratio_before: Spread = optional("Treated over control; null if binary.")
    variance_ratio_after: Spread = optional("The same after adjustment.")
    ks_before: Share = optional("The largest gap between the arms' distribution functions.")
    ks_after: Share = optional("The same after adjustment.")
    effect_size_after: Scaled = optional("The remaining gap as Hedges' g, or the Cox index if binary.")
    baseline_equivalence: Public[str | None] = optional(
        "WWC-style: `satisfied`, `adjustment_required` or `not_satisfied`."
    )
    exceptions: Never[int | None] = optional(
        "Where most of an arm, or of its rows used, share one number: the rest. 1 if one row dominates its SD."
    )
    suppressed: Public[bool] = Field(False, description="Whether figures are masked to protect a small group.")


class WeightSummary(BaseModel):
    treated: Distribution = Field(description="The treated rows' positive weights.")
    control: Distribution = Field(description="The controls' positive weights.")
    largest_share: Annotated[ArmFigures, Kind.SHARE] = Field(
        description="The share of its arm's weight that the heaviest row holds."
    )
    capped: Count = optional("Rows whose weight was truncated.")


class KeptAndDropped(BaseModel):
    covariate: Public[str] = Field(description="The column.")
    level: Public[str | None] = optional("The level, for a category.")
    binary: Public[bool] = Field(False, description="Whether the means are shares of rows.")
    mean_kept: Mean = optional("Among the target rows that the estimate describes.")
    mean_dropped: ControlMean = optional("Among the target rows that it leaves out.")
    smd: Scaled = optional("Kept minus dropped, in SDs of all target rows.")


class MatchSummary(BaseModel):
    sets: Count = optional("Matched sets or strata.")
    caliper_width: Spread = optional("The caliper on the score's scale.")
    total_distance: Spread = optional("The sum of the distances between matched rows.")


class OutcomeFit(BaseModel):
    """How well an outcome model predicts, and whether its sampler converged."""

    learner: Public[str] = Field(description="The outcome model.")
    per_arm: Public[bool] = Field(False, description="Whether each arm had its own model.")
    held_out: Public[str | None] = optional("How rows were held out for the figures of fit.")
    rmse: Spread = optional("Held-out root mean squared error.")
    r_squared: Share = optional("Held-out share of variance explained.")
    log_loss: Share = optional("Held-out log loss; binary outcomes only.")
    auc: Share = optional("Held-out area under the ROC curve; binary outcomes only.")
    chains: Public[int | None] = optional("BART: independent chains.")
    draws: Public[int | None] = optional("BART: posterior draws kept, over all chains.")
    r_hat: Share = optional("BART: split R-hat of the effect; near 1 when the chains agree.")
    effective_draws: Spread = optional("BART: independent draws that the effect's chains are worth.")
