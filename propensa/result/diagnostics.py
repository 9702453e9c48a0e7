"""How the sample, the scores, the weights and the balance came out."""

from pydantic import BaseModel, Field

from propensa.errors import Notice
from propensa.result.figures import (
    ArmCounts,
    ArmFigures,
    Count,
    Distribution,
    Figure,
    Histogram,
    Interval,
    optional,
    several,
)


class Exclusion(BaseModel):
    reason: str = Field(description="Such as `filtered`, `missing_outcome` or `outside_common_support`.")
    rows: Count = Field(description="How many rows.")


class SampleCounts(ArmCounts):
    excluded: list[Exclusion] = several("Rows of the dataset that were left out, by reason.")
    clusters: Count = optional("How many clusters the errors allow for.")


class LearnerFit(BaseModel):
    name: str = Field(description="The learner.")
    log_loss: Figure = optional("Held-out log loss.")
    auc: Figure = optional("Held-out area under the ROC curve.")
    share: Figure = optional("Its weight in a convex stack, or its importance in a forest stack.")
    seconds: Figure = optional("Time spent fitting it.")
    error: Notice | None = optional("Why it was dropped.")


class Overlap(BaseModel):
    histogram: Histogram | None = optional("The scores by arm, before adjustment.")
    common_support: Interval | None = optional("The range of scores that both arms share.")
    outside_support: ArmCounts | None = optional("Rows outside that range.")
    extreme_share: Figure = optional("The share of all rows with a score outside 0.02 to 0.98.")
    poor: bool = Field(False, description="Whether that share is over 10%.")


class PropensityFit(BaseModel):
    model: str = Field(description="The score model.")
    meta_learner: str | None = optional("The one that combined the ensemble.")
    log_loss: Figure = optional("Held out, but in-sample for `logistic` and `column`.")
    auc: Figure = optional("Held out, but in-sample for `logistic` and `column`.")
    learners: list[LearnerFit] = several("The ensemble's learners.")
    overlap: Overlap | None = optional("How far the arms' scores overlap.")
    warnings: list[Notice] = several("About the scores.")


class BalanceRow(BaseModel):
    """One numeric covariate, or one level of a category, before and after adjustment."""

    covariate: str = Field(description="The column.")
    level: str | None = optional("The level; `(missing)` for gaps and `(other)` for pooled levels.")
    binary: bool = Field(False, description="Whether the means are shares of rows.")
    mean_treated_before: Figure = optional("The treated rows' mean.")
    mean_control_before: Figure = optional("The controls' mean.")
    sd_treated_before: Figure = optional("The treated rows' SD.")
    sd_control_before: Figure = optional("The controls' SD.")
    mean_treated_after: Figure = optional("The treated rows' weighted mean.")
    mean_control_after: Figure = optional("The controls' weighted mean.")
    sd_treated_after: Figure = optional("The treated rows' weighted SD.")
    sd_control_after: Figure = optional("The controls' weighted SD.")
    smd_before: Figure = optional("Standardised mean difference, on the estimate's `smd_denominator`.")
    smd_after: Figure = optional("The same after adjustment, on the same SD.")
    smd_pooled_before: Figure = optional("Standardised mean difference on the pooled SD.")
    smd_pooled_after: Figure = optional("The same after adjustment.")
    variance_ratio_before: Figure = optional("Treated over control; null if binary.")
    variance_ratio_after: Figure = optional("The same after adjustment.")
    ks_before: Figure = optional("The largest gap between the arms' distribution functions.")
    ks_after: Figure = optional("The same after adjustment.")
    effect_size_after: Figure = optional("The remaining gap as Hedges' g, or the Cox index if binary.")
    baseline_equivalence: str | None = optional("WWC-style: `satisfied`, `adjustment_required` or `not_satisfied`.")
    exceptions: Count = optional("Where most of an arm, or of its rows used or left out, share one number: the rest.")
    suppressed: bool = Field(False, description="Whether figures are masked to protect a small group.")


class WeightSummary(BaseModel):
    treated: Distribution = Field(description="The treated rows' positive weights.")
    control: Distribution = Field(description="The controls' positive weights.")
    largest_share: ArmFigures = Field(description="The share of its arm's weight that the heaviest row holds.")
    capped: Count = optional("Rows whose weight was truncated.")


class KeptAndDropped(BaseModel):
    covariate: str = Field(description="The column.")
    level: str | None = optional("The level, for a category.")
    binary: bool = Field(False, description="Whether the means are shares of rows.")
    mean_kept: Figure = optional("Among the target rows that the estimate describes.")
    mean_dropped: Figure = optional("Among the target rows that it leaves out.")
    smd: Figure = optional("Kept minus dropped, in SDs of all target rows.")


class MatchSummary(BaseModel):
    sets: Count = optional("Matched sets or strata.")
    caliper_width: Figure = optional("The caliper on the score's scale.")
    total_distance: Figure = optional("The sum of the distances between matched rows.")


class OutcomeFit(BaseModel):
    """How well an outcome model predicts, and whether its sampler converged."""

    learner: str = Field(description="The outcome model.")
    per_arm: bool = Field(False, description="Whether each arm had its own model.")
    held_out: str | None = optional("How rows were held out for the figures of fit.")
    rmse: Figure = optional("Held-out root mean squared error.")
    r_squared: Figure = optional("Held-out share of variance explained.")
    log_loss: Figure = optional("Held-out log loss; binary outcomes only.")
    auc: Figure = optional("Held-out area under the ROC curve; binary outcomes only.")
    chains: Count = optional("BART: independent chains.")
    draws: Count = optional("BART: posterior draws kept, over all chains.")
    r_hat: Figure = optional("BART: split R-hat of the effect; near 1 when the chains agree.")
    effective_draws: Figure = optional("BART: independent draws that the effect's chains are worth.")
