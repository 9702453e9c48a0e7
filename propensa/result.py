"""The result of an analysis. A figure is null where it is undefined, failed or masked."""

import math
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field

from propensa.errors import Notice
from propensa.spec import Spec

FORMAT_VERSION = 1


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


class Effect(BaseModel):
    estimate: Figure = optional("Treated minus control, in the outcome's units; if binary, the risk difference.")
    std_error: Figure = optional("The estimate's standard error.")
    interval: Interval | None = optional("The estimate's 95% interval.")
    p_value: Figure = optional("Two-sided, against no effect.")
    means: ArmFigures | None = optional("The mean outcome with and without the treatment.")
    risk_ratio: Ratio | None = optional("Binary outcomes only.")
    odds_ratio: Ratio | None = optional("Binary outcomes only; marginal, not conditional.")
    error_method: str | None = optional("How the standard error was found, such as `hc3` or `matched_sets`.")
    degrees_of_freedom: Figure = optional("Of the t distribution behind the interval; null for the normal.")


class Histogram(BaseModel):
    """Counts by arm in shared bins."""

    edges: list[float] = Field(description="The bins' limits: one more than there are bins.")
    treated: list[float] = Field(description="Treated rows in each bin, or their weight.")
    control: list[float] = Field(description="Control rows in each bin, or their weight.")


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


class Distribution(BaseModel):
    mean: Figure = optional("The mean.")
    sd: Figure = optional("The standard deviation.")
    minimum: Figure = optional("The smallest value.")
    lower_quartile: Figure = optional("The 25th percentile.")
    median: Figure = optional("The median.")
    upper_quartile: Figure = optional("The 75th percentile.")
    maximum: Figure = optional("The largest value.")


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


class IndividualEffects(Distribution):
    """The target rows' own effects: predicted by a model, or differences within matched sets."""

    share_positive: Figure = optional("The share of effects above zero.")
    observed_minus_counterfactual_sd: Figure = optional(
        "The spread of observed outcome minus predicted counterfactual. It holds each student's noise, "
        "and is no standard error."
    )
    histogram: Histogram | None = optional("The effects, by the arm that the row was in.")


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


class EffectSize(BaseModel):
    hedges_g: Figure = optional("Continuous outcomes: the estimate in pooled SDs, corrected for small samples.")
    cox_index: Figure = optional("Binary outcomes: the log odds ratio over 1.65.")
    improvement_index: Figure = optional("Percentile points that an average control would gain.")


class Benchmark(BaseModel):
    """What a hidden confounder as strong as an observed covariate would do."""

    covariate: str = Field(description="The observed covariate.")
    treatment_r_squared: Figure = optional("The share of the treatment's residual variance it would explain.")
    outcome_r_squared: Figure = optional("The share of the outcome's residual variance it would explain.")
    adjusted_estimate: Figure = optional("The estimate if that confounder had inflated it.")


class Sensitivity(BaseModel):
    """How strong a confounder that nobody measured would have to be."""

    e_value: Figure = optional("The risk ratio with both treatment and outcome that explains the estimate away.")
    e_value_interval: Figure = optional("The one that moves the interval to include no effect.")
    robustness_value: Figure = optional(
        "The share of the residual variance of both treatment and outcome that explains the estimate away."
    )
    robustness_value_interval: Figure = optional("The share that moves the interval to include no effect.")
    benchmark: Benchmark | None = optional("A comparison with an observed covariate.")


class Estimate(Effect):
    """One method's answer."""

    name: str = Field(description="The method's name in the spec.")
    method: str = Field(description="The method's type.")
    estimand: str = Field(description="`att`, `ate`, `atc` or `ato`.")
    population: str = Field(
        "all", description="`all` target rows, only those `matched`, or those in the `common_support`."
    )
    adjustment: str | None = optional("The regression after matching or weighting.")
    p_value_adjusted: Figure = optional("Benjamini-Hochberg, across outcomes or across an outcome's subgroups.")
    minimum_detectable_effect: Figure = optional("The true effect that this study would find 80% of the time.")
    additional_events: Quantity | None = optional("Binary outcomes, but for `ato`: more target rows with the event.")
    effect_size: EffectSize | None = optional("The estimate on the scales that education research uses.")
    sensitivity: Sensitivity | None = optional("To hidden confounding.")
    used: ArmCounts | None = optional("Rows with positive weight.")
    outcome_exceptions: Count = optional("As a balance row's `exceptions`, for a continuous outcome.")
    unmatched: ArmCounts | None = optional("Rows with no weight.")
    effective_sample_size: ArmFigures | None = optional("Equally weighted rows that each arm is worth.")
    weights: WeightSummary | None = optional("How uneven the weights are.")
    matching: MatchSummary | None = optional("For methods with sets or strata.")
    score_histogram: Histogram | None = optional("The scores by arm after adjustment, scaled to the rows used.")
    smd_denominator: str | None = optional("The SD behind each SMD: `treated`, `control`, `pooled` or `weighted`.")
    balance: list[BalanceRow] = several("Every covariate before and after; empty for outcome models.")
    baseline_equivalence: str | None = optional(
        "WWC-style, for the study: `satisfied`, `satisfied_with_adjustment` or `not_satisfied`."
    )
    dropped: list[KeptAndDropped] = several("Where target rows were dropped, how they differ from those kept.")
    individual_effects: IndividualEffects | None = optional("Their distribution.")
    model: OutcomeFit | None = optional("For methods with an outcome model.")
    reliable: bool = Field(False, description="False when a check failed; the warnings say which.")
    warnings: list[Notice] = several("About this estimate.")
    error: Notice | None = optional("Why there is no estimate.")
    suppressed: bool = Field(False, description="Whether the estimate is masked to protect a small group.")


class Headline(BaseModel):
    """The first method's answer."""

    name: str = Field(description="The method's name.")
    estimate: Figure = Field(description="The effect.")
    interval: Interval | None = Field(description="Its 95% interval.")
    reliable: bool = Field(description="False when a check failed.")


class SubgroupLevel(BaseModel):
    level: str = Field(description="The value that these rows share.")
    sample: ArmCounts | None = optional("Its rows.")
    estimates: list[Estimate] = several("Each method, run within the level.")
    error: Notice | None = optional("Why the level has no estimate.")
    suppressed: bool = Field(False, description="Whether the level is masked to protect a small group.")


class SubgroupTest(BaseModel):
    """Do the levels' effects differ?"""

    name: str = Field(description="The method's name.")
    levels: list[str] = several("The levels compared: those with 10 rows used in each arm, but not `(missing)`.")
    statistic: Figure = optional("Wald's chi-squared.")
    degrees_of_freedom: Count = optional("One fewer than the levels.")
    p_value: Figure = optional("Against equal effects.")
    p_value_adjusted: Figure = optional("Benjamini-Hochberg, across the subgroup columns.")
    difference: Quantity | None = optional("With two levels: the second's effect minus the first's.")


class Subgroup(BaseModel):
    column: str = Field(description="The column that divides the rows.")
    levels: list[SubgroupLevel] = several("One entry a level.")
    tests: list[SubgroupTest] = several("One test a method.")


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


class OutcomeResult(BaseModel):
    column: str = Field(description="The outcome.")
    kind: str | None = optional("`continuous` or `binary`.")
    event: str | None = optional("Binary outcomes: the value that counts as the event.")
    error: Notice | None = optional("Why the outcome has no estimate.")
    headline: Headline | None = optional("The first method's answer; null if it failed.")
    sample: SampleCounts | None = optional("The rows analysed and those left out.")
    unadjusted: Effect | None = optional("The raw difference between the arms, which self-selection biases.")
    propensity: PropensityFit | None = optional("The score model.")
    estimates: list[Estimate] = several("One entry a method, in the spec's order.")
    sensitivity: Sensitivity | None = optional("Of the plain regression on treatment and covariates.")
    subgroups: list[Subgroup] = several("One entry a subgroup column.")
    explanation: Explanation | None = optional("With `explain`.")
    warnings: list[Notice] = several("About this outcome.")


class Provenance(BaseModel):
    spec: Spec = Field(description="The spec, with its defaults filled in.")
    dataset_sha256: str | None = optional("Of the file, where the table came from one.")
    versions: dict[str, str] = Field(description="Of Propensa and the libraries that computed the result.")
    seconds: dict[str, float] = Field(description="Time by stage, and the `total`.")


class Result(BaseModel):
    """Everything that an analysis found, but for its row-level output."""

    format_version: int = Field(FORMAT_VERSION, description="The version of this document's layout.")
    summary: str = Field(description="The effect, its interval, for whom, and how far to trust it.")
    outcomes: list[OutcomeResult] = Field(description="One entry an outcome, in the spec's order.")
    warnings: list[Notice] = several("About the analysis as a whole.")
    provenance: Provenance = Field(description="What produced the result.")
