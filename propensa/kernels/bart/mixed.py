"""The terms beside the trees: a coefficient for the treatment, slopes for covariates, and cluster intercepts.

Trees shrink everything toward zero. With the coefficient, the treatment's effect shrinks toward an even one
instead. With the slopes, a confounder's trend is not shrunk, and so not passed on to the treatment. Without the
random intercepts, trees would take a cluster's luck for the work of its covariates.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dposv, dtrtrs

from propensa.arrays import Bools, Floats, Ints
from propensa.linear_algebra import weighted_gram

Singles = NDArray[np.float32]

PRIOR_SPREAD = 2.0  # in outcome SDs: of the treatment's effect, and of all trends together


class MixedTerms:
    def __init__(self, linear: Singles, cluster: Ints | None, training: Bools, spread: float) -> None:
        """`linear` is terms x rows, centred, the treatment first. The priors scale with `spread`, the outcome's SD."""
        self.linear, self.cluster, self.spread = linear, cluster, spread
        self.training = training.astype(np.float32)
        self.gram = weighted_gram(linear.T, training.astype(float))  # type: ignore[arg-type]
        self.penalty = np.diag([1] + [len(linear) - 1] * (len(linear) - 1)) / (PRIOR_SPREAD * spread) ** 2
        self.coefficients, self.variance = np.zeros(len(linear)), 0.0
        if cluster is not None:
            self.sizes = np.bincount(cluster, training)
            self.sums = np.array([np.bincount(cluster, term * training) for term in linear], float)  # terms x clusters
            self.intercepts = np.zeros(len(self.sizes))
            self.variance = (spread / 2) ** 2

    def row_intercepts(self) -> Floats | float:
        return 0.0 if self.cluster is None else self.intercepts[self.cluster]

    def update(self, residual: Singles, precision: float, rng: np.random.Generator) -> None:
        """Draw the terms given the trees, and update the residuals in place."""
        residual += self.row_intercepts()
        seen = residual * self.training
        # The draw is of the change in the coefficients, which keeps single precision accurate.
        gram, products = self.gram, (self.linear @ seen).astype(float)
        if self.cluster is not None:
            # The intercepts are integrated out until last: they and a cluster's treatment are nearly one thing.
            totals = np.bincount(self.cluster, seen).astype(float)
            self._update_variance(totals, precision, rng)
            variances = self.variance / (1 + self.sizes * self.variance * precision)
            gram = gram - weighted_gram(self.sums.T, precision * variances)
            products -= self.sums @ (precision * variances * totals)
        slope = precision * products - self.penalty @ self.coefficients
        root, change, _ = dposv(precision * gram + self.penalty, slope)
        change += dtrtrs(root, rng.standard_normal(len(change)))[0]
        self.coefficients += change
        if self.cluster is not None:
            means = variances * precision * (totals - change @ self.sums)
            self.intercepts = means + np.sqrt(variances) * rng.standard_normal(len(means))
        residual -= change.astype(np.float32) @ self.linear + self.row_intercepts()

    def _update_variance(self, totals: Floats, precision: float, rng: np.random.Generator) -> None:
        """A Metropolis step on the log of the intercepts' variance. Their SD has a half-normal prior."""

        def log_density(variance: float) -> float:
            ratios = 1 + self.sizes * variance * precision
            likelihood = (variance * (precision * totals) ** 2 / ratios - np.log(ratios)).sum()
            return (likelihood + np.log(variance) - variance / self.spread**2) / 2

        proposal = self.variance * np.exp(rng.normal() * len(totals) ** -rng.uniform(0, 0.5))
        if rng.standard_exponential() > log_density(self.variance) - log_density(proposal):
            self.variance = proposal
