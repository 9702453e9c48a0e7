"""What every outcome model is given, and the steps that they share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.metrics import log_loss, roc_auc_score

from propensa.arrays import Floats, Ints
from propensa.errors import Notice
from propensa.inference.clusters import cluster_covariance, cluster_degrees_of_freedom
from propensa.inference.joint import ARMS, JointEstimate
from propensa.learners.folds import assign_folds
from propensa.methods.weighting import capped_shares, target_shares
from propensa.result import OutcomeFit
from propensa.sample.arrays import Outcome, Sample

FOLDS = 5


@dataclass(frozen=True)
class Task:
    """Potential-outcome predictions and influence values are 2 x rows here: if treated, and if not."""

    sample: Sample
    outcome: Outcome
    score: Floats
    estimand: str
    per_arm: bool = False

    @cached_property
    def target(self) -> Floats:
        return target_shares(self.sample, self.score, self.estimand)

    @cached_property
    def folds(self) -> Ints:
        return assign_folds(self.sample.treated, FOLDS, self.sample.cluster)

    def by_arm(self, weights: Floats) -> Floats:
        return weights * np.stack([self.sample.treated, ~self.sample.treated])

    def own_arm(self, predictions: Floats) -> Floats:
        return np.where(self.sample.treated, predictions[0], predictions[1])

    def bounded(self, expected: Floats) -> Floats:
        """A chance stays between 0 and 1."""
        return np.clip(expected, 0, 1) if self.outcome.binary else expected

    def shifted(self, predictions: Floats, means: JointEstimate) -> Floats:
        """Give every row the correction, so that the rows' own effects average to the estimate."""
        return self.bounded(predictions + (means.values - predictions @ self.target)[:, None])

    def efficient_influence(self, predictions: Floats) -> Floats:
        """What the influence values of a flexible model tend to (Hahn), for those that have no formula of their own."""
        return self.by_arm(capped_shares(self.sample, self.score, self.estimand)) * (self.outcome.y - predictions)

    def means(
        self,
        values: Floats,
        influence: Floats,
        error_method: str,
        covariance: Floats | None = None,
        warnings: Sequence[Notice] = (),
    ) -> JointEstimate:
        rows, cluster = self.sample.rows, self.sample.cluster
        covariance = cluster_covariance(influence.T, cluster) if covariance is None else covariance
        freedom = cluster_degrees_of_freedom(np.arange(len(rows)) if cluster is None else cluster, self.sample.treated)
        return JointEstimate(ARMS, values, covariance, influence.T, rows, error_method, freedom, tuple(warnings))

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
            fit.log_loss = log_loss(y, np.clip(predicted, 1e-3, 1 - 1e-3), labels=[0, 1])
            fit.auc = roc_auc_score(y, predicted) if np.ptp(y) else None
        return fit


def variance_of_difference(covariance: Floats) -> float:
    return max(float(covariance[0, 0] + covariance[1, 1] - 2 * covariance[0, 1]), 0.0)
