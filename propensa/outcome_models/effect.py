"""What every outcome model yields."""

from dataclasses import dataclass

import numpy as np

from propensa.arrays import Bools, Floats
from propensa.designs.design import Design
from propensa.effects.means import ArmMeans
from propensa.result import OutcomeFit
from propensa.scores.metrics import auc, log_loss


@dataclass(frozen=True)
class ModelEffect:
    means: ArmMeans
    effects: Floats  # each row's expected outcome if treated, minus that if not
    counterfactual: Floats  # each row's expected outcome in the other arm
    fit: OutcomeFit
    design: Design | None = None  # the weights of `doubly_robust`


def model_effect(
    means: ArmMeans, surfaces: Floats, treated: Bools, fit: OutcomeFit, design: Design | None = None
) -> ModelEffect:
    """`surfaces` is 2 x rows: the expected outcomes if treated, and if not."""
    treated_mean, control_mean = surfaces
    counterfactual = np.where(treated, control_mean, treated_mean)
    return ModelEffect(means, treated_mean - control_mean, counterfactual, fit, design)


def held_out_fit(
    learner: str, per_arm: bool, held_out: str, y: Floats, predicted: Floats, binary: bool
) -> OutcomeFit:
    error = float(np.mean((y - predicted) ** 2))
    return OutcomeFit(
        learner=learner,
        per_arm=per_arm,
        held_out=held_out,
        rmse=error**0.5,
        r_squared=1 - error / y.var() if np.ptp(y) else None,
        # A share of a few neighbours, or a line, may reach 0 or 1.
        log_loss=log_loss(y, np.clip(predicted, 1e-3, 1 - 1e-3)) if binary else None,
        auc=auc(y, predicted) if binary else None,
    )
