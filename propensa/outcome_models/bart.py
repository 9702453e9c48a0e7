"""BART as an outcome model, alone or corrected by balancing weights."""

from collections.abc import Callable

import numpy as np

from propensa.arrays import Floats
from propensa.bart.chain import Data, Prior
from propensa.bart.convergence import convergence
from propensa.bart.grid import make_grid
from propensa.bart.posterior import Posterior, Sampler, predict_held_out
from propensa.designs.design import Design
from propensa.effects.means import ArmMeans
from propensa.outcome_models.effect import ModelEffect, Task
from propensa.outcome_models.weights import balancing_weights
from propensa.result import OutcomeFit
from propensa.run import Run
from propensa.spec import OutcomeModel


def bart_effect(task: Task, method: OutcomeModel, run: Run) -> ModelEffect:
    posterior, fit = _sample(task, list(task.sample.x.T), Prior(), lambda surfaces: surfaces @ task.target, run)
    draws = posterior.figures.reshape(-1, 2)
    treated, control = draws.mean(axis=0)
    means = ArmMeans(treated, control, np.cov(draws, rowvar=False), "posterior", task.degrees_of_freedom())
    return task.effect(means, posterior.surfaces, fit)


def doubly_robust_effect(task: Task, score: Floats, estimand: str, run: Run) -> ModelEffect:
    sample = task.sample
    weights = balancing_weights(sample, score, task.target, estimand)
    by_arm = weights * np.stack([sample.treated, ~sample.treated])

    def measure(surfaces: Floats) -> Floats:
        pulls = by_arm * (task.outcome.y - surfaces)
        return np.concatenate([surfaces @ task.target + pulls.sum(axis=1), task.covariance(pulls).ravel()])

    posterior, fit = _sample(task, [*sample.x.T, score], Prior(), measure, run)
    draws = posterior.figures.reshape(-1, 6)
    treated, control = draws[:, :2].mean(axis=0)
    covariance = np.cov(draws[:, :2], rowvar=False) + draws[:, 2:].mean(axis=0).reshape(2, 2)
    means = ArmMeans(treated, control, covariance, "posterior_and_residuals", task.degrees_of_freedom())
    sizes = np.where(sample.treated, sample.treated.sum(), (~sample.treated).sum())
    return task.effect(means, posterior.surfaces, fit, Design(weights * sizes))


def _sample(
    task: Task, columns: list[Floats], prior: Prior, measure: Callable[[Floats], Floats], run: Run
) -> tuple[Posterior, OutcomeFit]:
    treated = task.sample.treated
    grid = make_grid(columns if task.per_arm else [treated, *columns, ~treated])
    data = Data(grid, task.outcome.y, task.outcome.binary, None if task.per_arm else treated, task.sample.cluster)
    sampler = Sampler(data, treated, prior, run)
    sampler.warm_up(1, run.part(0, 0.3))
    posterior = sampler.draw(1, measure, run.part(0.3, 0.9))
    fit = task.held_out_fit("bart", "two folds", predict_held_out(data, treated, task.folds(), prior, run))
    fit.chains, fit.draws = len(posterior.figures), posterior.figures[..., 0].size
    fit.r_hat, fit.effective_draws = convergence(posterior.figures[..., 0] - posterior.figures[..., 1])
    return posterior, fit
