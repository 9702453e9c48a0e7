"""Backfitting: each sweep updates every tree in turn, then the noise or the probit's latent outcomes."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from propensa.kernels.bart import lanes
from propensa.kernels.bart.moves import Model, update_tree
from propensa.kernels.bart.trees import Layout, Rows, inlined, kernel


class Response(NamedTuple):
    target: NDArray[np.float32]  # the scaled outcome, or the probit's latent one; the fit is target - residual
    signs: NDArray[np.int8]  # probit: 1 for an event and -1 for none; empty for a continuous outcome
    noise_degrees: float  # the prior of the noise variance is noise_squares / chi-squared(noise_degrees);
    noise_squares: float  # with no degrees, the noise stays as it is


@inlined
def _normal_above(bound: float, rng: Generator) -> float:
    if bound < 0.4:
        while True:
            draw = rng.standard_normal()
            if bound < 0:
                if draw > bound:
                    return draw
            elif abs(draw) > bound:
                return abs(draw)
    rate = (bound + math.sqrt(bound * bound + 4)) / 2  # Robert's (1995) exponential envelope for the tail
    while True:
        draw = bound + rng.standard_exponential() / rate
        if 2 * rng.standard_exponential() > (draw - rate) ** 2:
            return draw


@inlined
def _draw_latent(rows: Rows, response: Response, rng: Generator) -> None:
    for row in range(len(response.signs)):
        fit, sign = response.target[row] - rows.residual[row], response.signs[row]
        rows.residual[row] = sign * _normal_above(-sign * fit, rng)
        response.target[row] = fit + rows.residual[row]


@inlined
def _moments(rows: Rows) -> tuple[int, float, float]:
    """The training residuals' count, sum and sum of squares."""
    count, sums, squares = 0, lanes.repeat(0.0), lanes.repeat(0.0)
    for word, training in enumerate(rows.training):
        block = lanes.load(rows.residual, word)
        count += lanes.count(training)
        sums = lanes.add_where(training, sums, block)
        squares = lanes.add_where(training, squares, lanes.square(block))
    return count, lanes.total(sums), lanes.total(squares)


@kernel
def run_sweeps(
    sweeps: int,
    forest: Any,
    rows: Rows,
    response: Response,
    layout: Layout,
    spare: Layout,
    model: Model,
    rng: Generator,
) -> float:
    """Returns the noise precision."""
    for _ in range(sweeps):
        _draw_latent(rows, response, rng)
        count, total, squares = _moments(rows)
        if response.noise_degrees > 0:
            precision = rng.chisquare(response.noise_degrees + count) / (response.noise_squares + squares)
            model = Model(model.cuts, model.choices, model.leaf_variance, precision)
        layout.nodes[0].count = spare.nodes[0].count = count
        layout.nodes[0].total = total
        for tree in forest:
            update_tree(tree, rows, layout, spare, model, rng)
    return model.precision
