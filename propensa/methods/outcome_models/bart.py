"""BART as an outcome model: on its own, and as the part of the doubly robust methods that they share."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from propensa.arrays import Bools, Floats
from propensa.errors import Notice
from propensa.kernels.bart.chain import Data, Prior
from propensa.kernels.bart.convergence import convergence
from propensa.kernels.bart.grid import make_grid
from propensa.kernels.bart.posterior import Sampler, predict_held_out
from propensa.methods.design import MethodFit
from propensa.methods.outcome_models.basis_terms import find_basis_terms, promising_terms
from propensa.methods.outcome_models.task import Task, variance_of_difference
from propensa.result import OutcomeFit
from propensa.run import Run
from propensa.spec.methods import OutcomeModel

ADAPTIVE = Prior(adaptive=True)
LARGEST_R_HAT, FEWEST_EFFECTIVE_DRAWS = 1.05, 100
SPACINGS = (1, 2, 4)  # steps between draws, in each round
# A longer round's work is its spacing times the rows. It is run if that is cheap, or if it is needed and bearable.
CHEAP_WORK, MOST_WORK = 15_000, 250_000
NEGLIGIBLE_ERROR, TOLERATED_ERROR = 0.1, 0.25  # Monte Carlo errors, in standard errors
HELD_OUT_FOLDS = 2
MOST_TRENDS = 80
THREADED_ROWS = 1000  # with fewer, threads only wait for each other


def fit_bart(task: Task, method: OutcomeModel, run: Run) -> MethodFit:
    def summarise(draws: Floats) -> tuple[Floats, Floats]:
        return draws.mean(axis=0), np.cov(draws, rowvar=False)

    data, prior = _data(task, []), Prior()
    model = held_out_fit(task, lambda training: data, prior, run.part(0, 0.15))
    values, covariance, predictions, warnings = sample_posterior(
        task, data, prior, lambda draw: draw @ task.target, summarise, model, run.part(0.15, 1)
    )
    means = task.means(values, task.efficient_influence(predictions), "posterior", covariance, warnings)
    return MethodFit(means, predictions=predictions, model=model)


def enriched_data(task: Task, training: Bools) -> tuple[Data, Floats]:
    """With the score, linear trends and basis terms chosen on the training rows; and those basis terms."""
    sample = task.sample
    # Trees would fit a lone extreme value exactly. Kept from them, it shows in its residual, and so in the error.
    y = task.outcome.y if task.outcome.binary else _winsorised(task.outcome.y, sample.treated)
    basis = find_basis_terms(sample, y, training)
    trends = [sample.x[:, term] for term in promising_terms(sample, y, training, MOST_TRENDS)]
    return replace(_data(task, [task.score, *basis.T]), y=y, trends=[*trends, *basis.T]), basis


def _winsorised(y: Floats, treated: Bools) -> Floats:
    """Winsorise each arm at the width of its middle 96% beyond either end of it: for normal values, at 6 SDs."""
    winsorised = y.copy()
    for arm in (treated, ~treated):
        low, high = np.quantile(y[arm], 0.02, method="higher"), np.quantile(y[arm], 0.98, method="lower")
        if high > low:
            winsorised[arm] = np.clip(y[arm], 2 * low - high, 2 * high - low)
    return winsorised


def _data(task: Task, further: list[Floats]) -> Data:
    treated, columns = task.sample.treated, [*task.sample.x.T, *further]
    grid = make_grid(columns if task.per_arm else [treated, *columns, ~treated])
    return Data(grid, task.outcome.y, task.outcome.binary, None if task.per_arm else treated, task.sample.cluster)


def cross_fit(task: Task, data_from: Callable[[Bools], Data], prior: Prior, folds: int, run: Run) -> Floats:
    """Predictions for the first `folds` folds, each from a chain that learned from the others; NaN for the rest."""
    predictions, fold = np.full((2, len(task.sample)), np.nan), task.folds

    def predict(held: int) -> None:
        training, rng = fold != held, run.rng(f"bart without fold {held}")
        found = predict_held_out(data_from(training), task.sample.treated, training, prior, rng)
        predictions[:, ~training] = found[:, ~training]
        run.report((held + 1) / folds)

    _threaded(task, run).map(predict, range(min(folds, fold.max() + 1)))
    return predictions


def held_out_fit(task: Task, data_from: Callable[[Bools], Data], prior: Prior, run: Run) -> OutcomeFit:
    predicted = task.own_arm(cross_fit(task, data_from, prior, HELD_OUT_FOLDS, run))
    return task.held_out_fit("bart", f"{HELD_OUT_FOLDS} of {task.folds.max() + 1} folds", predicted)


def _threaded(task: Task, run: Run) -> Run:
    return run if len(task.sample) >= THREADED_ROWS else replace(run, threads=1)


def sample_posterior(
    task: Task,
    data: Data,
    prior: Prior,
    measure: Callable[[Floats], Floats],
    summarise: Callable[[Floats], tuple[Floats, Floats]],
    model: OutcomeFit,
    run: Run,
) -> tuple[Floats, Floats, Floats, list[Notice]]:
    """The arms' means, their covariance, the predictions and any warning. Convergence is noted in `model`.

    Ever longer rounds are drawn until the effect has converged. `measure` turns a draw's predictions into figures,
    the model's two means first; `summarise` turns all draws' figures into the means and their covariance.
    """
    run, rows = _threaded(task, run), len(task.sample)
    sampler = Sampler(data, task.sample.treated, prior, run)
    warm_up, *rounds = run.split([3, 5, 1, 1])
    sampler.warm_up(warm_up)
    for spacing, part in zip(SPACINGS, rounds, strict=True):
        predictions, figures = sampler.draw(spacing, measure, part)
        values, covariance = summarise(np.concatenate(figures))
        r_hat, effective = convergence(figures[..., 0] - figures[..., 1])
        # The Monte Carlo error in standard errors, from the effects that the half chains give alone.
        halves = [np.subtract(*summarise(half)[0]) for chain in figures for half in np.array_split(chain, 2)]
        error = np.sqrt(np.var(halves, ddof=1) / len(halves) / (variance_of_difference(covariance) or 1))
        converged = r_hat <= LARGEST_R_HAT and effective >= FEWEST_EFFECTIVE_DRAWS
        if converged or 2 * spacing * rows > (MOST_WORK if error > NEGLIGIBLE_ERROR else CHEAP_WORK):
            break
    model.chains, model.draws, model.r_hat, model.effective_draws = len(figures), figures[..., 0].size, r_hat, effective
    warnings = []
    if not converged and error > TOLERATED_ERROR:
        message = (
            f"BART's chains still disagree (R-hat {r_hat:.2f}). The interval includes their disagreement, but "
            f"another seed would move the estimate by about {error:.1f} standard errors."
        )
        warnings.append(Notice(code="not_converged", message=message))
    return values, covariance, predictions, warnings
