"""The default method: BART, corrected by its residuals under score weights that are calibrated to balance."""

import numpy as np

from propensa.arrays import Floats
from propensa.inference.clusters import cluster_covariance
from propensa.methods.calibrated_weights import as_design, calibrated_weights
from propensa.methods.design import MethodFit
from propensa.methods.outcome_models.bart import ADAPTIVE, enriched_data, held_out_fit, sample_posterior
from propensa.methods.outcome_models.task import Task
from propensa.run import Run
from propensa.spec.methods import DoublyRobust


def fit_doubly_robust(task: Task, method: DoublyRobust, run: Run) -> MethodFit:
    sample, y = task.sample, task.outcome.y
    model = held_out_fit(task, lambda training: enriched_data(task, training)[0], ADAPTIVE, run.part(0, 0.2))
    data, basis = enriched_data(task, np.ones(len(y), bool))
    weights = calibrated_weights(task, basis)
    by_arm = task.by_arm(weights)

    def measure(draw: Floats) -> Floats:
        """The model's two means; their corrections; the covariance that the outcomes' noise gives those."""
        influence = by_arm * (y - draw)
        noise = cluster_covariance(influence.T, sample.cluster)
        return np.concatenate([draw @ task.target, influence.sum(axis=1), noise.ravel()])

    def summarise(draws: Floats) -> tuple[Floats, Floats]:
        corrected, correction = draws[:, :2] + draws[:, 2:4], draws[:, 2:4].mean(axis=0)
        # Residuals from single draws, unlike those from the mean fit, are not shrunk by having been fitted.
        noise = draws[:, 4:].mean(axis=0).reshape(2, 2)
        # Where the weights had much to correct, the model was wrong, and it may be as wrong in what they missed.
        covariance = noise + np.cov(corrected, rowvar=False) + np.outer(correction, correction)
        return task.bounded(corrected.mean(axis=0)), covariance

    values, covariance, predictions, warnings = sample_posterior(
        task, data, ADAPTIVE, measure, summarise, model, run.part(0.25, 1)
    )
    means = task.means(values, by_arm * (y - predictions), "posterior_and_residuals", covariance, warnings)
    return MethodFit(means, as_design(sample, weights), predictions=task.shifted(predictions, means), model=model)
