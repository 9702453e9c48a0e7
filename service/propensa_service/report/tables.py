"""A result's figures gathered as a reader wants them: across methods, and as a list of checks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from propensa.diagnostics.verdict import Check
from propensa.result import ArmDistribution, BalanceRow, Estimate, Explanation
from propensa_service.report.numbers import term_name

T = TypeVar("T")

PASSED = {
    "Balance": "After adjustment the groups are alike on every covariate.",
    "Overlap": "The other group holds students like those whom the estimate describes.",
    "Sample size": "It rests on enough students, and none dominates.",
    "Coverage": "No target student was left out for want of a peer.",
    "Agreement": "Methods that describe the same students agree within their uncertainty.",
}


def check_in_words(check: Check) -> str:
    return " ".join(warning.message for warning in check.warnings) or PASSED[str(check.name)]


@dataclass(frozen=True)
class BalanceLine:
    label: str
    before: float | None
    after: list[float | None]  # one a method
    first: BalanceRow  # the first method's row


def balance_lines(estimates: Sequence[Estimate]) -> list[BalanceLine]:
    """The methods of one outcome share their rows, in the same order."""
    return [
        BalanceLine(term_name(row.covariate, row.level), row.smd_before, [each.smd_after for each in (row, *rest)], row)
        for row, *rest in zip(*(estimate.balance for estimate in estimates), strict=True)
    ]


def why_not_equivalent(estimate: Estimate) -> str:
    """The covariate that decides a WWC-style `not_satisfied`, as far as masking shows it."""
    limits = {"not_satisfied": "the limit"}
    if estimate.adjustment == "none":
        limits["adjustment_required"] = "the stricter limit for an estimate without regression adjustment"
    for verdict, limit in limits.items():
        failing = [row for row in estimate.balance if row.baseline_equivalence == verdict]
        for row in largest(failing, "effect_size_after", 1):
            return (
                f"The effect size of the gap that remains in '{term_name(row.covariate, row.level)}' is beyond {limit}."
            )
    return "The covariate that decides it is masked, to protect a small group."


def largest(items: Sequence[T], field: str, most: int) -> list[T]:
    return sorted(items, key=lambda item: -abs(getattr(item, field) or 0))[:most]


def telling_variables(explanation: Explanation) -> list[ArmDistribution]:
    """Those worth a histogram: the outcome, the covariates behind most of the gap, and the first components."""
    by_name = {variable.name: variable for variable in explanation.covariates if variable.histogram}
    covariates = [by_name[part.covariate] for part in explanation.gap if part.covariate in by_name]
    components = [component.distribution for component in explanation.components]
    return [variable for variable in (explanation.outcome, *covariates[:5], *components[:2]) if variable]
