"""Sensitivity to hidden confounding: VanderWeele and Ding's E-value, Cinelli and Hazlett's robustness value."""

import math
from dataclasses import dataclass

import numpy as np

from propensa.arrays import Floats
from propensa.inference.intervals import quantile
from propensa.result import Benchmark, Effect, Sensitivity
from propensa.sample.arrays import Outcome, Sample
from propensa.sample.names import loose

LOG_RISK_RATIO_PER_SD = 0.91


@dataclass(frozen=True)
class Regression:
    """The plain regression of outcome on treatment and covariates, which sets the scale of any bias."""

    estimate: float
    degrees_of_freedom: int
    unit: float  # the outcome's residual SD over the treatment's
    benchmark: Benchmark | None


def plain_regression(sample: Sample, outcome: Outcome, benchmark: str | None) -> Regression | None:
    """None where the covariates leave nothing of the treatment or the outcome unexplained."""
    terms = sample.x.shape[1]
    ends = np.column_stack([sample.treated - sample.treated.mean(), outcome.y - outcome.y.mean()])
    cross = sample.x.T @ ends
    gram = np.block([[sample.x.T @ sample.x, cross], [cross.T, ends.T @ ends]])
    on_covariates = np.linalg.inv(gram[:terms, :terms])
    treatment_slopes = on_covariates @ cross[:, 0]
    treatment_rest = gram[terms, terms] - treatment_slopes @ cross[:, 0]
    freedom = len(sample) - terms - 2
    if freedom < 2 or treatment_rest < 1e-9 * gram[terms, terms]:
        return None
    on_both = np.linalg.inv(gram[:-1, :-1])
    outcome_slopes = on_both @ gram[:-1, -1]
    outcome_rest = gram[-1, -1] - outcome_slopes @ gram[:-1, -1]
    if outcome_rest < 1e-9 * gram[-1, -1]:
        return None

    columns: dict[str, list[int]] = {}
    for j, term in enumerate(sample.terms):
        columns.setdefault(term.covariate, []).append(j)
    candidates = [
        _as_strong_as(
            name,
            _partial_f_squared(treatment_slopes, on_covariates, own, treatment_rest),
            _partial_f_squared(outcome_slopes, on_both, own, outcome_rest),
        )
        for name, own in columns.items()
        if benchmark is None or loose(benchmark) == loose(name)
    ]
    strongest = max(candidates, key=_bias_factor, default=None)
    return Regression(outcome_slopes[-1], freedom, math.sqrt(outcome_rest / treatment_rest), strongest)


def _partial_f_squared(slopes: Floats, inverse: Floats, columns: list[int], rest: float) -> float:
    """R^2 / (1 - R^2) for the partial R^2 of these columns."""
    return float(slopes[columns] @ np.linalg.solve(inverse[np.ix_(columns, columns)], slopes[columns]) / rest)


def _as_strong_as(name: str, treatment_f2: float, outcome_f2: float) -> Benchmark:
    if treatment_f2 >= 1:  # it explains over half of what is left, so no second one can be as strong
        return Benchmark(covariate=name, treatment_r_squared=1, outcome_r_squared=min(outcome_f2, 1))
    inflation = (1 + treatment_f2) / (1 - treatment_f2)
    return Benchmark(covariate=name, treatment_r_squared=treatment_f2, outcome_r_squared=min(inflation * outcome_f2, 1))


def _bias_factor(benchmark: Benchmark) -> float:
    treatment, outcome = benchmark.treatment_r_squared or 0, benchmark.outcome_r_squared or 0
    return math.inf if treatment >= 1 else math.sqrt(outcome * treatment / (1 - treatment))


def _robustness_value(f: float, f_critical: float = 0) -> float:
    if f_critical and f > max(1 / f_critical, f_critical):
        return (f**2 - f_critical**2) / (1 + f**2)
    spare = max(f - f_critical, 0)
    return (math.sqrt(spare**4 + 4 * spare**2) - spare**2) / 2


def _robustness(regression: Regression, estimate: float, f_critical: float) -> Sensitivity:
    f = abs(estimate) / regression.unit
    benchmark = regression.benchmark
    if benchmark:
        adjusted = estimate - math.copysign(_bias_factor(benchmark) * regression.unit, estimate)
        benchmark = Benchmark(**benchmark.model_dump() | {"adjusted_estimate": adjusted})
    return Sensitivity(
        robustness_value=_robustness_value(f),
        robustness_value_interval=_robustness_value(f, f_critical),
        benchmark=benchmark,
    )


def regression_sensitivity(regression: Regression) -> Sensitivity:
    freedom = regression.degrees_of_freedom - 1  # the confounder would take one
    return _robustness(regression, regression.estimate, quantile(0.975, freedom) / math.sqrt(freedom))


def _e_value(log_ratio: float) -> float:
    ratio = math.exp(min(max(log_ratio, 0), 300))
    return ratio + math.sqrt(ratio * (ratio - 1))


def sensitivity(effect: Effect, regression: Regression | None, sd: float, binary: bool) -> Sensitivity:
    estimate, critical = effect.estimate or 0, quantile(0.975, effect.degrees_of_freedom)
    margin = critical * (effect.std_error or 0)
    found = _robustness(regression, estimate, margin / regression.unit) if regression else Sensitivity()
    if effect.risk_ratio and effect.risk_ratio.estimate:
        size, margin = (
            abs(math.log(effect.risk_ratio.estimate)),
            critical * (effect.risk_ratio.log_std_error or 0),
        )
    elif not binary and sd > 0:
        size, margin = LOG_RISK_RATIO_PER_SD * abs(estimate) / sd, LOG_RISK_RATIO_PER_SD * margin / sd
    else:
        return found
    found.e_value, found.e_value_interval = _e_value(size), _e_value(size - margin)
    return found
