"""Runs the methods on one outcome, and turns each one's fit into its estimate."""

from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np

from propensa.arrays import Floats, Ints
from propensa.diagnostics.curvature import curvature_warnings, curved_part
from propensa.diagnostics.effect_sizes import add_effect_sizes
from propensa.diagnostics.individual_effects import individual_effects
from propensa.diagnostics.outcome_checks import guarded
from propensa.diagnostics.overlap import arm_counts
from propensa.diagnostics.rare_values import described_groups, outcome_exceptions
from propensa.diagnostics.sensitivity import plain_regression, sensitivity
from propensa.diagnostics.verdict import add_warnings, includes_zero
from propensa.errors import Notice
from propensa.inference.intervals import effect_of
from propensa.inference.joint import JointEstimate
from propensa.methods.weighting import target_rows
from propensa.result import Estimate, Interval
from propensa.run import Run
from propensa.sample.roles import OutcomeColumn
from propensa.spec.methods import DesignMethod, Method
from propensa.studies.failures import attempt
from propensa.studies.missing.bounds import Bounds, spanning
from propensa.studies.two_arms.comparability import describe_design, judge_population
from propensa.studies.two_arms.study import Study


@dataclass(frozen=True)
class MethodOutput:
    """An estimate, with what lies behind it over the study's kept rows."""

    estimate: Estimate
    means: JointEstimate | None = None
    weights: Floats | None = None
    sets: Ints | None = None
    effects: Floats | None = None


class Question:
    """One outcome in one study, with what all methods' estimates of it share."""

    def __init__(self, study: Study, column: OutcomeColumn, benchmark: str | None) -> None:
        self.study, self.column, self.outcome = study, column, study.outcome(column)
        self.regression = plain_regression(study.kept.sample, self.outcome, benchmark)
        self.bounds = cache(partial(study.selection.bounds, study.roles, column))

    @cached_property
    def curved(self) -> Floats | None:
        return curved_part(self.study.kept.sample, self.outcome.y)


def run_methods(question: Question, methods: list[Method], run: Run) -> list[MethodOutput]:
    outputs = []
    rows, terms = question.study.kept.sample.x.shape
    costs = [method.seconds(rows, terms, question.outcome.binary) for method in methods]
    for method, part in zip(methods, run.split(costs), strict=True):
        part = part.part(0, 1, method.type)
        part.report(0)
        found = attempt(partial(_run_method, question, method, part))
        outputs.append(MethodOutput(_named(method, error=found)) if isinstance(found, Notice) else found)
    return outputs


def _named(method: Method, **fields: object) -> Estimate:
    return Estimate.model_validate({"name": method.name, "method": method.type, "estimand": method.estimand, **fields})


def _run_method(question: Question, method: Method, run: Run) -> MethodOutput:
    study, column, outcome = question.study, question.column, question.outcome
    sample, fit = study.kept.sample, study.fit(method, column, run)
    design, estimand = fit.design, str(method.estimand)
    weights = design.weights if design else sample.row_weights
    narrow, bounds = guarded(fit.means, outcome, sample.treated, weights), question.bounds(estimand)
    reach = max(bounds.below, bounds.above) if bounds and bounds.by_treatment else 0
    means = spanning(narrow, reach + column.filled_bias, estimand)
    estimate = _named(
        method,
        **dict(effect_of(means, outcome.binary)),
        adjustment=fit.adjustment,
        model=fit.model,
        used=arm_counts(sample.treated, weights > 0),
        warnings=[*(design.warnings if design else ()), *means.warnings],
    )
    if bounds:
        _add_bounds(estimate, bounds, includes_zero(effect_of(narrow, False)), column.column)
    groups = described_groups(sample.treated, weights > 0)
    estimate.outcome_exceptions = outcome_exceptions(outcome.y, outcome.binary, sample.treated, groups)
    effects, estimate.individual_effects = individual_effects(fit, outcome.y, sample.treated, estimate.estimand)
    if design:
        describe_design(estimate, study, design, groups if study.kept is study.whole else None)
    # Calibration may shrink a weight to nothing, but the outcome model still describes that row.
    described = weights > 0 if isinstance(method, DesignMethod) else np.ones(len(sample), bool)
    judge_population(estimate, study, described, design)
    linear = not fit.model or fit.model.learner == "ols"
    if linear and estimate.reliable and question.curved is not None:
        add_warnings(estimate, curvature_warnings(sample, question.curved, fit, estimand, estimate.std_error or np.inf))
    target = target_rows(study.roles.treated, estimand)
    stands_for = np.sum(target & study.selection.everyone) / np.sum(target & study.selection.used)
    sd = add_effect_sizes(estimate, outcome, sample.treated, described, stands_for)
    estimate.sensitivity = sensitivity(estimate, question.regression, sd, outcome.binary)
    return MethodOutput(estimate, means, design.weights if design else None, design.sets if design else None, effects)


def _add_bounds(estimate: Estimate, bounds: Bounds, could_be_chance: bool, column: str) -> None:
    lower, upper = (estimate.estimate or 0) - bounds.below, (estimate.estimate or 0) + bounds.above
    estimate.bounds = Interval(lower=lower, upper=upper)
    undone = not could_be_chance and (lower <= 0 <= upper or (bounds.clear and includes_zero(estimate)))
    message = (
        f"One arm lost more of its '{column}' values than the other. Depending on who was lost, the effect lies from "
        f"{lower:.3g} to {upper:.3g}{', and the interval spans that' * bounds.by_treatment}. "
        "Add staying or leaving as an outcome."
    )
    code = "leavers_undo_finding" if undone else "uneven_loss"
    estimate.warnings.append(Notice(code=code, message=message, columns=[column]))
