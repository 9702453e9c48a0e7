"""Least squares: an outcome model of its own, and the trend that `knn` and `mlp` start from."""

import numpy as np

from propensa.arrays import Floats
from propensa.errors import InputError
from propensa.inference.clusters import clusters_in_smaller_arm
from propensa.inference.fit import Fit, fit_linear
from propensa.inference.joint import ARMS, JointEstimate
from propensa.inference.robust import robust_estimate
from propensa.linear_algebra import weighted_gram
from propensa.methods.design import MethodFit
from propensa.methods.outcome_models.task import Task
from propensa.methods.regression import regressors
from propensa.run import Run
from propensa.spec.methods import Adjustment, OutcomeModel

UNITS_A_COEFFICIENT = 3  # with fewer rows or clusters in an arm, a trend's slopes are shared between the arms
SPARE_ROWS = 2


class Line:
    """A regression on the treatment and the covariates, with slopes for each arm or shared ones."""

    def __init__(self, task: Task, per_arm: bool) -> None:
        sample = task.sample
        adjustment: Adjustment = "interacted" if per_arm else "additive"
        self.columns = regressors(sample.x, np.ones(len(sample), bool), sample.treated, sample.row_weights, adjustment)
        if len(sample) < len(self.columns.gram) + SPARE_ROWS:
            message = "There are too few rows for a regression on so many covariates. Use the 'bart' learner."
            raise InputError("too_few_rows", message)
        shared = task.target @ self.columns.matrix[:, : self.columns.shared]
        # coefficients x 2: how the target's two means follow from the coefficients
        self.gradient = np.column_stack([self.columns.under(arm, shared) for arm in (True, False)])

    def fit(self, task: Task) -> tuple[Fit, JointEstimate]:
        fit = fit_linear(self.columns.matrix, task.outcome.y, task.sample.row_weights, self.columns.gram)
        return fit, robust_estimate(ARMS, fit.coefficients @ self.gradient, self.gradient, fit, task.sample)

    def predictions(self, coefficients: Floats) -> Floats:
        return np.stack([self.columns.predict(arm, coefficients) for arm in (True, False)])

    def solver(self, counts: Floats) -> Floats:
        """Turns X'Cy into coefficients, for rows counted so often. The ridge settles a level that none has."""
        gram = weighted_gram(self.columns.matrix, counts)
        return np.linalg.inv(gram + np.diag(1e-9 * np.diag(self.columns.gram))).astype(float)

    def coefficients(self, y: Floats, counts: Floats) -> Floats:
        return self.solver(counts) @ ((counts * y) @ self.columns.matrix)


def smaller_arm(task: Task) -> int:
    return min(int(task.sample.treated.sum()), int((~task.sample.treated).sum()))


def trend(task: Task) -> Line:
    treated, cluster = task.sample.treated, task.sample.cluster
    units = smaller_arm(task) if cluster is None else clusters_in_smaller_arm(cluster, treated)
    return Line(task, task.per_arm and units >= UNITS_A_COEFFICIENT * (task.sample.x.shape[1] + 1))


def fit_ols(task: Task, method: OutcomeModel, run: Run) -> MethodFit:
    sample, y = task.sample, task.outcome.y
    if task.per_arm and smaller_arm(task) < sample.x.shape[1] + 3:
        message = "One arm has too few rows for a regression of its own. Set `per_arm` to false."
        raise InputError("too_few_rows", message)
    line = Line(task, task.per_arm)
    fit, means = line.fit(task)
    fold, predicted = task.folds, np.empty(len(y))
    for held in range(fold.max() + 1):
        predicted[fold == held] = (fit.design @ line.coefficients(y, (fold != held).astype(float)))[fold == held]
    described = task.held_out_fit("ols", f"{fold.max() + 1} folds", predicted)
    return MethodFit(means, predictions=line.predictions(fit.coefficients), model=described)
