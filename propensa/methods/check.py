"""Refuses a method whatever it does not declare that it serves. Light enough for the API process."""

from propensa.errors import InputError
from propensa.spec import Spec
from propensa.spec.methods import Method


def check_methods(spec: Spec, rows: int | None) -> None:
    """`rows` is None where a filter has yet to apply."""
    # Only its cells tell the kind of an outcome without an `event`.
    kind = "binary" if any(outcome.event is not None for outcome in spec.outcomes) else None
    seen = set()
    for i, method in enumerate(spec.planned_methods()):
        if method.name in seen:
            message = f"Two methods are named '{method.name}'. Give each its own 'name'."
            raise InputError("duplicate_method_name", message, f"/methods/{i}/name")
        seen.add(method.name)
        check_method(method, rows, len(spec.covariates), kind, pointer=f"/methods/{i}")


def check_method(
    method: Method, rows: int | None, covariates: int, kind: str | None, weighted: bool = False, pointer: str = ""
) -> None:
    if method.estimand not in method.estimands:
        raise InputError(
            "unsupported_estimand",
            f"'{method.type}' serves {' and '.join(method.estimands)}, not {method.estimand}. "
            "Use 'weighting' or 'doubly_robust', or give this method its own 'estimand'.",
            f"{pointer}/estimand",
        )
    if kind and kind not in method.outcome_kinds:
        message = f"'{method.name}' serves {' and '.join(method.outcome_kinds)} outcomes, not {kind} ones."
        raise InputError("unsupported_method", message, pointer)
    if weighted and not method.serves_weights:
        message = f"'{method.name}' cannot use row weights. Use 'weighting' or 'doubly_robust'."
        raise InputError("unsupported_method", message, pointer)
    if rows is not None and (refusal := method.too_large(rows, covariates)):
        raise InputError("method_too_slow", refusal, pointer)
