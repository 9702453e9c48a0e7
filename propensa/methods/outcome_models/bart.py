"""BART as an outcome model, alone or corrected by balancing weights."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from propensa.arrays import Bools, Floats
from propensa.errors import Notice
from propensa.inference.means import ArmMeans
from propensa.kernels.bart.chain import Data, Prior
from propensa.kernels.bart.convergence import convergence
from propensa.kernels.bart.grid import make_grid
from propensa.kernels.bart.posterior import Posterior, Sampler, predict_held_out
from propensa.methods.outcome_models.basis_terms import find_curves, promising_terms
from propensa.methods.outcome_models.effect import ModelEffect, Task, variance_of_difference
from propensa.methods.outcome_models.weights import as_design, balancing_weights
from propensa.result import OutcomeFit
from propensa.run import Run
from propensa.spec.methods import OutcomeModel

LARGEST_R_HAT, FEWEST_EFFECTIVE_DRAWS = 1.05, 100
SPACINGS = (1, 2, 4)  # steps between draws, in each round
# A longer round's work is its spacing times the rows. It is run if that is cheap, or if it is needed and bearable.
CHEAP_WORK, MOST_WORK = 15_000, 250_000
NEGLIGIBLE_ERROR, TOLERATED_ERROR = 0.1, 0.25  # Monte Carlo errors, in standard errors
HELD_OUT_FOLDS = 2
MOST_TRENDS = 80
THREADED_ROWS = 1000  # with fewer, threads only wait for each other


def bart_effect(task: Task, method: OutcomeModel, run: Run) -> ModelEffect:
    def summarise(draws: Floats) -> ArmMeans:
        treated, control = draws.mean(axis=0)
        return ArmMeans(treated, control, np.cov(draws, rowvar=False), "posterior", task.degrees_of_freedom())

    data, prior = _data(task, []), Prior()
    fit = _held_out_fit(task, lambda training: data, prior, run.part(0, 0.15))
    means, surfaces = _sample(task, data, prior, lambda draw: draw @ task.target, summarise, fit, run.part(0.15, 1))
    return task.effect(means, surfaces, fit)


def doubly_robust_effect(task: Task, score: Floats, estimand: str, run: Run) -> ModelEffect:
    sample, y, prior = task.sample, task.outcome.y, Prior(adaptive=True)
    # Trees would fit a lone extreme value exactly. Kept from them, it shows in its residual, and so in the error.
    learned = y if task.outcome.binary else _fenced(y, sample.treated)

    def prepare(training: Bools) -> tuple[Data, Floats]:
        curves = find_curves(sample, learned, training)
        trends = [sample.x[:, term] for term in promising_terms(sample, learned, training, MOST_TRENDS)]
        return replace(_data(task, [score, *curves.T]), y=learned, trends=[*trends, *curves.T]), curves

    fit = _held_out_fit(task, lambda training: prepare(training)[0], prior, run.part(0, 0.2))
    data, curves = prepare(np.ones(len(y), bool))
    weights = balancing_weights(sample, curves, score, task.target, estimand)
    by_arm = weights * np.stack([sample.treated, ~sample.treated])

    def measure(draw: Floats) -> Floats:
        """The model's two means; their corrections; the covariance that the outcomes' noise gives those."""
        pulls = by_arm * (y - draw)
        return np.concatenate([draw @ task.target, pulls.sum(axis=1), task.covariance(pulls).ravel()])

    def summarise(draws: Floats) -> ArmMeans:
        corrected, correction = draws[:, :2] + draws[:, 2:4], draws[:, 2:4].mean(axis=0)
        # Residuals from single draws, unlike those from the mean fit, are not shrunk by having been fitted.
        noise = draws[:, 4:].mean(axis=0).reshape(2, 2)
        # Where the weights had much to correct, the model was wrong, and it may be as wrong in what they missed.
        covariance = noise + np.cov(corrected, rowvar=False) + np.outer(correction, correction)
        treated, control = task.bounded(corrected.mean(axis=0))
        return ArmMeans(treated, control, covariance, "posterior_and_residuals", task.degrees_of_freedom())

    means, surfaces = _sample(task, data, prior, measure, summarise, fit, run.part(0.25, 1))
    # Every row gets the correction, so that the rows' own effects average to the estimate.
    surfaces += ([means.treated, means.control] - surfaces @ task.target)[:, None]
    return task.effect(means, task.bounded(surfaces), fit, as_design(sample, weights))


def _fenced(y: Floats, treated: Bools) -> Floats:
    """Values are held within one span of their arm's bulk: for normal ones, within 6 SDs."""
    fenced = y.copy()
    for arm in (treated, ~treated):
        low, high = np.quantile(y[arm], 0.02, method="higher"), np.quantile(y[arm], 0.98, method="lower")
        if high > low:
            fenced[arm] = np.clip(y[arm], 2 * low - high, 2 * high - low)
    return fenced


def _data(task: Task, further: list[Floats]) -> Data:
    treated, columns = task.sample.treated, [*task.sample.x.T, *further]
    grid = make_grid(columns if task.per_arm else [treated, *columns, ~treated])
    return Data(grid, task.outcome.y, task.outcome.binary, None if task.per_arm else treated, task.sample.cluster)


def _held_out_fit(task: Task, data_from: Callable[[Bools], Data], prior: Prior, run: Run) -> OutcomeFit:
    fold = task.folds()
    predicted = np.full(len(fold), np.nan)

    def predict(held: int) -> None:
        training, rng = fold != held, run.rng(f"bart without fold {held}")
        surfaces = predict_held_out(data_from(training), task.sample.treated, training, prior, rng)
        predicted[~training] = task.own_arm(surfaces)[~training]

    _threaded(task, run).map(predict, range(HELD_OUT_FOLDS))
    run.report(1)
    return task.held_out_fit("bart", f"{HELD_OUT_FOLDS} of {fold.max() + 1} folds", predicted)


def _threaded(task: Task, run: Run) -> Run:
    return run if len(task.sample) >= THREADED_ROWS else replace(run, threads=1)


def _sample(
    task: Task,
    data: Data,
    prior: Prior,
    measure: Callable[[Floats], Floats],
    summarise: Callable[[Floats], ArmMeans],
    fit: OutcomeFit,
    run: Run,
) -> tuple[ArmMeans, Floats]:
    """Draw ever longer rounds until the effect has converged, and note in `fit` how far it did.

    `measure` turns a draw's surfaces into figures, the model's two means first; `summarise` turns all draws'
    figures into the estimate.
    """
    run, rows = _threaded(task, run), len(task.sample)
    sampler = Sampler(data, task.sample.treated, prior, run)
    warm_up, *rounds = run.split([3, 5, 1, 1])
    sampler.warm_up(warm_up)
    for spacing, part in zip(SPACINGS, rounds, strict=True):
        posterior = sampler.draw(spacing, measure, part)
        means = summarise(np.concatenate(posterior.figures))
        r_hat, effective = convergence(posterior.figures[..., 0] - posterior.figures[..., 1])
        error = _monte_carlo_error(posterior, summarise, means)
        converged = r_hat <= LARGEST_R_HAT and effective >= FEWEST_EFFECTIVE_DRAWS
        if converged or 2 * spacing * rows > (MOST_WORK if error > NEGLIGIBLE_ERROR else CHEAP_WORK):
            break
    fit.chains, fit.draws = len(posterior.figures), posterior.figures[..., 0].size
    fit.r_hat, fit.effective_draws = r_hat, effective
    if not converged and error > TOLERATED_ERROR:
        message = (
            f"BART's chains still disagree (R-hat {r_hat:.2f}). The interval includes their disagreement, but "
            f"another seed would move the estimate by about {error:.1f} standard errors."
        )
        means = replace(means, warnings=(Notice(code="not_converged", message=message),))
    return means, posterior.surfaces


def _monte_carlo_error(posterior: Posterior, summarise: Callable[[Floats], ArmMeans], means: ArmMeans) -> float:
    """Of the estimate, in its standard errors: from the estimates that the half chains give alone."""
    halves = [summarise(half) for chain in posterior.figures for half in np.array_split(chain, 2)]
    spread = np.var([half.treated - half.control for half in halves], ddof=1) / len(halves)
    return float(np.sqrt(spread / (variance_of_difference(means.covariance) or 1)))
