"""Refuses methods that cannot serve the spec or a sample of its size."""

from propensa.errors import InputError
from propensa.methods import matching_limits as design_limits
from propensa.methods.outcome_models import size_limits as model_limits
from propensa.spec import Spec
from propensa.spec.methods import Method

ESTIMANDS = {
    "matching": ("att", "atc"),
    "entropy_balancing": ("att", "ate", "atc"),
    "subclassification": ("att", "ate", "atc"),
    "coarsened_exact": ("att", "ate", "atc"),
}


def check_size(method: Method, rows: int, covariates: int, pointer: str | None = None) -> None:
    if method.type == "outcome_model":
        refusal = model_limits.check_size(method, rows, covariates)
    else:
        refusal = design_limits.check_size(method, rows, covariates)
    if refusal:
        raise InputError("method_too_slow", refusal, pointer)


def check_methods(spec: Spec, rows: int | None) -> None:
    """`rows` is None where a filter has yet to apply."""
    seen = set()
    for i, method in enumerate(spec.planned_methods()):
        if method.name in seen:
            raise InputError(
                "duplicate_method_name",
                f"Two methods are named '{method.name}'. Give each its own 'name'.",
                f"/methods/{i}/name",
            )
        seen.add(method.name)
        allowed = ESTIMANDS.get(method.type)
        if allowed and method.estimand not in allowed:
            raise InputError(
                "unsupported_estimand",
                f"'{method.type}' serves {' and '.join(allowed)}, not {method.estimand}. "
                "Use 'weighting' or 'doubly_robust', or give this method its own 'estimand'.",
                f"/methods/{i}/estimand",
            )
        if rows is not None:
            check_size(method, rows, len(spec.covariates), f"/methods/{i}")
