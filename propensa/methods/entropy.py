"""Entropy balancing: the most even weights that give an arm the target rows' means."""

import numpy as np

from propensa.arrays import Bools, Floats
from propensa.errors import InputError, Notice, listed
from propensa.inference.weights import WeightModel
from propensa.linear_algebra import weighted_gram
from propensa.methods.calibration import calibrate_weights
from propensa.methods.design import Design
from propensa.methods.weighting import target_shares
from propensa.run import Run
from propensa.sample.arrays import Sample
from propensa.spec.methods import EntropyBalancing

RELAXATION = 1e-3  # the ridge where exact balance is impossible: what can balance stays within about 0.01 SD
NOTABLE_GAP = 0.01  # in SDs


def balance_entropy(sample: Sample, score: Floats, method: EntropyBalancing, run: Run) -> Design:
    estimand, treated = str(method.estimand), sample.treated
    arms = {"att": [~treated], "atc": [treated], "ate": [treated, ~treated]}[estimand]
    target = target_shares(sample, score, estimand) @ sample.x
    weights = sample.row_weights.copy()
    exact = True
    for arm in arms:
        x, base = _rows(sample.x, arm), weights[arm]
        fit = calibrate_weights(x, base, target)
        if not fit.converged:
            exact, fit = False, calibrate_weights(x, base, target, RELAXATION)
        weights[arm] = fit.weights * base.sum()
        if not fit.converged:
            raise InputError(
                "no_balance",
                f"No weights come near balancing {listed(names := _unbalanced(sample, weights))}: the arms "
                "barely overlap. Use fewer covariates, or 'weighting' with the estimand 'ato'.",
                columns=names,
            )
    if exact:
        return Design(weights, weight_model=_weight_model(sample.x, target, weights, arms))
    names = _unbalanced(sample, weights)
    message = (
        f"No weights balance every mean exactly, so these come as near as they can. The largest gaps are in "
        f"{listed(names)}: look for values that only one arm has."
    )
    return Design(weights, warnings=(Notice(code="balance_relaxed", message=message, columns=names),))


def _rows(x: Floats, chosen: Bools) -> Floats:
    """x[chosen], read and written a column at a time, as x is stored."""
    return x.T.compress(chosen, axis=1).T


def _weight_model(x: Floats, target: Floats, weights: Floats, arms: list[Bools]) -> WeightModel:
    """Each arm's multipliers solve sum w (x - target) = 0. The target counts as known, as in WeightIt."""

    def further_influence(influence: Floats) -> Floats:
        further = np.zeros_like(influence)
        for arm in arms:
            gaps = _rows(x, arm)
            gaps -= target
            values, vectors = np.linalg.eigh(weighted_gram(gaps, weights[arm]))
            free = values > 1e-8 * len(gaps)  # a direction in which the arm does not vary has no parameter
            shift = (vectors[:, free] / values[free]) @ (vectors[:, free].T @ (gaps.T @ influence[arm]))
            further[arm] = -weights[arm, None] * (gaps @ shift)
        return further

    return further_influence


def _unbalanced(sample: Sample, weights: Floats) -> list[str]:
    """The covariates with a notable gap between the arms, largest first; at least one."""
    treated, control = weights * sample.treated, weights * ~sample.treated
    gaps = np.abs((treated / treated.sum() - control / control.sum()) @ sample.x)
    worst = np.argsort(-gaps)[: max(np.count_nonzero(gaps > NOTABLE_GAP), 1)]
    return list(dict.fromkeys(sample.terms[term].covariate for term in worst))
