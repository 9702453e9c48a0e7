"""Meta-learners: from the learners' predictions to one score."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from propensa.arrays import Floats
from propensa.learners.forest import MAX_SAMPLES, grow_forest
from propensa.learners.training import Prediction, Training

STACK_ROWS = 200_000  # bounds the time
# Dirichlet priors on the weights, in rows: heuristics, checked by benchmarks/score_accuracy.py.
FITTED_PRIOR = 2.0
OTHER_PRIOR = 0.02


@dataclass(frozen=True)
class Stack:
    values: Floats
    held_out: Floats  # what to judge it by
    shares: Floats  # one a learner, summing to 1


def convex_stack(data: Training, predictions: list[Prediction]) -> Stack:
    """The weighted mean of the learners with the least held-out log loss.

    A learner with a fit to all rows (logistic regression) enters the score with that fit, which balances
    even the chance differences between the arms. It gets a prior weight of a few rows: in a small study the
    weights are noisy, and their noise costs more than a flexible learner can gain.
    """
    likelihoods = np.array([np.where(data.y > 0, each.held_out, 1 - each.held_out) for each in predictions])
    prior = np.array([OTHER_PRIOR if each.fitted is None else FITTED_PRIOR for each in predictions])
    shares = mixture_weights(likelihoods[:, :STACK_ROWS], prior)
    trainings = (likelihoods.take(data.train_rows(fold, STACK_ROWS), axis=1) for fold in data.folds)
    fold_shares = np.array([mixture_weights(training, prior, shares) for training in trainings])
    values, held_out = np.zeros(len(data.y)), np.zeros(len(data.y))
    for j, each in enumerate(predictions):
        values += shares[j] * (each.held_out if each.fitted is None else each.fitted)
        held_out += fold_shares[data.fold, j] * each.held_out
    return Stack(values, held_out, shares)


def mixture_weights(likelihoods: Floats, prior: Floats, start: Floats | None = None) -> Floats:
    """Maximise sum(log(w @ likelihoods)) + prior @ log(w) over weights that sum to 1."""

    def objective(logits: Floats) -> tuple[float, Floats]:
        weights = softmax(logits)
        mixture = weights @ likelihoods
        counts = weights * (likelihoods @ (1 / mixture)) + prior  # each learner's expected rows
        return -np.log(mixture).sum() - prior @ log_softmax(logits), weights * counts.sum() - counts

    logits = np.zeros(len(prior)) if start is None else np.log(start)
    return softmax(minimize(objective, logits, jac=True, method="BFGS", tol=1e-4).x)  # the gradient is in rows


def forest_stack(data: Training, predictions: list[Prediction]) -> Stack:
    """A random forest of the learners' predictions, scored out of bag.

    Its leaves are large, and no split may fall as a prediction rises. Among rows with equal covariates a
    lower held-out prediction marks the treated ones, and a free forest would learn that.
    """
    stacked = replace(data, x=np.array([each.held_out for each in predictions]).T)
    rows = min(len(data.y), MAX_SAMPLES)
    leaf = min(max(1.5 * math.sqrt(rows), 3 / min(data.treated_share, 1 - data.treated_share)), rows / 5)
    trees = 300 if rows < MAX_SAMPLES else 100
    forest = grow_forest(stacked, "stack", trees, math.ceil(len(predictions) / 3), leaf, increasing=True)
    gains = forest.gains + 1e-12
    return Stack(forest.probabilities, forest.probabilities, gains / gains.sum())
