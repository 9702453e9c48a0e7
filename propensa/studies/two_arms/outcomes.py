"""Outcomes that have the same rows, analysed together: on all those rows, then within each subgroup level."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from propensa.arrays import Ints
from propensa.diagnostics.comparisons import compare_levels, disagreement, is_testable
from propensa.diagnostics.explain.factors import explain
from propensa.diagnostics.outcome_checks import guarded, lost_outcomes
from propensa.diagnostics.overlap import arm_counts, overlap_warnings
from propensa.diagnostics.sensitivity import plain_regression, regression_sensitivity
from propensa.errors import Notice
from propensa.inference.intervals import effect_of
from propensa.inference.joint import ARMS, JointEstimate
from propensa.methods.design import Design
from propensa.methods.regression import fit_regression
from propensa.result import Headline, OutcomeResult, Subgroup, SubgroupLevel
from propensa.run import Run
from propensa.sample.arrays import MISSING, Outcome
from propensa.sample.roles import OutcomeColumn, Roles
from propensa.spec import Spec
from propensa.studies.failures import attempt
from propensa.studies.two_arms.run_methods import MethodOutput, run_methods
from propensa.studies.two_arms.study import Study

SCORE_SECONDS = {"ensemble": 8e-5, "random_forest": 2.5e-5}  # a row, from docs/performance.md


@dataclass
class OutcomeOutput:
    result: OutcomeResult
    study: Study | None = None
    outcome: Outcome | None = None
    methods: list[MethodOutput] = field(default_factory=list)


def unanswered(column: OutcomeColumn, error: Notice | None) -> OutcomeOutput:
    kind = None if column.error else "continuous" if column.event is None else "binary"
    return OutcomeOutput(OutcomeResult(column=column.column, kind=kind, event=column.event, error=error))


def analyse_outcomes(
    roles: Roles, index: Ints, columns: Sequence[OutcomeColumn], spec: Spec, run: Run
) -> list[OutcomeOutput]:
    main, *subgroup_runs = run.split([1] * (1 + len(spec.subgroups)))
    outputs = _on_rows(roles, index, columns, spec, main)
    if not any(found.methods for found in outputs):
        return outputs
    eligible = roles.eligible()
    for found, column in zip(outputs, columns, strict=True):
        found.methods = [replace(each, means=None) for each in found.methods]  # frees the influence values
        if found.study and found.outcome:
            _describe(found.result, found.study, found.outcome, spec, main)
            found.result.warnings += lost_outcomes(column.column, np.isnan(column.y)[eligible], roles.treated[eligible])
    for name, part in zip(spec.subgroups, subgroup_runs, strict=True):
        for found, subgroup in zip(outputs, _by_level(roles, index, name, columns, spec, part), strict=True):
            found.result.subgroups.append(subgroup)
    return outputs


def _on_rows(roles: Roles, index: Ints, columns: Sequence[OutcomeColumn], spec: Spec, run: Run) -> list[OutcomeOutput]:
    methods = spec.planned_methods()
    size = len(index), len(spec.covariates)
    costs = [sum(method.seconds(*size, column.event is not None) for method in methods) for column in columns]
    scoring, *parts = run.split([SCORE_SECONDS.get(spec.propensity.model, 1e-6) * len(index), *costs])
    study = attempt(partial(Study, roles, index, spec, scoring))
    if isinstance(study, Notice):
        return [unanswered(column, study) for column in columns]
    outputs = []
    for column, part in zip(columns, parts, strict=True):
        found = unanswered(column, None)
        found.study = study
        outcome = attempt(partial(study.outcome, column))
        if isinstance(outcome, Notice):
            found.result.error = outcome
        else:
            found.outcome = outcome
            regression = plain_regression(study.kept.sample, outcome, spec.benchmark)
            found.methods = run_methods(study, outcome, regression, methods, part)
            found.result.estimates = [output.estimate for output in found.methods]
            found.result.sensitivity = regression_sensitivity(regression) if regression else None
            if all(estimate.error for estimate in found.result.estimates):
                found.result.error = found.result.estimates[0].error
        outputs.append(found)
    return outputs


def _describe(result: OutcomeResult, study: Study, outcome: Outcome, spec: Spec, run: Run) -> None:
    """What is reported for all rows but not for each subgroup level."""
    sample, first = study.kept.sample, result.estimates[0]
    if not first.error:
        result.headline = Headline(
            name=first.name, estimate=first.estimate, interval=first.interval, reliable=first.reliable
        )
    raw = fit_regression(sample, outcome, Design(sample.row_weights), "ate", "none").means
    result.unadjusted = effect_of(guarded(raw, outcome, sample.treated, sample.row_weights), outcome.binary)
    result.propensity = study.propensity
    result.warnings = [*study.whole.sample.warnings, *overlap_warnings(study.propensity.overlap)]
    result.warnings += disagreement(result.estimates)
    if spec.explain:
        run.part(1, 1, "explaining").report(0)
        explanation = attempt(partial(explain, sample, outcome, spec.treatment.column))
        if isinstance(explanation, Notice):
            result.warnings.append(explanation)
        else:
            result.explanation = explanation


def _by_level(
    roles: Roles, index: Ints, name: str, columns: Sequence[OutcomeColumn], spec: Spec, run: Run
) -> list[Subgroup]:
    """One subgroup an outcome. Each level gets its own scores, since balance must hold within it."""
    levels = roles.subgroups[name]
    labels = [*levels.labels, MISSING]
    codes = levels.codes[index] % len(labels)  # -1, a gap, becomes the last
    present, counts = np.unique(codes, return_counts=True)
    subgroups, names = [Subgroup(column=name) for _ in columns], [str(each.name) for each in spec.planned_methods()]
    effects: list[dict[str, dict[str, JointEstimate]]] = [{name: {} for name in names} for _ in columns]
    for code, part in zip(present, run.split(counts.tolist()), strict=True):
        rows, label = index[codes == code], labels[code]
        for i, found in enumerate(_on_rows(roles, rows, columns, spec, part)):
            sizes = arm_counts(found.study.kept.sample.treated if found.study else roles.treated[rows])
            level = SubgroupLevel(level=label, sample=sizes, estimates=found.result.estimates, error=found.result.error)
            subgroups[i].levels.append(level)
            for output in found.methods:
                if output.means and label != MISSING and is_testable(output.estimate):
                    effects[i][output.estimate.name][label] = output.means.contrast(*ARMS)
    for subgroup, by_method in zip(subgroups, effects, strict=True):
        subgroup.tests = [compare_levels(*each) for each in by_method.items()]
    return subgroups
