"""Several chains, summarised as they run: no draws x rows matrix is ever held."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from propensa.arrays import Bools, Floats, Ints
from propensa.bart.chain import Chain, Data, Prior
from propensa.run import Run

CHAINS = 4
DRAWS = 150  # kept from each chain in a round
WARM_UP = 100  # in the time of as many draws
HELD_OUT_WARM_UP, HELD_OUT_DRAWS = 60, 25
SWEEPS_A_STEP = 5
STAGES = 5  # progress reports in a round


class Surfaces:
    """The expected outcomes with and without the treatment: from one chain, or from one for each arm."""

    def __init__(
        self, data: Data, treated: Bools, training: Bools, prior: Prior, rng: np.random.Generator
    ) -> None:
        parts = [training & treated, training & ~treated] if data.treated is None else [training]
        self.chains = [Chain(data, part, prior, rng) for part in parts]
        self.treated = treated

    def advance(self, steps: int) -> None:
        for chain in self.chains:
            for _ in range(steps):
                chain.advance(SWEEPS_A_STEP)

    def predict(self) -> Floats:
        """2 x rows: if treated, and if not."""
        if len(self.chains) == 2:
            return np.stack([chain.predict() for chain in self.chains])
        both = np.stack([self.chains[0].predict(), self.chains[0].predict_flipped()])
        return np.where(self.treated, both, both[::-1])


class Tally:
    """One chain's running sums, and the few figures that are kept of each draw."""

    def __init__(self, rows: int) -> None:
        self.sums = np.zeros((2, rows))
        self.figures: list[Floats] = []


@dataclass(frozen=True)
class Posterior:
    surfaces: Floats  # 2 x rows: the expected outcomes if treated, and if not
    figures: Floats  # chains x draws x figures


class Sampler:
    def __init__(self, data: Data, treated: Bools, prior: Prior, run: Run) -> None:
        self.rows = len(treated)
        everyone = np.ones(self.rows, bool)
        self.chains = [Surfaces(data, treated, everyone, prior, rng) for rng in run.rng("bart").spawn(CHAINS)]

    def warm_up(self, steps: int, run: Run) -> None:
        for stage in range(STAGES):
            run.map(lambda chain: chain.advance(steps * WARM_UP // STAGES), self.chains)
            run.report((stage + 1) / STAGES)

    def draw(self, steps: int, measure: Callable[[Floats], Floats], run: Run) -> Posterior:
        """A fresh round of draws, `steps` apart. `measure` turns one draw's predictions into its figures."""

        def extend(pair: tuple[Surfaces, Tally]) -> None:
            chain, tally = pair
            for _ in range(DRAWS // STAGES):
                chain.advance(steps)
                predictions = chain.predict()
                tally.sums += predictions
                tally.figures.append(measure(predictions))

        tallies = [Tally(self.rows) for _ in self.chains]
        for stage in range(STAGES):
            run.map(extend, zip(self.chains, tallies, strict=True))
            run.report((stage + 1) / STAGES)
        surfaces = np.sum([tally.sums for tally in tallies], axis=0) / (CHAINS * DRAWS)
        return Posterior(surfaces, np.array([tally.figures for tally in tallies]))


def predict_held_out(data: Data, treated: Bools, fold: Ints, prior: Prior, run: Run) -> Floats:
    """Predictions for the rows of the first two folds, each by a short chain that never saw them; else NaN."""
    predicted = np.full(len(fold), np.nan)

    def predict(held: int) -> None:
        chain = Surfaces(data, treated, fold != held, prior, run.rng(f"bart without fold {held}"))
        chain.advance(HELD_OUT_WARM_UP)
        total = np.zeros((2, len(fold)))
        for _ in range(HELD_OUT_DRAWS):
            chain.advance(2)
            total += chain.predict()
        predicted[fold == held] = np.where(treated, *total)[fold == held] / HELD_OUT_DRAWS

    run.map(predict, range(2))
    return predicted
