"""Runs the methods on one outcome, and turns each one's fit into its estimate."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from propensa.arrays import Floats, Ints
from propensa.diagnostics.effect_sizes import add_effect_sizes
from propensa.diagnostics.individual_effects import individual_effects
from propensa.diagnostics.outcome_checks import guarded
from propensa.diagnostics.overlap import arm_counts
from propensa.diagnostics.rare_values import described_groups, fewest_exceptions
from propensa.diagnostics.sensitivity import Regression, sensitivity
from propensa.errors import Notice
from propensa.inference.intervals import effect_of
from propensa.inference.joint import JointEstimate
from propensa.result import Estimate
from propensa.run import Run
from propensa.sample.arrays import Outcome
from propensa.spec.methods import DesignMethod, Method
from propensa.studies.failures import attempt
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


def run_methods(
    study: Study, outcome: Outcome, regression: Regression | None, methods: list[Method], run: Run
) -> list[MethodOutput]:
    outputs = []
    rows, terms = study.kept.sample.x.shape
    costs = [method.seconds(rows, terms, outcome.binary) for method in methods]
    for method, part in zip(methods, run.split(costs), strict=True):
        part = part.part(0, 1, method.type)
        part.report(0)
        found = attempt(partial(_run_method, study, outcome, regression, method, part))
        outputs.append(MethodOutput(_named(method, error=found)) if isinstance(found, Notice) else found)
    return outputs


def _named(method: Method, **fields: object) -> Estimate:
    return Estimate.model_validate({"name": method.name, "method": method.type, "estimand": method.estimand, **fields})


def _run_method(
    study: Study, outcome: Outcome, regression: Regression | None, method: Method, run: Run
) -> MethodOutput:
    sample, fit = study.kept.sample, study.fit(method, outcome, run)
    design = fit.design
    weights = design.weights if design else sample.row_weights
    means = guarded(fit.means, outcome, sample.treated, weights)
    estimate = _named(
        method,
        **dict(effect_of(means, outcome.binary)),
        adjustment=fit.adjustment,
        model=fit.model,
        used=arm_counts(sample.treated, weights > 0),
        warnings=[*(design.warnings if design else ()), *means.warnings],
    )
    groups = described_groups(sample.treated, weights > 0)
    if not outcome.binary:
        estimate.outcome_exceptions = fewest_exceptions(outcome.y, groups)
    effects, estimate.individual_effects = individual_effects(fit, outcome.y, sample.treated, estimate.estimand)
    if design:
        describe_design(estimate, study, design, groups if study.kept is study.whole else None)
    # Calibration may shrink a weight to nothing, but the outcome model still describes that row.
    described = weights > 0 if isinstance(method, DesignMethod) else np.ones(len(sample), bool)
    judge_population(estimate, study, described)
    sd = add_effect_sizes(estimate, outcome, sample.treated, described)
    estimate.sensitivity = sensitivity(estimate, regression, sd, outcome.binary)
    return MethodOutput(estimate, means, design.weights if design else None, design.sets if design else None, effects)
