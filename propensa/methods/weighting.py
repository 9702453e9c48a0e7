"""Inverse probability of treatment weights."""

import numpy as np

from propensa.arrays import Bools, Floats
from propensa.linear_algebra import weighted_gram
from propensa.methods.design import Design, WeightModel
from propensa.run import Run
from propensa.sample.arrays import Sample
from propensa.spec.methods import Truncation, Weighting


def _tilt(score: Floats, estimand: str) -> Floats:
    """How much the estimand's population counts a student with this score."""
    if estimand == "ate":
        return np.ones_like(score)
    return score * (1 - score) if estimand == "ato" else score if estimand == "att" else 1 - score


def score_weights(score: Floats, treated: Bools, estimand: str) -> Floats:
    return _tilt(score, estimand) / np.where(treated, score, 1 - score)


def target_rows(treated: Bools, estimand: str) -> Bools:
    """The rows whose effect is asked for."""
    return treated if estimand == "att" else ~treated if estimand == "atc" else np.ones_like(treated)


def target_weights(score: Floats, treated: Bools, estimand: str) -> Floats:
    """How much each row's own effect counts in the estimand."""
    return _tilt(score, estimand) if estimand == "ato" else target_rows(treated, estimand).astype(float)


def weigh(sample: Sample, score: Floats, method: Weighting, run: Run) -> Design:
    estimand, treated = str(method.estimand), sample.treated
    weights = score_weights(score, treated, estimand)
    stabilized = method.stabilize and estimand == "ate"
    if stabilized:
        weights *= np.where(treated, treated.mean(), 1 - treated.mean())
    capped = 0
    if method.truncate and estimand != "ato":
        # The target arm's weights are all 1, and must not move the quantiles.
        varying = np.ones_like(treated) if estimand == "ate" else ~target_rows(treated, estimand)
        bounded = np.clip(weights[varying], *_bounds(weights[varying], method.truncate))
        capped = int((bounded != weights[varying]).sum())
        weights[varying] = bounded
    model = (
        _weight_model(sample, score, estimand, stabilized) if not capped and _is_logistic_fit(sample, score) else None
    )
    return Design(weights, weight_model=model, capped=capped)


def _bounds(weights: Floats, truncation: Truncation) -> Floats:
    limits = np.array([truncation.lower, truncation.upper])
    return np.quantile(weights, limits) if truncation.scale == "quantile" else limits


def _is_logistic_fit(sample: Sample, score: Floats) -> bool:
    """Whether the scores solve the likelihood equations of logistic regression on these very rows."""
    residual = sample.treated - score
    return bool(max(abs(residual.sum()), np.abs(residual @ sample.x).max()) < 1e-7 * len(sample))


def _weight_model(sample: Sample, score: Floats, estimand: str, stabilized: bool) -> WeightModel:
    treated = sample.treated
    residual = treated - score
    # d log(weight) / d logit: the tilt's part, minus that of the probability of the row's own arm.
    slope = (1 - score) * (estimand in ("att", "ato")) - score * (estimand in ("atc", "ato")) - residual
    curvature, x = score * (1 - score), sample.x
    cross = (curvature @ x)[None]
    information = np.block([[curvature.sum(), cross], [cross.T, weighted_gram(x, curvature)]])

    def further_pull(influence: Floats) -> Floats:
        sloped = influence * slope[:, None]
        shift = np.linalg.lstsq(information, np.vstack([sloped.sum(axis=0), x.T @ sloped]))[0]
        pull = (x @ shift[1:] + shift[0]) * residual[:, None]
        if stabilized:  # the treated share is estimated too
            centred = treated - treated.mean()
            pull += np.outer(centred, centred @ influence / (centred @ centred))
        return pull

    return further_pull
