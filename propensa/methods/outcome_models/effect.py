"""What every outcome model is given, and what it yields."""

from dataclasses import dataclass

import numpy as np

from propensa.arrays import Floats, Ints
from propensa.inference.means import ArmMeans
from propensa.inference.robust import cluster_degrees_of_freedom
from propensa.learners.folds import assign_folds
from propensa.learners.metrics import auc, log_loss
from propensa.methods.design import Design
from propensa.result import OutcomeFit
from propensa.sample.arrays import Outcome, Sample

FOLDS = 5


@dataclass(frozen=True)
class ModelEffect:
    means: ArmMeans
    effects: Floats  # each row's expected outcome if treated, minus that if not
    counterfactual: Floats  # each row's expected outcome in the other arm
    fit: OutcomeFit
    design: Design | None = None  # the weights of `doubly_robust`


@dataclass(frozen=True)
class Task:
    """A model's predictions are called surfaces: 2 x rows, the expected outcomes if treated and if not."""

    sample: Sample
    outcome: Outcome
    target: Floats  # how much each row's effect counts; sums to 1
    per_arm: bool

    def folds(self) -> Ints:
        return assign_folds(self.sample.treated, FOLDS, self.sample.cluster)

    def own_arm(self, surfaces: Floats) -> Floats:
        return np.where(self.sample.treated, surfaces[0], surfaces[1])

    def bounded(self, expected: Floats) -> Floats:
        """A chance stays between 0 and 1."""
        return np.clip(expected, 0, 1) if self.outcome.binary else expected

    def degrees_of_freedom(self) -> float:
        treated, cluster = self.sample.treated, self.sample.cluster
        return cluster_degrees_of_freedom(np.arange(len(treated)) if cluster is None else cluster, treated)

    def covariance(self, influence: Floats) -> Floats:
        """Of two sums, from each row's pull on them (2 x rows). A cluster pulls as one."""
        if self.sample.cluster is not None:
            influence = np.stack([np.bincount(self.sample.cluster, pulls) for pulls in influence])
        return influence @ influence.T

    def held_out_fit(self, learner: str, held_out: str, predicted: Floats) -> OutcomeFit:
        """`predicted` is NaN for the rows that were never held out."""
        known = ~np.isnan(predicted)
        y, predicted = self.outcome.y[known], predicted[known]
        fit = OutcomeFit(learner=learner, per_arm=self.per_arm, held_out=held_out)
        error = float(np.mean((y - predicted) ** 2))
        fit.rmse = error**0.5
        if np.ptp(y):
            fit.r_squared = 1 - error / float(y.var())
        if self.outcome.binary:
            # A share of a few neighbours, or a line, may reach 0 or 1.
            fit.log_loss = log_loss(y, np.clip(predicted, 1e-3, 1 - 1e-3))
            fit.auc = auc(y, predicted) if np.ptp(y) else None
        return fit

    def effect(self, means: ArmMeans, surfaces: Floats, fit: OutcomeFit, design: Design | None = None) -> ModelEffect:
        return ModelEffect(means, surfaces[0] - surfaces[1], self.own_arm(surfaces[::-1]), fit, design)


def variance_of_difference(covariance: Floats) -> float:
    return max(float(covariance[0, 0] + covariance[1, 1] - 2 * covariance[0, 1]), 0.0)
