"""What a job will cost, from its spec and the table's size. Light enough for the API process."""

from dataclasses import dataclass

from propensa.spec import Spec
from propensa.table.profile import TableProfile


@dataclass(frozen=True)
class Cost:
    seconds: float  # on two cores
    result_bytes: float


def estimate_cost(spec: Spec, profile: TableProfile) -> Cost:
    methods, passes = spec.planned_methods(), len(spec.outcomes) * (1 + len(spec.subgroups))
    per_row = sum(1e-4 if method.type in ("doubly_robust", "outcome_model") else 3e-6 for method in methods)
    return Cost(passes * per_row * profile.rows, passes * len(methods) * len(spec.covariates) * 700)
