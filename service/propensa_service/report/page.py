"""A masked result as HTML."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from propensa.diagnostics.verdict import checks, includes_zero
from propensa.result import Estimate, OutcomeResult, Result
from propensa_service.report import figures, numbers, tables, words

environment = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
environment.globals |= {
    "figures": figures,
    "tables": tables,
    "words": words,
    "numbers": numbers,
    "checks": checks,
    "includes_zero": includes_zero,
}
environment.filters |= {
    show.__name__: show
    for show in (numbers.fixed, numbers.count, numbers.percent, numbers.figure, numbers.p_band, numbers.outcome_name)
} | {"in_words": words.in_words, "method_name": words.method_name, "condition": words.condition}


def _balanced(outcome: OutcomeResult) -> list[Estimate]:
    return [estimate for estimate in outcome.estimates if estimate.balance]


def _twins(result: Result) -> list[OutcomeResult | None]:
    """For each outcome, an earlier one with the same students, scores and balance: those are shown once."""

    def balance(estimate: Estimate) -> object:
        return estimate.name, estimate.used, [numbers.fixed(row.smd_after) for row in estimate.balance]

    designs = [(each.sample, each.propensity, [*map(balance, _balanced(each))]) for each in result.outcomes]
    firsts = map(designs.index, designs)
    return [result.outcomes[first] if first < i else None for i, first in enumerate(firsts)]


def render(result: Result, title: str | None, min_cell: int) -> str:
    spec = result.provenance.spec
    outcomes = [outcome.column for outcome in result.outcomes if outcome.role == "outcome"]
    subject = words.joined(outcomes) if len(outcomes) <= 3 else f"{len(outcomes)} outcomes"
    return environment.get_template("report.html").render(
        result=result,
        spec=spec,
        title=title or f"The effect of {spec.treatment.column} on {subject}",
        min_cell=min_cell,
        twins=_twins(result),
        balanced=_balanced,
    )
