"""The `outcome_model` method: the function behind each learner."""

from dataclasses import replace

from propensa.methods.design import MethodFit
from propensa.methods.outcome_models.bart import fit_bart
from propensa.methods.outcome_models.knn import fit_knn
from propensa.methods.outcome_models.mlp import fit_mlp
from propensa.methods.outcome_models.ols import fit_ols
from propensa.methods.outcome_models.task import Task
from propensa.run import Run
from propensa.spec.methods import OutcomeModel

LEARNERS = {"bart": fit_bart, "ols": fit_ols, "knn": fit_knn, "mlp": fit_mlp}
PER_ARM_BY_DEFAULT = ("knn", "mlp")  # these lose one treatment flag among many covariates


def fit_outcome_model(task: Task, method: OutcomeModel, run: Run) -> MethodFit:
    per_arm = method.learner in PER_ARM_BY_DEFAULT if method.per_arm is None else method.per_arm
    return LEARNERS[method.learner](replace(task, per_arm=per_arm), method, run)
