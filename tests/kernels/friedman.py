"""Friedman's function, and the case on which Propensa's BART is compared with dbarts."""

import time
from collections.abc import Callable

import numpy as np
from scipy.special import ndtr

from propensa.kernels.bart.chain import Chain, Data, Prior
from propensa.kernels.bart.convergence import convergence
from propensa.kernels.bart.grid import make_grid

TEST_ROWS = 200


def friedman(rows: int, columns: int, seed: int, binary: bool = False) -> tuple[np.ndarray, ...]:
    """Covariates, outcomes and true means of `rows` training rows, followed by the test rows."""
    rng = np.random.default_rng(seed)
    x = rng.random((rows + TEST_ROWS, columns))
    mean = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]
    if binary:
        mean = ndtr((mean - 17) / 5)
        return x, 1.0 * (rng.random(len(x)) < mean), mean
    return x, mean + rng.standard_normal(len(x)), mean


def run_propensa(x: np.ndarray, y: np.ndarray, warm_up: int, draws: int, seed: int) -> tuple[np.ndarray, float]:
    """Draws x test rows, and CPU seconds."""
    start = time.process_time()
    data = Data(make_grid(list(x.T)), y, binary=bool(np.isin(y, (0, 1)).all()))
    chain = Chain(data, np.arange(len(y)) < len(y) - TEST_ROWS, Prior(), np.random.default_rng(seed))
    chain.advance(warm_up)
    kept = np.empty((draws, TEST_ROWS))
    for draw in kept:
        chain.advance(1)
        draw[:] = chain.predict()[-TEST_ROWS:]
    return kept, time.process_time() - start


def summarise(draws: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    lower, upper = np.quantile(draws, [0.025, 0.975], axis=0)
    return {
        "rmse": float(np.sqrt(np.mean((draws.mean(axis=0) - truth) ** 2))),
        "coverage": float(np.mean((lower <= truth) & (truth <= upper))),
        "width": float(np.mean(upper - lower)),
        "effective_draws": float(np.median([convergence(row[None])[1] for row in draws.T])),
    }


def reference_case(sampler: Callable, binary: bool, first_seed: int = 0) -> dict:
    """Eight chains pooled, since two single chains of either sampler differ by much of their error."""
    x, y, truth = friedman(1000, 10, 0, binary)
    x = np.floor(x * 101)  # so that both samplers have the same 100 cuts to choose from
    draws = np.concatenate([sampler(x, y, 1000, 1000, first_seed + chain)[0] for chain in range(8)])
    return {**summarise(draws, truth[-TEST_ROWS:]), "means": draws.mean(axis=0).round(4).tolist()}
