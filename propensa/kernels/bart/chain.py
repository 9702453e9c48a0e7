"""One Markov chain of the sum-of-trees model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammaincinv, ndtr, ndtri

from propensa.arrays import Bools, Floats, Ints
from propensa.kernels.bart.grid import Grid
from propensa.kernels.bart.lanes import padded
from propensa.kernels.bart.mixed import MixedTerms, Singles
from propensa.kernels.bart.moves import Model
from propensa.kernels.bart.sweeps import Response, run_sweeps
from propensa.kernels.bart.trees import MAX_SPLITS, TREE, Rows, add_flip_changes, empty_layout

NOISE_DEGREES, NOISE_QUANTILE = 3.0, 0.9
CHOICE_SLOTS = 4096  # the resolution of the variables' learned probabilities
CONCENTRATION = 6.0  # of their Dirichlet prior: about as many splits as it takes to outweigh it
ADAPT_AFTER = 50  # sweeps; young trees would shut out variables that they have not yet tried


@dataclass(frozen=True)
class Prior:
    """The defaults are Chipman, George and McCulloch's."""

    trees: int = 200
    k: float = 2.0  # prior SDs of the sum of trees from the middle of the outcome's range to its end
    # Learn the leaves' spread, and which variables are worth splitting on (Linero's Dirichlet prior).
    adaptive: bool = False


@dataclass(frozen=True)
class Data:
    grid: Grid
    y: Floats
    binary: bool = False
    treated: Bools | None = None  # if given, the grid's first variable is this and its last the opposite
    cluster: Ints | None = None
    trends: Sequence[Floats] = ()  # standardised columns that get a slope beside the trees

    @cached_property
    def linear(self) -> Singles:
        contrast = np.zeros(len(self.y)) if self.treated is None else self.treated - self.treated.mean()
        return np.array([contrast, *self.trends], np.float32)


class Chain:
    def __init__(self, data: Data, training: Bools, prior: Prior, rng: np.random.Generator) -> None:
        self.data, self.prior, self.rng = data, prior, rng
        size, seen = data.grid.rows, data.y[training]
        target, residual = padded(size, np.float32, 2)
        if data.binary:
            self.center, self.scale, half_range = 0.0, 1.0, 3.0
            target[:] = ndtri((seen.sum() + 0.5) / (len(seen) + 1))  # the fit that the trees add to
            self.response = Response(target, (2 * data.y - 1).astype(np.int8), 0.0, 0.0)
            spread = 1.0
        else:
            self.center, self.scale, half_range = seen.mean(), np.ptp(seen) or np.ptp(data.y), 0.5
            target[:size] = residual[:size] = (data.y - self.center) / self.scale
            spread = (seen.std() or data.y.std()) / self.scale
            squares = spread**2 * 2 * gammaincinv(NOISE_DEGREES / 2, 1 - NOISE_QUANTILE)
            self.response = Response(target, np.zeros(0, np.int8), NOISE_DEGREES, float(squares))
        words = np.packbits(np.pad(training, (0, len(target) - size)), bitorder="little").view(np.uint64)
        self.rows = Rows(data.grid.bins, words, residual)
        self.layouts = empty_layout(len(words)), empty_layout(len(words))
        self.forest = np.zeros(prior.trees, TREE)
        cuts = data.grid.cuts if data.treated is None else data.grid.cuts[:-1]
        self.variables = np.flatnonzero(cuts) if cuts.any() else np.zeros(1, np.int64)
        self.leaf_variance = (half_range / prior.k) ** 2 / prior.trees
        self.model = Model(data.grid.cuts, self.variables, self.leaf_variance, float(spread**-2))
        self.mixed = MixedTerms(data.linear, data.cluster, training, spread)
        self.age = 0

    def advance(self, sweeps: int) -> None:
        """Update the terms outside the trees once, then the trees `sweeps` times."""
        self.mixed.update(self.rows.residual[: self.data.grid.rows], self.model.precision, self.rng)
        precision = run_sweeps(sweeps, self.forest, self.rows, self.response, *self.layouts, self.model, self.rng)
        self.age += sweeps
        self.model = self.model._replace(precision=precision)
        if self.prior.adaptive and self.age >= ADAPT_AFTER:
            self.model = self.model._replace(leaf_variance=self._draw_leaf_variance(), choices=self._draw_choices())

    def _draw_leaf_variance(self) -> float:
        """Its prior is the fixed value over chi-squared(3), whose mean is that value."""
        leaves = self.forest["splits"].sum() + len(self.forest)
        squares = np.square(self.forest["value"]).sum()
        return float((squares + self.leaf_variance) / self.rng.chisquare(leaves + 3))

    def _draw_choices(self) -> Ints:
        used = self.forest["variable"][np.arange(MAX_SPLITS) < self.forest["splits"][:, None]]
        counts = np.bincount(used, minlength=len(self.model.cuts))[self.variables]
        shares = self.rng.standard_gamma(counts + max(CONCENTRATION / len(counts), 0.02))
        return np.repeat(self.variables, np.ceil(CHOICE_SLOTS * shares / shares.sum()).astype(int))

    def _linear_predictor(self) -> Floats:
        fit = (self.response.target - self.rows.residual)[: self.data.grid.rows]
        return fit - self.mixed.row_intercepts()

    def _mean(self, predictor: Floats) -> Floats:
        """The expected outcome of such a row in a new cluster."""
        predictor = self.center + self.scale * predictor.astype(np.float64)
        return ndtr(predictor / np.sqrt(1 + self.mixed.variance)) if self.data.binary else predictor

    def predict(self) -> Floats:
        """Every row's expected outcome under the current draw."""
        return self._mean(self._linear_predictor())

    def predict_both_arms(self) -> Floats:
        """2 x rows: the same, had every row been treated, and had none."""
        assert self.data.treated is not None
        changes = padded(self.data.grid.rows, np.float32)[0]
        add_flip_changes(self.forest, self.rows, self.layouts[0], changes)
        flips, predictor = changes[: self.data.grid.rows], self._linear_predictor()
        losses, coefficient = flips * self.data.treated, np.float32(self.mixed.coefficients[0])
        untreated = predictor + losses - coefficient * self.data.treated
        return self._mean(np.stack([untreated + flips - 2 * losses + coefficient, untreated]))
