"""Inverse probability of treatment weights."""

import numpy as np

from propensa.arrays import Bools, Floats
from propensa.inference.weights import WeightModel, weighted_quantiles
from propensa.linear_algebra import weighted_gram
from propensa.methods.design import Design
from propensa.run import Run
from propensa.sample.arrays import Sample
from propensa.spec.methods import Weighting

HEAVIEST = 0.5  # a capped weight's largest share of its arm, times the root of the arm's size


def _tilt(score: Floats, estimand: str) -> Floats:
    """The tilting function: how much the estimand's population counts a student with this score."""
    if estimand == "ate":
        return np.ones_like(score)
    return score * (1 - score) if estimand == "ato" else score if estimand == "att" else 1 - score


def score_weights(score: Floats, treated: Bools, estimand: str) -> Floats:
    return _tilt(score, estimand) / np.where(treated, score, 1 - score)


def target_rows(treated: Bools, estimand: str) -> Bools:
    """The rows whose effect is asked for."""
    return treated if estimand == "att" else ~treated if estimand == "atc" else np.ones_like(treated)


def target_shares(sample: Sample, score: Floats, estimand: str) -> Floats:
    """How much each row's own effect counts in the estimand; they sum to 1."""
    counted = _tilt(score, estimand) if estimand == "ato" else target_rows(sample.treated, estimand)
    return sample.row_weights * counted / (sample.row_weights * counted).sum()


def capped_shares(sample: Sample, score: Floats, estimand: str) -> Floats:
    """Score weights that sum to 1 in each arm, under a cap that loosens as it grows: Ionides' truncated sampling."""
    shares = score_weights(score, sample.treated, estimand)
    for arm in (sample.treated, ~sample.treated):
        weights = shares[arm]
        for _ in range(20):
            weights = np.minimum(weights / weights.sum(), max(HEAVIEST / len(weights) ** 0.5, 2 / len(weights)))
        weights *= sample.row_weights[arm]
        shares[arm] = weights / weights.sum()
    return shares


def weigh(sample: Sample, score: Floats, method: Weighting, run: Run) -> Design:
    estimand, treated = str(method.estimand), sample.treated
    weights = score_weights(score, treated, estimand)
    stabilized = method.stabilize and estimand == "ate"
    if stabilized:
        share = np.average(treated, weights=sample.row_weights)
        weights *= np.where(treated, share, 1 - share)
    capped = 0
    if method.truncate and estimand != "ato":
        # The target arm's weights are all 1, and must not move the quantiles.
        varying = np.ones_like(treated) if estimand == "ate" else ~target_rows(treated, estimand)
        limits = np.array([method.truncate.lower, method.truncate.upper])
        if method.truncate.scale == "quantile":
            limits = weighted_quantiles(weights[varying], limits, sample.row_weights[varying])
        bounded = np.clip(weights[varying], *limits)
        capped = int((bounded != weights[varying]).sum())
        weights[varying] = bounded
    model = (
        _weight_model(sample, score, estimand, stabilized) if not capped and _is_logistic_fit(sample, score) else None
    )
    return Design(weights * sample.row_weights, weight_model=model, capped=capped)


def _is_logistic_fit(sample: Sample, score: Floats) -> bool:
    """Whether the scores solve the likelihood equations of logistic regression on these very rows."""
    residual = sample.row_weights * (sample.treated - score)
    return bool(max(abs(residual.sum()), np.abs(residual @ sample.x).max()) < 1e-7 * len(sample))


def _weight_model(sample: Sample, score: Floats, estimand: str, stabilized: bool) -> WeightModel:
    treated, row_weights = sample.treated, sample.row_weights
    residual = treated - score
    # d log(weight) / d logit: the tilt's part, minus that of the probability of the row's own arm.
    slope = (1 - score) * (estimand in ("att", "ato")) - score * (estimand in ("atc", "ato")) - residual
    curvature, x = row_weights * score * (1 - score), sample.x
    cross = (curvature @ x)[None]
    information = np.block([[curvature.sum(), cross], [cross.T, weighted_gram(x, curvature)]])

    def further_influence(influence: Floats) -> Floats:
        sloped = influence * slope[:, None]
        shift = np.linalg.lstsq(information, np.vstack([sloped.sum(axis=0), x.T @ sloped]))[0]
        further = (x @ shift[1:] + shift[0]) * (row_weights * residual)[:, None]
        if stabilized:  # the treated share is estimated too
            centred = treated - np.average(treated, weights=row_weights)
            further += np.outer(row_weights * centred, centred @ influence / (row_weights @ centred**2))
        return further

    return further_influence
