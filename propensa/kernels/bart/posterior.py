"""Several chains, summarised as they run: no draws x rows matrix is ever held."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from propensa.arrays import Bools, Floats
from propensa.kernels.bart.chain import Chain, Data, Prior
from propensa.run import Run

CHAINS = 4
SWEEPS_A_STEP = 6
STAGES = 5  # progress reports in a round
MANY_ROWS = 50_000


@dataclass(frozen=True)
class Schedule:
    """In steps, for each chain."""

    warm_up: int
    draws: int
    held_out_warm_up: int
    held_out_draws: int


def schedule(rows: int) -> Schedule:
    """With many rows each step costs more, and the trees hardly move after the first few."""
    return Schedule(80, 125, 50, 25) if rows <= MANY_ROWS else Schedule(50, 50, 35, 10)


class PotentialOutcomes:
    """The expected outcomes with and without the treatment: from one chain, or from one for each arm."""

    def __init__(self, data: Data, treated: Bools, training: Bools, prior: Prior, rng: np.random.Generator) -> None:
        parts = [training & treated, training & ~treated] if data.treated is None else [training]
        self.chains = [Chain(data, part, prior, rng) for part in parts]

    def advance(self, steps: int) -> None:
        for chain in self.chains:
            for _ in range(steps):
                chain.advance(SWEEPS_A_STEP)

    def predict(self) -> Floats:
        """2 x rows: if treated, and if not."""
        if len(self.chains) == 2:
            return np.stack([chain.predict() for chain in self.chains])
        return self.chains[0].predict_both_arms()


class Sampler:
    def __init__(self, data: Data, treated: Bools, prior: Prior, run: Run) -> None:
        self.rows, self.schedule = len(treated), schedule(len(treated))
        everyone = np.ones(self.rows, bool)
        self.chains = [PotentialOutcomes(data, treated, everyone, prior, rng) for rng in run.rng("bart").spawn(CHAINS)]

    def warm_up(self, run: Run) -> None:
        for stage in range(STAGES):
            run.map(lambda chain: chain.advance(self.schedule.warm_up // STAGES), self.chains)
            run.report((stage + 1) / STAGES)

    def draw(self, spacing: int, measure: Callable[[Floats], Floats], run: Run) -> tuple[Floats, Floats]:
        """A fresh round of draws, `spacing` steps apart: their mean predictions, and chains x draws x figures.

        `measure` turns one draw's predictions into its figures.
        """
        sums = np.zeros((CHAINS, 2, self.rows))
        figures: list[list[Floats]] = [[] for _ in self.chains]

        def extend(chain: int) -> None:
            for _ in range(self.schedule.draws // STAGES):
                self.chains[chain].advance(spacing)
                predictions = self.chains[chain].predict()
                sums[chain] += predictions
                figures[chain].append(measure(predictions))

        for stage in range(STAGES):
            run.map(extend, range(CHAINS))
            run.report((stage + 1) / STAGES)
        return sums.sum(axis=0) / (CHAINS * self.schedule.draws), np.array(figures)


def predict_held_out(data: Data, treated: Bools, training: Bools, prior: Prior, rng: np.random.Generator) -> Floats:
    """Every row's predictions from one short chain that learns from the training rows alone."""
    lengths, chain = schedule(len(treated)), PotentialOutcomes(data, treated, training, prior, rng)
    chain.advance(lengths.held_out_warm_up)
    total = np.zeros((2, len(treated)))
    for _ in range(lengths.held_out_draws):
        chain.advance(1)
        total += chain.predict()
    return total / lengths.held_out_draws
