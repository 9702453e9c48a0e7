"""One method's answer, and those of subgroups."""

from typing import Annotated

from pydantic import BaseModel, Field

from propensa.errors import Notice
from propensa.result.diagnostics import BalanceRow, KeptAndDropped, MatchSummary, OutcomeFit, WeightSummary
from propensa.result.disclosure import Kind
from propensa.result.figures import (
    ArmCounts,
    ArmFigures,
    Distribution,
    Estimated,
    Figure,
    Histogram,
    Interval,
    Limit,
    Never,
    Public,
    PValue,
    Quantity,
    Ratio,
    Scaled,
    Share,
    Spread,
    optional,
    several,
)


class Effect(BaseModel):
    estimate: Estimated = optional("Treated minus control, in the outcome's units; if binary, the risk difference.")
    std_error: Spread = optional("The estimate's standard error.")
    interval: Interval | None = optional("The estimate's 95% interval.")
    p_value: PValue = optional("Two-sided, against no effect.")
    means: ArmFigures | None = optional("The mean outcome with and without the treatment.")
    risk_ratio: Ratio | None = optional("Binary outcomes only.")
    odds_ratio: Ratio | None = optional("Binary outcomes only; marginal, not conditional.")
    error_method: Public[str | None] = optional("How the standard error was found, such as `hc3` or `matched_sets`.")
    degrees_of_freedom: Spread = optional("Of the t distribution behind the interval; null for the normal.")


class IndividualEffects(Distribution):
    """The target rows' own effects: predicted by a model, or differences within matched sets."""

    share_positive: Share = optional("The share of effects above zero.")
    observed_minus_counterfactual_sd: Spread = optional(
        "The spread of observed outcome minus predicted counterfactual. It holds each student's noise, "
        "and is no standard error."
    )
    histogram: Histogram | None = optional("The effects, by the arm that the row was in.")


class EffectSize(BaseModel):
    hedges_g: Scaled = optional("Continuous outcomes: the estimate in pooled SDs, corrected for small samples.")
    cox_index: Scaled = optional("Binary outcomes: the log odds ratio over 1.65.")
    improvement_index: Scaled = optional("Percentile points that an average control would gain.")


class Benchmark(BaseModel):
    """What a hidden confounder as strong as an observed covariate would do."""

    covariate: Public[str] = Field(description="The observed covariate.")
    treatment_r_squared: Share = optional("The share of the treatment's residual variance it would explain.")
    outcome_r_squared: Share = optional("The share of the outcome's residual variance it would explain.")
    adjusted_estimate: Limit = optional("The estimate if that confounder had inflated it.")


class Sensitivity(BaseModel):
    """How strong a confounder that nobody measured would have to be."""

    e_value: Estimated = optional("The risk ratio with both treatment and outcome that explains the estimate away.")
    e_value_interval: Limit = optional("The one that moves the interval to include no effect.")
    robustness_value: Estimated = optional(
        "The share of the residual variance of both treatment and outcome that explains the estimate away."
    )
    robustness_value_interval: Limit = optional("The share that moves the interval to include no effect.")
    benchmark: Benchmark | None = optional("A comparison with an observed covariate.")


class Estimate(Effect):
    """One method's answer."""

    name: Public[str] = Field(description="The method's name in the spec.")
    method: Public[str] = Field(description="The method's type.")
    estimand: Public[str] = Field(description="`att`, `ate`, `atc` or `ato`.")
    bounds: Interval | None = optional(
        "Where the arms lose outcomes unevenly: the effect if those lost were the best, or the worst (Lee)."
    )
    population: Public[str] = Field(
        "all", description="`all` target rows, only those `matched`, or those in the `common_support`."
    )
    adjustment: Public[str | None] = optional("The regression after matching or weighting.")
    p_value_adjusted: PValue = optional("Benjamini-Hochberg, across outcomes or across an outcome's subgroups.")
    minimum_detectable_effect: Spread = optional("The true effect that this study would find 80% of the time.")
    additional_events: Quantity | None = optional("Binary outcomes, but for `ato`: more target rows with the event.")
    effect_size: EffectSize | None = optional("The estimate on the scales that education research uses.")
    sensitivity: Sensitivity | None = optional("To hidden confounding.")
    used: ArmCounts | None = optional("Rows with positive weight.")
    outcome_exceptions: Never[int | None] = optional(
        "As a balance row's `exceptions`. If binary: the fewest events or non-events in an arm."
    )
    unmatched: ArmCounts | None = optional("Rows with no weight.")
    effective_sample_size: Annotated[ArmFigures | None, Kind.COUNT] = optional(
        "Equally weighted rows that each arm is worth."
    )
    weights: WeightSummary | None = optional("How uneven the weights are.")
    matching: MatchSummary | None = optional("For methods with sets or strata.")
    score_histogram: Histogram | None = optional("The scores by arm after adjustment, scaled to the rows used.")
    smd_denominator: Public[str | None] = optional(
        "The SD behind each SMD: `treated`, `control`, `pooled` or `weighted`."
    )
    balance: list[BalanceRow] = several("Every covariate before and after; empty for outcome models.")
    baseline_equivalence: Public[str | None] = optional(
        "WWC-style, for the study: `satisfied`, `satisfied_with_adjustment` or `not_satisfied`."
    )
    dropped: list[KeptAndDropped] = several("Where target rows were dropped, how they differ from those kept.")
    individual_effects: IndividualEffects | None = optional("Their distribution.")
    model: OutcomeFit | None = optional("For methods with an outcome model.")
    reliable: Public[bool] = Field(False, description="False when a check failed; the warnings say which.")
    warnings: list[Notice] = several("About this estimate.")
    error: Notice | None = optional("Why there is no estimate.")
    suppressed: Public[bool] = Field(False, description="Whether the estimate is masked to protect a small group.")


class Headline(BaseModel):
    """The first method's answer."""

    name: str = Field(description="The method's name.")
    estimate: Figure = Field(description="The effect.")
    interval: Interval | None = Field(description="Its 95% interval.")
    reliable: bool = Field(description="False when a check failed.")

    @classmethod
    def of(cls, estimate: Estimate) -> "Headline":
        return cls(**{name: getattr(estimate, name) for name in cls.model_fields})


class SubgroupLevel(BaseModel):
    level: Public[str] = Field(description="The value that these rows share.")
    sample: ArmCounts | None = optional("Its rows.")
    estimates: list[Estimate] = several("Each method, run within the level.")
    error: Notice | None = optional("Why the level has no estimate.")
    suppressed: Public[bool] = Field(False, description="Whether the level is masked to protect a small group.")


class SubgroupTest(BaseModel):
    """Do the levels' effects differ?"""

    name: Public[str] = Field(description="The method's name.")
    levels: Public[list[str]] = several(
        "The levels compared: those with 10 rows used in each arm, but not `(missing)`."
    )
    statistic: Never[Figure] = optional("Wald's chi-squared.")
    degrees_of_freedom: Public[int | None] = optional("One fewer than the levels.")
    p_value: PValue = optional("Against equal effects.")
    p_value_adjusted: PValue = optional("Benjamini-Hochberg, across the subgroup columns.")
    difference: Quantity | None = optional("With two levels: the second's effect minus the first's.")


class Subgroup(BaseModel):
    column: Public[str] = Field(description="The column that divides the rows.")
    levels: list[SubgroupLevel] = several("One entry a level.")
    tests: list[SubgroupTest] = several("One test a method.")


class Trend(Effect):
    """The change in the first method's effect from one term to the next."""

    name: Public[str] = Field(description="The method's name.")


class Periods(Subgroup):
    """Each term's effect, earliest first. The outcome's own `estimates` pool them."""

    trend: Trend | None = optional("Null with fewer than two terms that have 10 rows used in each arm.")
