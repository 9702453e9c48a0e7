"""The viewer's copy of a result: each field as it declares itself, and nothing else."""

from collections.abc import Callable
from functools import cache
from typing import Any

from pydantic import BaseModel

from propensa.errors import Notice
from propensa.privacy import rounding
from propensa.privacy.effects import outcome_scopes
from propensa.privacy.inputs import mask_spec
from propensa.privacy.notices import mask_notice, mask_notices, masking_notice
from propensa.privacy.rounding import Scope
from propensa.privacy.withholding import narrow
from propensa.result import Headline, Result
from propensa.result.disclosure import Kind
from propensa.summary import summarize

RULES: dict[Kind, Callable[[Scope, Any], Any]] = {
    Kind.PUBLIC: lambda _, value: value,
    Kind.COUNT: lambda scope, rows: rounding.count(rows, scope.min_cell),
    Kind.P_VALUE: lambda _, p: rounding.p_value(p),
    Kind.ESTIMATE: Scope.estimate,
    Kind.SCALED: Scope.scaled,
    Kind.LIMIT: Scope.limit,
    Kind.MEAN: Scope.mean,
    Kind.CONTROL_MEAN: Scope.control_mean,
    Kind.SPREAD: Scope.spread,
    Kind.SHARE: Scope.share,
}


@cache
def declared(model: type[BaseModel]) -> dict[str, Kind | None]:
    fields = model.model_fields.items()
    return {name: next((each for each in field.metadata if isinstance(each, Kind)), None) for name, field in fields}


def project(value: Any, scope: Scope, kind: Kind | None = None) -> Any:
    if isinstance(value, Notice):
        return mask_notice(value)
    if isinstance(value, list):
        if value and isinstance(value[0], Notice):
            return mask_notices(value)
        return [shown for item in value if (shown := project(item, scope, kind)) is not None]
    if not isinstance(value, BaseModel):
        return RULES[kind](scope, value) if kind and value is not None else None
    node, scope = narrow(value, scope)
    if node is None:
        return None
    shown = {}
    for name, own in declared(node.__class__).items():
        part = None if own is Kind.NEVER else getattr(node, name)
        shown[name] = None if part is None else project(part, scope.by_field.get(name, scope), own and (kind or own))
    return type(node).model_construct(**shown)


def mask_result(result: Result, min_cell: int) -> Result:
    """A rounded copy, without groups of fewer than `min_cell` students."""
    masked = project(result.model_copy(update={"outcomes": []}), Scope(min_cell, min_cell))
    for outcome, scope in outcome_scopes(result, min_cell):
        shown = project(outcome, scope)
        if outcome.headline and (first := shown.estimates[0]).estimate is not None:
            shown.headline = Headline.of(first)
        masked.outcomes.append(shown)
    answered = any(outcome.headline for outcome in masked.outcomes)
    masked.provenance.spec = mask_spec(result.provenance.spec, rows_are_many=answered)
    masked.summary = summarize(masked.provenance.spec, masked.outcomes, masked.warnings, rounded=True)
    masked.warnings.append(masking_notice(min_cell))
    return masked
