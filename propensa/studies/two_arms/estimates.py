"""One method's answer for one outcome: its effect, diagnostics and verdict."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from propensa.arrays import Floats, Ints
from propensa.diagnostics.balance import DENOMINATORS
from propensa.diagnostics.distributions import distribution, histogram
from propensa.diagnostics.effect_sizes import effect_size, pooled_sd, study_verdict
from propensa.diagnostics.individual_effects import describe_effects, matched_counterfactual, observed_effects
from propensa.diagnostics.overlap import arm_counts, extreme_share
from propensa.diagnostics.rare_values import described_groups, fewest_exceptions
from propensa.diagnostics.sensitivity import Regression, sensitivity
from propensa.diagnostics.verdict import judge
from propensa.errors import Notice
from propensa.inference.intervals import effect_of, quantile
from propensa.inference.outcome_checks import guarded
from propensa.inference.robust import clusters_in_smaller_arm
from propensa.methods.check import check_method
from propensa.methods.design import Design, effective_size
from propensa.methods.outcome_models.estimate import estimate_by_model
from propensa.methods.regression import choose_adjustment, regression_means
from propensa.methods.weighting import target_rows
from propensa.result import ArmFigures, Estimate, Interval, MatchSummary, Quantity, WeightSummary
from propensa.run import Run
from propensa.sample.arrays import Outcome
from propensa.spec.methods import DesignMethod, Method
from propensa.studies.failures import attempt
from propensa.studies.two_arms.study import Study

POWER = 0.8


@dataclass(frozen=True)
class Answer:
    """An estimate, with its row-level output over the study's kept rows."""

    estimate: Estimate
    weights: Floats | None = None
    sets: Ints | None = None
    effects: Floats | None = None


def answer_all(
    study: Study, outcome: Outcome, regression: Regression | None, methods: list[Method], run: Run
) -> list[Answer]:
    answers = []
    rows, terms = study.kept.sample.x.shape
    costs = [method.seconds(rows, terms, outcome.binary) for method in methods]
    for method, part in zip(methods, run.split(costs), strict=True):
        part = part.part(0, 1, method.type)
        part.report(0)
        found = attempt(partial(_answer, study, outcome, regression, method, part))
        answers.append(Answer(failed(method, found)) if isinstance(found, Notice) else found)
    return answers


def failed(method: Method, error: Notice) -> Estimate:
    return Estimate(name=str(method.name), method=method.type, estimand=str(method.estimand), error=error)


def _answer(study: Study, outcome: Outcome, regression: Regression | None, method: Method, run: Run) -> Answer:
    sample, estimand = study.kept.sample, str(method.estimand)
    covariates = len({term.covariate for term in sample.terms})
    check_method(method, len(sample), covariates, "binary" if outcome.binary else "continuous")
    design: Design | None
    if isinstance(method, DesignMethod):
        design = study.design(method, run)
        adjustment, warnings = choose_adjustment(method.adjustment, estimand, sample, design)
        means = regression_means(sample, outcome, design, estimand, adjustment)
        counterfactual = matched_counterfactual(design.pairs, outcome.y) if design.pairs else None
        effects, fit = None, None
    else:
        model = estimate_by_model(sample, outcome, study.kept.score, method, run)
        design, means, adjustment, warnings = model.design, model.means, None, []
        counterfactual, effects, fit = model.counterfactual, model.effects, model.fit
    if not np.isfinite([means.treated, means.control, *means.covariance.ravel()]).all():
        raise FloatingPointError
    weights = design.weights if design else np.ones(len(sample))
    means = guarded(means, outcome, sample.treated, weights)

    estimate = Estimate(
        **dict(effect_of(means, outcome.binary)),
        name=str(method.name),
        method=method.type,
        estimand=estimand,
        adjustment=adjustment,
        model=fit,
        warnings=[*(design.warnings if design else ()), *warnings, *means.warnings],
    )
    if not outcome.binary:
        estimate.outcome_exceptions = fewest_exceptions(outcome.y, described_groups(sample.treated, weights > 0))
    if counterfactual is not None:
        observed = observed_effects(outcome.y, counterfactual, sample.treated)
        effects = observed if effects is None else effects
        target = target_rows(sample.treated, estimand)
        estimate.individual_effects = describe_effects(effects, observed, sample.treated, target)
    estimate.used = arm_counts(sample.treated, weights > 0)
    if design:
        _describe_design(estimate, study, design)
    # Calibration may shrink a weight to nothing, but the outcome model still describes that row.
    described = weights if isinstance(method, DesignMethod) else np.ones(len(sample))
    _judge_population(estimate, study, described)
    _evaluate(estimate, study, outcome, regression, described)
    return Answer(estimate, design.weights, design.sets, effects) if design else Answer(estimate, effects=effects)


def _describe_design(estimate: Estimate, study: Study, design: Design) -> None:
    treated, weights = study.kept.sample.treated, design.weights
    arms = [weights[(weights > 0) & arm] for arm in (treated, ~treated)]
    sizes, shares = [effective_size(arm) for arm in arms], [arm.max() / arm.sum() for arm in arms]
    estimate.unmatched = arm_counts(treated, weights == 0)
    estimate.effective_sample_size = ArmFigures(treated=sizes[0], control=sizes[1])
    estimate.weights = WeightSummary(
        treated=distribution(arms[0]),
        control=distribution(arms[1]),
        largest_share=ArmFigures(treated=shares[0], control=shares[1]),
        capped=design.capped,
    )
    if design.sets is not None:
        estimate.matching = MatchSummary(
            sets=int(np.count_nonzero(np.bincount(design.sets[design.sets >= 0]))),
            caliper_width=design.caliper_width,
            total_distance=design.total_distance,
        )
    estimate.score_histogram = histogram(study.kept.score, treated, weights, limits=(0, 1))
    estimate.smd_denominator = DENOMINATORS[estimate.estimand]
    estimate.balance = study.balance.table(study.over_whole(weights), estimate.estimand)
    estimate.baseline_equivalence = study_verdict(estimate.balance, adjusted=estimate.adjustment != "none")


def _judge_population(estimate: Estimate, study: Study, weights: Floats) -> None:
    target = target_rows(study.whole.sample.treated, estimate.estimand)
    dropped = target & (study.over_whole(weights) == 0)
    kept_target = target_rows(study.kept.sample.treated, estimate.estimand)
    if dropped.any():
        estimate.population = "matched" if (weights[kept_target] == 0).any() else "common_support"
        estimate.dropped = study.balance.kept_and_dropped(target & ~dropped, dropped)
    extreme = extreme_share(study.kept.score[kept_target], estimate.estimand)
    sample, used = study.kept.sample, weights > 0
    clusters = None if sample.cluster is None else clusters_in_smaller_arm(sample.cluster[used], sample.treated[used])
    judge(estimate, int(dropped.sum()), int(target.sum()), extreme, clusters)


def _evaluate(
    estimate: Estimate, study: Study, outcome: Outcome, regression: Regression | None, weights: Floats
) -> None:
    treated, freedom = study.kept.sample.treated, estimate.degrees_of_freedom
    arms = [outcome.y[(weights > 0) & arm] for arm in (treated, ~treated)]
    counts = [len(arm) for arm in arms]
    sd = pooled_sd(np.array([arm.var(ddof=1) if len(arm) > 1 else 0 for arm in arms]), counts)
    estimate.effect_size = effect_size(estimate, sd, sum(counts), outcome.binary)
    estimate.sensitivity = sensitivity(estimate, regression, sd, outcome.binary)
    multiplier = quantile(0.975, freedom) + quantile(POWER, freedom)
    estimate.minimum_detectable_effect = multiplier * (estimate.std_error or 0)
    if outcome.binary and estimate.interval and estimate.estimand != "ato":
        students = np.count_nonzero(target_rows(treated, estimate.estimand) & (weights > 0))
        estimate.additional_events = Quantity(
            estimate=students * (estimate.estimate or 0),
            interval=Interval(
                lower=students * (estimate.interval.lower or 0),
                upper=students * (estimate.interval.upper or 0),
            ),
        )
