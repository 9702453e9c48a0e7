"""The result of an analysis. A figure is null where it is undefined, failed or masked."""

from propensa.result.diagnostics import (
    BalanceRow,
    Exclusion,
    KeptAndDropped,
    LearnerFit,
    MatchSummary,
    OutcomeFit,
    Overlap,
    PropensityFit,
    SampleCounts,
    WeightSummary,
)
from propensa.result.document import FORMAT_VERSION, OutcomeResult, Provenance, Result
from propensa.result.estimate import (
    Benchmark,
    Effect,
    EffectSize,
    Estimate,
    Headline,
    IndividualEffects,
    Periods,
    Sensitivity,
    Subgroup,
    SubgroupLevel,
    SubgroupTest,
    Trend,
)
from propensa.result.explanation import (
    ArmDistribution,
    Coefficient,
    Component,
    Explanation,
    GapShare,
    LevelCounts,
    Loading,
)
from propensa.result.figures import (
    ArmCounts,
    ArmFigures,
    Count,
    Distribution,
    Figure,
    Histogram,
    Interval,
    Quantity,
    Ratio,
    optional,
    several,
)

__all__ = [
    "ArmCounts", "ArmDistribution", "ArmFigures", "BalanceRow", "Benchmark", "Coefficient", "Component", "Count",
    "Distribution", "Effect", "EffectSize", "Estimate", "Exclusion", "Explanation", "FORMAT_VERSION", "Figure",
    "GapShare", "Headline", "Histogram", "IndividualEffects", "Interval", "KeptAndDropped", "LearnerFit",
    "LevelCounts", "Loading", "MatchSummary", "OutcomeFit", "OutcomeResult", "Overlap", "PropensityFit",
    "Provenance", "Quantity", "Ratio", "Result", "SampleCounts", "Sensitivity", "Subgroup", "SubgroupLevel",
    "SubgroupTest", "Periods", "Trend", "WeightSummary", "optional", "several",
]  # fmt: skip
