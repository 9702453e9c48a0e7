"""A result's figures gathered as a reader wants them: across methods, and as a list of checks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from propensa.diagnostics.comparisons import is_comparable
from propensa.errors import Notice
from propensa.result import ArmDistribution, BalanceRow, Estimate, Explanation, OutcomeResult
from propensa.summary import DOUBTS
from propensa_service.report.numbers import fixed, term_name

T = TypeVar("T")

# What is checked, the codes that bear on it, and what a pass means.
CHECKS = (
    ("Balance", ("imbalance", "residual_imbalance"), "After adjustment the groups are alike on every covariate."),
    ("Overlap", ("poor_overlap",), "The other group holds students like those whom the estimate describes."),
    (
        "Sample size",
        ("small_effective_sample", "dominant_weight", "dominant_outcome", "few_events", "few_clusters"),
        "It rests on enough students, and none dominates.",
    ),
    ("Coverage", ("many_rows_dropped", "rows_dropped"), "No target student was left out for want of a peer."),
    ("Agreement", ("methods_disagree",), "Methods that describe the same students agree within their uncertainty."),
)


@dataclass(frozen=True)
class Check:
    name: str
    verdict: str  # pass, note or fail
    text: str


def checks(outcome: OutcomeResult) -> Iterator[Check]:
    """Of the headline, then whatever else it was warned of."""
    first = outcome.estimates[0]
    warnings: list[Notice] = [*first.warnings, *outcome.warnings]
    compared = is_comparable(first) and any(
        is_comparable(e) and e.estimand == first.estimand for e in outcome.estimates[1:]
    )
    applies = {"Balance": bool(first.balance), "Overlap": first.estimand != "ato", "Agreement": compared}
    for name, codes, passed in CHECKS:
        if found := [warning for warning in warnings if warning.code in codes]:
            verdict = "fail" if any(warning.code in DOUBTS for warning in found) else "note"
            yield Check(name, verdict, " ".join(warning.message for warning in found))
        elif applies.get(name, True):
            yield Check(name, "pass", passed)
    checked = {code for _, codes, _ in CHECKS for code in codes}
    for warning in [*warnings, *(outcome.propensity.warnings if outcome.propensity else [])]:
        if warning.code not in checked:
            yield Check("", "fail" if warning.code in DOUBTS else "note", warning.message)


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
    limits = {"not_satisfied": "the limit of 0.25"}
    if estimate.adjustment == "none":
        limits["adjustment_required"] = "the limit of 0.05 for an estimate without regression adjustment"
    for verdict, limit in limits.items():
        failing = [row for row in estimate.balance if row.baseline_equivalence == verdict]
        for row in largest(failing, "effect_size_after", 1):
            size = "masked, but" if row.effect_size_after is None else f"{fixed(row.effect_size_after, 3)},"
            name = term_name(row.covariate, row.level)
            return f"The effect size of the gap that remains in '{name}' is {size} beyond {limit}."
    return "The covariate that decides it is masked, to protect a small group."


def largest(items: Sequence[T], field: str, most: int) -> list[T]:
    return sorted(items, key=lambda item: -abs(getattr(item, field) or 0))[:most]


def telling_variables(explanation: Explanation) -> list[ArmDistribution]:
    """Those worth a histogram: the outcome, the covariates behind most of the gap, and the first components."""
    by_name = {variable.name: variable for variable in explanation.covariates if variable.histogram}
    covariates = [by_name[part.covariate] for part in explanation.gap if part.covariate in by_name]
    components = [component.distribution for component in explanation.components]
    return [variable for variable in (explanation.outcome, *covariates[:5], *components[:2]) if variable]
