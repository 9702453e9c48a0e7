"""A multilayer perceptron, trained by Adam on small batches."""

from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np
from numba import njit
from numpy.typing import NDArray

from propensa.arrays import Floats, Ints

Singles = NDArray[np.float32]
Activation = Literal["relu", "tanh", "sigmoid"]
Loss = Literal["squared", "logistic"]

RELU, TANH, SIGMOID = range(3)
# The batch, stages and learning rate are heuristics, checked by benchmarks/score_accuracy.py.
BATCH = 64
MIN_STEPS, STAGE_STEPS = 25, 400  # a stage of training is one pass over the rows, within these bounds


class Network:
    """One output: a mean, or log odds. Inputs, and a continuous target, should have an SD near 1."""

    def __init__(
        self,
        inputs: int,
        layers: Sequence[int],
        activation: Activation,
        loss: Loss,
        rng: np.random.Generator,
        decay: float,
        intercept: float = 0.0,
    ) -> None:
        """`decay` / 2 times the sum of the squared weights is added to the mean loss."""
        self._sizes = np.array([inputs, *layers, 1], dtype=np.int64)
        self._activation = get_args(Activation).index(activation)
        self._logistic = loss == "logistic"
        self._rng = rng
        self._rate = 0.01 * min(1.0, 32 / max(layers)) ** 0.5
        self._steps = 0
        # One vector holds each layer's weights (inputs x units), then its biases.
        values, decays = [], []
        for fan_in, units in zip(self._sizes[:-1], self._sizes[1:], strict=True):
            values += [rng.normal(0, np.sqrt(2 / (fan_in + units)), fan_in * units), np.zeros(units)]
            decays += [np.full(fan_in * units, decay), np.zeros(units)]
        values[-1][0] = intercept
        self._current = np.concatenate(values).astype(np.float32)
        self._decays = np.concatenate(decays).astype(np.float32)
        self._moments = np.zeros((2, len(self._current)), dtype=np.float32)
        self.parameters = self._current.copy()

    def train(
        self, x: Singles, y: Singles, rows: Ints, offset: Singles | None = None, max_steps: int = STAGE_STEPS
    ) -> None:
        """One stage on `rows`. Predictions then use the stage's mean weights (Polyak averaging).

        With an `offset` for each row of `x`, the network learns what to add to it. A longer stage than
        usual takes smaller steps, or their noise would outweigh what its extra rows can teach.
        """
        steps = int(np.clip(-(-len(rows) // BATCH), MIN_STEPS, max_steps))
        passes = -(-steps * BATCH // len(rows))
        order = self._rng.choice(passes * len(rows), steps * BATCH, replace=False) % len(rows)
        self.parameters = np.zeros_like(self._current)
        _adam(
            x,
            y,
            np.zeros_like(y) if offset is None else offset,
            rows[order],
            self._sizes,
            self._activation,
            self._logistic,
            self._current,
            self._decays,
            self._moments,
            self._steps,
            self._rate * min(1.0, STAGE_STEPS / steps) ** 0.5,
            self.parameters,
        )
        self._steps += steps

    def predict(self, x: Floats | Singles) -> Floats:
        """The mean, or the log odds."""
        output = np.empty(len(x))
        for first in range(0, len(x), 2048):
            block = np.ascontiguousarray(x[first : first + 2048], dtype=np.float32)
            units = np.empty(len(block) * self._sizes.sum(), dtype=np.float32)
            units[: block.size] = block.ravel()
            _forward(units, len(block), self._sizes, self._activation, self.parameters)
            output[first : first + 2048] = units[-len(block) :]
        return output


def fit_network(
    x: Floats | Singles,
    y: Floats,
    layers: Sequence[int],
    activation: Activation,
    loss: Loss,
    rng: np.random.Generator,
    counts: Ints | None = None,
    stages: int = 100,
) -> Network:
    """Train with early stopping on every eighth row, held out. Rows must be in random order.

    `counts` says how often a bootstrap drew each row; a row's copies are all held out, or none are.
    """
    counts = np.ones(len(y), dtype=np.int64) if counts is None else counts
    drawn = np.flatnonzero(counts)
    held = drawn[::8][:20_000]
    kept = np.setdiff1d(drawn, held) if len(drawn) > 1 else drawn
    rows = np.repeat(kept, counts[kept])
    inputs, target = np.ascontiguousarray(x, dtype=np.float32), y.astype(np.float32)
    mean = y[rows].mean()
    intercept = np.log((mean + 1e-3) / (1 - mean + 1e-3)) if loss == "logistic" else mean
    network = Network(x.shape[1], layers, activation, loss, rng, 2 / len(rows), intercept)

    held_x, held_y = inputs[held], y[held]
    best_loss, best_stage, best = np.inf, 0, network.parameters
    for stage in range(stages):
        network.train(inputs, target, rows)
        output = network.predict(held_x)
        losses = np.logaddexp(0, output) - held_y * output if loss == "logistic" else (output - held_y) ** 2
        if (reached := float(counts[held] @ losses)) < best_loss:
            best_loss, best_stage, best = reached, stage, network.parameters
        elif stage - best_stage >= 15:
            break
    network.parameters = best
    return network


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _activate(values: Singles, activation: int) -> None:
    if activation == RELU:
        for i in range(len(values)):
            values[i] = max(values[i], np.float32(0))
        return
    # sigmoid(v) = (1 + tanh(v / 2)) / 2. Lambert's fraction for tanh is within 1e-4, and it vectorises.
    scale = np.float32(1.0 if activation == TANH else 0.5)
    for i in range(len(values)):
        v = min(max(scale * values[i], np.float32(-4.97)), np.float32(4.97))
        s = v * v
        above = np.float32(135135) + s * (np.float32(17325) + s * (np.float32(378) + s))
        below = np.float32(135135) + s * (np.float32(62370) + s * (np.float32(3150) + s * np.float32(28)))
        values[i] = scale * v * above / below + (np.float32(1) - scale)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _forward(units: Singles, rows: int, sizes: Ints, activation: int, parameters: Singles) -> None:
    """`units` holds each layer's values (rows x size) in turn; the first is given."""
    at, offset = 0, 0
    for layer in range(len(sizes) - 1):
        fan_in, size = sizes[layer], sizes[layer + 1]
        below = units[at : at + rows * fan_in].reshape(rows, fan_in)
        at += rows * fan_in
        values = units[at : at + rows * size]
        above = values.reshape(rows, size)
        np.dot(below, parameters[offset : offset + fan_in * size].reshape(fan_in, size), above)
        offset += (fan_in + 1) * size
        biases = parameters[offset - size : offset]
        for i in range(rows):
            for j in range(size):
                above[i, j] += biases[j]
        if layer < len(sizes) - 2:
            _activate(values, activation)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _backward(
    units: Singles, errors: Singles, sizes: Ints, activation: int, parameters: Singles, gradient: Singles
) -> None:
    """`errors` is laid out like `units`; its last layer, the loss's gradient at the output, is given."""
    at, offset = len(units), len(parameters)
    one = np.float32(1)
    for layer in range(len(sizes) - 2, -1, -1):
        fan_in, size = sizes[layer], sizes[layer + 1]
        at -= BATCH * size
        offset -= (fan_in + 1) * size
        end = offset + fan_in * size
        above = errors[at : at + BATCH * size].reshape(BATCH, size)
        values = units[at - BATCH * fan_in : at]
        np.dot(values.reshape(BATCH, fan_in).T, above, gradient[offset:end].reshape(fan_in, size))
        biases = gradient[end : end + size]
        for j in range(size):
            biases[j] = 0
        for i in range(BATCH):
            for j in range(size):
                biases[j] += above[i, j]
        if layer:
            below = errors[at - BATCH * fan_in : at]
            np.dot(above, parameters[offset:end].reshape(fan_in, size).T, below.reshape(BATCH, fan_in))
            for i in range(len(below)):
                v = values[i]
                if activation == RELU:
                    below[i] *= np.float32(v > 0)
                else:
                    below[i] *= one - v * v if activation == TANH else v * (one - v)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _adam(
    x: Singles,
    y: Singles,
    offset: Singles,
    order: Ints,
    sizes: Ints,
    activation: int,
    logistic: bool,
    parameters: Singles,
    decays: Singles,
    moments: Singles,
    steps_before: int,
    rate: float,
    mean: Singles,
) -> None:
    length = 0
    for size in sizes:
        length += BATCH * size
    units, errors = np.empty(length, np.float32), np.empty(length, np.float32)
    gradient = np.empty(len(parameters), np.float32)
    inputs = units[: BATCH * sizes[0]].reshape(BATCH, sizes[0])
    first, second = moments[0], moments[1]
    steps = len(order) // BATCH
    share = np.float32(1 / steps)
    for step in range(steps):
        rows = order[step * BATCH : (step + 1) * BATCH]
        for i in range(BATCH):
            source = x[rows[i]]
            for j in range(len(source)):
                inputs[i, j] = source[j]
        _forward(units, len(rows), sizes, activation, parameters)
        for i in range(BATCH):
            output = units[length - BATCH + i] + offset[rows[i]]
            fitted = 1 / (1 + np.exp(-min(max(output, -15), 15))) if logistic else output
            errors[length - BATCH + i] = (fitted - y[rows[i]]) / BATCH
        _backward(units, errors, sizes, activation, parameters, gradient)

        done = float(steps_before + step + 1)
        step_size = np.float32(rate * np.sqrt(1 - 0.99**done) / (1 - 0.9**done))
        for i in range(len(parameters)):
            # The small constants keep a dead unit's numbers from becoming denormal, which is very slow.
            slope = gradient[i] + decays[i] * parameters[i] + np.float32(1e-15)
            first[i] += np.float32(0.1) * (slope - first[i])
            second[i] += np.float32(0.01) * (max(slope * slope, np.float32(1e-14)) - second[i])
            moved = parameters[i] - step_size * first[i] / np.sqrt(second[i])
            parameters[i] = moved if abs(moved) > np.float32(1e-10) else np.float32(0)
            mean[i] += share * parameters[i]
