"""From a method's spec to the model that answers it."""

from propensa.arrays import Floats
from propensa.methods.outcome_models.bart import bart_effect, doubly_robust_effect
from propensa.methods.outcome_models.effect import ModelEffect, Task
from propensa.methods.outcome_models.knn import knn_effect
from propensa.methods.outcome_models.mlp import mlp_effect
from propensa.methods.outcome_models.ols import ols_effect
from propensa.methods.weighting import target_weights
from propensa.run import Run
from propensa.sample.arrays import Outcome, Sample
from propensa.spec.methods import DoublyRobust, OutcomeModel

LEARNERS = {"bart": bart_effect, "ols": ols_effect, "knn": knn_effect, "mlp": mlp_effect}
PER_ARM_BY_DEFAULT = ("knn", "mlp")  # these lose one treatment flag among many covariates


def estimate_by_model(
    sample: Sample, outcome: Outcome, score: Floats, method: DoublyRobust | OutcomeModel, run: Run
) -> ModelEffect:
    estimand = str(method.estimand)
    target = target_weights(score, sample.treated, estimand)
    target = target / target.sum()
    if method.type == "doubly_robust":
        return doubly_robust_effect(Task(sample, outcome, target, per_arm=False), score, estimand, run)
    per_arm = method.learner in PER_ARM_BY_DEFAULT if method.per_arm is None else method.per_arm
    return LEARNERS[method.learner](Task(sample, outcome, target, per_arm), method, run)
