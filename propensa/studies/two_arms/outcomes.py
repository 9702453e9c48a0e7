"""Outcomes that have the same rows, analysed together."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from propensa.diagnostics.sensitivity import regression_sensitivity
from propensa.errors import Notice
from propensa.result import OutcomeResult
from propensa.run import Run
from propensa.sample.arrays import Outcome
from propensa.sample.roles import OutcomeColumn, Roles
from propensa.spec import Spec
from propensa.spec.workload import score_seconds
from propensa.studies.failures import attempt
from propensa.studies.missing.selection import Selection
from propensa.studies.two_arms.run_methods import MethodOutput, Question, run_methods
from propensa.studies.two_arms.study import Study, open_study


@dataclass
class OutcomeOutput:
    result: OutcomeResult
    selection: Selection | None = None
    study: Study | None = None
    outcome: Outcome | None = None
    methods: list[MethodOutput] = field(default_factory=list)


def unanswered(column: OutcomeColumn, error: Notice | None) -> OutcomeOutput:
    kind = None if column.error else "continuous" if column.event is None else "binary"
    result = OutcomeResult(column=column.column, role=column.role, kind=kind, event=column.event, error=error)
    return OutcomeOutput(result)


def analyse_rows(
    roles: Roles, selection: Selection, columns: Sequence[OutcomeColumn], spec: Spec, run: Run
) -> list[OutcomeOutput]:
    methods = spec.planned_methods()
    size = int(selection.used.sum()), len(spec.covariates)
    costs = [sum(method.seconds(*size, column.event is not None) for method in methods) for column in columns]
    scoring, *parts = run.split([score_seconds(spec.propensity.model, *size), *costs])
    study = attempt(partial(open_study, roles, selection, columns, spec, scoring))
    if isinstance(study, Notice):
        return [unanswered(column, study) for column in columns]
    outputs = []
    for column, part in zip(columns, parts, strict=True):
        found = unanswered(column, None)
        found.study = study
        question = attempt(partial(Question, study, column, spec.benchmark))
        if isinstance(question, Notice):
            found.result.error = question
        else:
            found.outcome, found.methods = question.outcome, run_methods(question, methods, part)
            found.result.estimates = [output.estimate for output in found.methods]
            found.result.sensitivity = regression_sensitivity(question.regression) if question.regression else None
            if all(estimate.error for estimate in found.result.estimates):
                found.result.error = found.result.estimates[0].error
        outputs.append(found)
    return outputs
