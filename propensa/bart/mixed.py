"""The two terms beside the trees: a coefficient for the treatment, and a random intercept for each cluster.

Trees shrink every effect toward zero, the treatment's too; with the coefficient they shrink toward an even
effect instead. Without the intercepts they would take a cluster's luck for the work of its covariates.
"""

import numpy as np
from numpy.typing import NDArray

from propensa.arrays import Bools, Floats, Ints


class MixedTerms:
    def __init__(self, treated: Bools | None, cluster: Ints | None, training: Bools, spread: float) -> None:
        """Both priors scale with `spread`, the outcome's SD."""
        self.cluster, self.training, self.spread = cluster, training, spread
        self.contrast = np.zeros(len(training)) if treated is None else treated - treated[training].mean()
        self.seen_contrast = self.contrast * training
        self.contrast_squares = self.seen_contrast @ self.contrast
        self.coefficient, self.variance = 0.0, 0.0
        if cluster is not None:
            self.sizes = np.bincount(cluster, training)
            self.contrasts = np.bincount(cluster, self.seen_contrast)
            self.intercepts = np.zeros(len(self.sizes))
            self.variance = (spread / 2) ** 2

    def row_intercepts(self) -> Floats | float:
        return 0.0 if self.cluster is None else self.intercepts[self.cluster]

    def update(self, residual: NDArray[np.float32], precision: float, rng: np.random.Generator) -> None:
        """Draw the terms given the trees, and update the residuals in place."""
        partial = residual + self.coefficient * self.contrast + self.row_intercepts()
        squares, products = self.contrast_squares, self.seen_contrast @ partial
        if self.cluster is not None:
            # The intercepts are integrated out until last: they and a cluster's treatment are nearly one thing.
            totals = np.bincount(self.cluster, partial * self.training)
            self._update_variance(totals - self.coefficient * self.contrasts, precision, rng)
            variances = self.variance / (1 + self.sizes * self.variance * precision)
            squares = squares - precision * (variances * self.contrasts) @ self.contrasts
            products -= precision * (variances * self.contrasts) @ totals
        information = precision * squares + (2 * self.spread) ** -2
        self.coefficient = rng.normal(precision * products / information, information**-0.5)
        if self.cluster is not None:
            means = variances * precision * (totals - self.coefficient * self.contrasts)
            self.intercepts = means + np.sqrt(variances) * rng.standard_normal(len(means))
        residual[:] = partial - self.coefficient * self.contrast - self.row_intercepts()

    def _update_variance(self, totals: Floats, precision: float, rng: np.random.Generator) -> None:
        """A Metropolis step on the log of the intercepts' variance. Their SD has a half-normal prior."""

        def log_density(variance: float) -> float:
            ratios = 1 + self.sizes * variance * precision
            likelihood = (variance * (precision * totals) ** 2 / ratios - np.log(ratios)).sum()
            return (likelihood + np.log(variance) - variance / self.spread**2) / 2

        proposal = self.variance * np.exp(rng.normal() * len(totals) ** -rng.uniform(0, 0.5))
        if rng.standard_exponential() > log_density(self.variance) - log_density(proposal):
            self.variance = proposal
