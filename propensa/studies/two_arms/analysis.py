"""Every outcome of a spec: on all its rows, then within each subgroup level and term."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from propensa.diagnostics.comparisons import contradictions, disagreement, placebo_effects
from propensa.diagnostics.cutoffs import cutoff_warning, find_threshold
from propensa.diagnostics.explain.factors import explain
from propensa.diagnostics.left_out import left_out_warnings
from propensa.diagnostics.outcome_checks import guarded, lost_outcomes
from propensa.diagnostics.overlap import overlap_warnings
from propensa.diagnostics.verdict import add_warnings, doubts
from propensa.errors import Notice
from propensa.inference.intervals import effect_of
from propensa.methods.design import Design
from propensa.methods.regression import fit_regression
from propensa.result import Headline, OutcomeResult, Periods
from propensa.run import Run
from propensa.sample.roles import OutcomeColumn, Roles
from propensa.spec import Spec
from propensa.studies.failures import attempt
from propensa.studies.missing.gaps import GapPlan, plan_gaps
from propensa.studies.missing.selection import Selection
from propensa.studies.two_arms.levels import by_level
from propensa.studies.two_arms.outcomes import OutcomeOutput, analyse_rows, unanswered


def analyse_outcomes(roles: Roles, spec: Spec, run: Run) -> list[OutcomeOutput]:
    """Outcomes with the same rows share one score and one matching."""
    outputs = [unanswered(column, column.error) for column in roles.outcomes]
    plans = {i: _plan(roles, column, spec) for i, column in enumerate(roles.outcomes) if not column.error}
    selections = {
        i: Selection.of(roles, roles.outcomes[i], plan.required, spec.missing_covariates == "drop")
        for i, plan in plans.items()
    }
    groups: dict[object, list[int]] = defaultdict(list)
    for i, selection in selections.items():
        groups[np.packbits(selection.used).tobytes(), frozenset(selection.required)].append(i)
    for members, part in zip(groups.values(), run.split([1 + len(each) for each in groups.values()]), strict=True):
        columns = [replace(roles.outcomes[i], filled_bias=plans[i].bias) for i in members]
        for i, found in zip(
            members, _analyse_together(roles, selections[members[0]], columns, spec, part), strict=True
        ):
            outputs[i] = found
            found.selection = selections[i]
            found.result.warnings += plans[i].warnings
    _settle([found.result for found in outputs])
    return outputs


def _plan(roles: Roles, column: OutcomeColumn, spec: Spec) -> GapPlan:
    """A fault in the rows is left for the analysis itself to report."""
    plan = attempt(partial(plan_gaps, roles, Selection.of(roles, column).index, column, spec.missing_covariates))
    return GapPlan() if isinstance(plan, Notice) else plan


def _analyse_together(
    roles: Roles, selection: Selection, columns: Sequence[OutcomeColumn], spec: Spec, run: Run
) -> list[OutcomeOutput]:
    splits = [*roles.subgroups.items(), *([(spec.period.column, roles.period)] if spec.period and roles.period else [])]
    main, *level_runs = run.split([1] * (1 + len(splits)))
    outputs = analyse_rows(roles, selection, columns, spec, main)
    if not any(found.methods for found in outputs):
        return outputs
    eligible = roles.eligible()
    for found, column in zip(outputs, columns, strict=True):
        found.methods = [replace(each, means=None) for each in found.methods]  # frees the influence values
        if found.study and found.outcome:
            _describe(found, roles, spec, main)
            found.result.warnings += lost_outcomes(column.column, np.isnan(column.y)[eligible], roles.treated[eligible])

    real = [i for i, column in enumerate(columns) if column.role == "outcome"]
    methods = [str(method.name) for method in spec.planned_methods()]

    def analyse_level(rows: np.ndarray, run: Run) -> list[OutcomeOutput]:
        return analyse_rows(roles, selection.within(rows), [columns[i] for i in real], spec, run)

    for (name, levels), part in zip(splits, level_runs, strict=True) if real else ():
        for i, split in zip(
            real, by_level(roles, selection.used, name, levels, methods, analyse_level, part), strict=True
        ):
            if isinstance(split, Periods):
                outputs[i].result.periods = split
            else:
                outputs[i].result.subgroups.append(split)
    return outputs


def _describe(found: OutcomeOutput, roles: Roles, spec: Spec, run: Run) -> None:
    """What is reported for all rows but not for each level."""
    result, study, outcome = found.result, found.study, found.outcome
    assert study and outcome
    sample, first = study.kept.sample, result.estimates[0]
    raw = fit_regression(sample, outcome, Design(sample.row_weights), "ate", "none").means
    result.unadjusted = effect_of(guarded(raw, outcome, sample.treated, sample.row_weights), outcome.binary)
    result.propensity = study.propensity
    result.warnings = [*study.whole.sample.warnings, *overlap_warnings(study.propensity.overlap)]
    result.warnings += disagreement(result.estimates)
    if result.role == "outcome":
        result.warnings += left_out_warnings(sample, outcome, roles.others, 2 * (first.std_error or np.inf))
    if any(warning.code in ("poor_overlap", "many_rows_dropped") for warning in first.warnings):
        for covariate in sample.covariates:
            numbers = covariate.levels is None and covariate.name in roles.covariates
            if numbers and (threshold := find_threshold(covariate.values, sample.treated)):
                add_warnings(first, [cutoff_warning(covariate.name, threshold)])
    if spec.explain:
        run.part(1, 1, "explaining").report(0)
        explanation = attempt(partial(explain, sample, outcome, spec.treatment.column))
        if isinstance(explanation, Notice):
            result.warnings.append(explanation)
        else:
            result.explanation = explanation


def _settle(outcomes: list[OutcomeResult]) -> None:
    """Add the doubts that no one estimate shows, and then the headlines."""
    placebos = placebo_effects([outcome for outcome in outcomes if outcome.role == "placebo"])
    for outcome in (outcome for outcome in outcomes if outcome.role == "outcome"):
        for estimate, warning in contradictions(outcome.estimates):
            add_warnings(estimate, [warning])
        of_all = [warning for warning in outcome.warnings if doubts([warning])]
        outcome.warnings = [warning for warning in outcome.warnings if warning not in of_all]
        in_levels = [estimate for split in outcome.splits for level in split.levels for estimate in level.estimates]
        for estimate in (estimate for estimate in [*outcome.estimates, *in_levels] if not estimate.error):
            add_warnings(estimate, [*of_all, *placebos.get(estimate.name, [])])
        if outcome.estimates and not outcome.estimates[0].error:
            outcome.headline = Headline.of(outcome.estimates[0])
