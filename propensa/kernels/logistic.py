"""Logistic regression by Newton's method."""

from dataclasses import dataclass

import numpy as np

from propensa.arrays import Floats, Ints

MAX_STEPS = 100
BLOCK_ROWS = 4096  # rows whose weighted copy stays in cache
WARM_START_ROWS = 20_000


@dataclass(frozen=True)
class LogisticFit:
    coefficients: Floats  # always finite
    converged: bool
    separated: bool  # some rows are predicted perfectly, so the likelihood has no maximum


def with_intercept(x: Floats, rows: Ints | None = None) -> Floats:
    design = np.ones((len(x) if rows is None else len(rows), x.shape[1] + 1), order="F")
    for j, column in enumerate(x.T, 1):
        design[:, j] = column if rows is None else column[rows]
    return design


def ridge(terms: int, penalty: float) -> Floats:
    """The same penalty on every term of `with_intercept(x)` but the intercept."""
    return np.concatenate([[0.0], np.full(terms, penalty)])


def fit_logistic(
    design: Floats,
    y: Floats,
    weights: Floats | None = None,
    penalty: float | Floats = 0.0,
    start: Floats | None = None,
) -> LogisticFit:
    """Minimise the weighted sum of log losses plus sum(penalty * coefficients**2) / 2.

    `design` holds its own intercept, so a single `penalty` shrinks that too; `ridge` spares it.
    """
    if weights is not None and not weights.all():
        kept = weights > 0
        design, y, weights = design[kept], y[kept], weights[kept]
    y = np.asarray(y, dtype=np.float64)
    weight = np.ones(len(y)) if weights is None else weights
    penalties = np.broadcast_to(penalty, design.shape[1])
    beta = _starting_point(design, y, weight, penalties) if start is None else start

    def objective(eta: Floats, beta: Floats) -> float:
        losses = np.log1p(np.exp(-np.abs(eta))) + np.maximum(eta, 0) - y * eta
        return float(weight @ losses + penalties @ beta**2 / 2)

    eta = design @ beta
    loss = objective(eta, beta)
    stalls = 0
    for _ in range(MAX_STEPS):
        gradient, hessian = _derivatives(design, y, weight, eta)
        gradient -= penalties * beta
        step = _solve(hessian + np.diag(penalties), gradient)
        move = design @ step
        if np.abs(move).max() < 1e-5:  # convergence is quadratic: this step leaves an error near 1e-10
            return LogisticFit(beta + step, converged=True, separated=False)
        negligible = 1e-10 * (loss + weight.mean())
        # Under separation the loss stops falling while the log odds of some rows keep running.
        stalls = stalls + 1 if gradient @ step < negligible else 0
        if stalls == 3:
            separated = bool(np.abs(move).max() > 0.01)
            return LogisticFit(beta, converged=not separated, separated=separated)
        for length in 0.5 ** np.arange(40):
            reached = objective(eta + length * move, beta + length * step)
            if reached <= loss + negligible:
                break
        else:
            break
        beta, eta, loss = beta + length * step, eta + length * move, reached
    return LogisticFit(beta, converged=False, separated=bool(np.abs(eta).max() > 30))


def log_odds(x: Floats, coefficients: Floats) -> Floats:
    """For `x` without its intercept. Summed term by term: BLAS would round equal rows unequally."""
    total = np.full(len(x), coefficients[0])
    for first in range(0, len(x), 8 * BLOCK_ROWS):
        rows = slice(first, first + 8 * BLOCK_ROWS)
        for column, slope in zip(x[rows].T, coefficients[1:], strict=True):
            total[rows] += slope * column
    return total


def _starting_point(design: Floats, y: Floats, weight: Floats, penalties: Floats) -> Floats:
    """On many rows, a lightly penalised fit to some of them saves about half of the steps."""
    stride = len(y) // max(WARM_START_ROWS, 50 * design.shape[1])
    if stride < 4:
        return np.zeros(design.shape[1])
    some = np.asfortranarray(design[::stride])
    steadying = weight.mean() * np.mean(some**2, axis=0)
    return fit_logistic(some, y[::stride], weight[::stride], penalties / stride + steadying).coefficients


def _derivatives(design: Floats, y: Floats, weight: Floats, eta: Floats) -> tuple[Floats, Floats]:
    """The log likelihood's gradient and negative Hessian."""
    gradient = np.zeros(design.shape[1])
    hessian = np.zeros((design.shape[1], design.shape[1]))
    for first in range(0, len(y), BLOCK_ROWS):
        rows = slice(first, first + BLOCK_ROWS)
        odds = np.exp(-np.abs(eta[rows]))
        tail = odds / (1 + odds)  # min(p, 1 - p), with all its digits
        residual = np.where(eta[rows] > 0, y[rows] - 1 + tail, y[rows] - tail)
        gradient += (weight[rows] * residual) @ design[rows]
        scaled = design[rows] * np.sqrt(weight[rows] * tail * (1 - tail))[:, None]
        hessian += scaled.T @ scaled
    return gradient, hessian


def _solve(hessian: Floats, gradient: Floats) -> Floats:
    """Scaled to a unit diagonal and nudged, so that odd units or a redundant column do no harm."""
    scale = np.sqrt(np.diag(hessian))
    scale[scale == 0] = 1
    unit = hessian / np.outer(scale, scale) + 1e-13 * np.eye(len(scale))
    return np.linalg.solve(unit, gradient / scale) / scale
