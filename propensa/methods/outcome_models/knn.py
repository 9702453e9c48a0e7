"""Nearest neighbours: the mean outcome of the k most similar rows.

Neighbours are never twins, and the gap biases the effect by more than its standard error. So a regression
measures that bias (Abadie and Imbens' correction). With a model for each arm it is subtracted. One model with the
treatment flipped is left as it is published, and the bias widens its interval instead.
"""

import numpy as np
from numpy.typing import NDArray

from propensa.arrays import Bools, Floats, Ints
from propensa.errors import Notice
from propensa.inference.clusters import cluster_covariance
from propensa.kernels.neighbors import nearest_rows
from propensa.methods.design import MethodFit
from propensa.methods.outcome_models.ols import Line, smaller_arm, trend
from propensa.methods.outcome_models.task import Task, variance_of_difference
from propensa.run import Run
from propensa.spec.methods import OutcomeModel

QUERY_ROWS = 2048  # neighbours are held for this many rows at a time
HELD_OUT_ROWS = 20_000


class Neighbors:
    def __init__(self, task: Task, method: OutcomeModel, training: Bools) -> None:
        treated, x = task.sample.treated, task.sample.x
        self.k, self.power = method.k, method.minkowski_power()
        # The treatment is one more standardised coordinate; within an arm it adds nothing to a distance.
        self.flags = (np.array([1, 0]) - treated.mean()) / treated.std()
        self.points = np.column_stack([x, np.where(treated, *self.flags)]).astype(np.float32)
        arms = (treated, ~treated) if task.per_arm else (training, training)
        self.pools = [np.flatnonzero(arm & training) for arm in arms]
        self.references = [np.asfortranarray(self.points[pool]) for pool in self.pools]

    def of(self, rows: Ints, arm: int) -> NDArray[np.int64]:
        """rows x k: their neighbours, were they treated (arm 0) or not (arm 1)."""
        queries = self.points[rows]
        queries[:, -1] = self.flags[arm]
        return self.pools[arm][nearest_rows(self.references[arm], queries, self.k, self.power)]


def fit_knn(task: Task, method: OutcomeModel, run: Run) -> MethodFit:
    y, line = task.outcome.y, trend(task)
    fit, linear = line.fit(task)
    neighbors = Neighbors(task, method, np.ones(len(y), bool))
    predictions, weights = _smooth(task, neighbors, fit.residuals if task.per_arm else y, run.part(0, 0.9))

    # Each mean is a weighted sum of outcomes; `gap` is how far its rows' regressors lie from the target's.
    gap = line.gradient - (weights @ fit.design).T
    warnings = []
    if task.per_arm:
        predictions = task.bounded(predictions + line.predictions(fit.coefficients))
        weights += (fit.design @ np.linalg.solve(fit.information, gap)).T
    # The regression's own covariance carries the corrections for leverage and few clusters; these weights add to it.
    plain = fit.design @ np.linalg.solve(fit.information, line.gradient) * fit.residuals[:, None]
    uncorrected = variance_of_difference(cluster_covariance(plain, task.sample.cluster)) or 1
    influence = weights * fit.residuals * max(variance_of_difference(linear.covariance) / uncorrected, 1) ** 0.5
    covariance = cluster_covariance(influence.T, task.sample.cluster)
    if not task.per_arm:
        bias = fit.coefficients @ gap
        if (bias[0] - bias[1]) ** 2 > variance_of_difference(covariance):
            message = (
                "The neighbours differ so much in arm or covariates that this estimate is biased by more than its "
                "sampling error. The interval allows for that. Set `per_arm` to true to remove the bias."
            )
            warnings.append(Notice(code="neighbors_biased", message=message))
        covariance += np.outer(bias, bias) + linear.covariance
    if task.per_arm and method.k > smaller_arm(task) or method.k > len(y):
        message = f"There are fewer than {method.k} rows to choose neighbours from, so all of them were used."
        warnings.append(Notice(code="fewer_neighbors", message=message))
    means = task.means(predictions @ task.target, influence, "neighbor_weights", covariance, warnings)
    described = task.held_out_fit("knn", "one fold", _held_out(task, method, line, run))
    return MethodFit(means, predictions=predictions, model=described)


def _blocks(rows: Ints) -> list[Ints]:
    return np.array_split(rows, len(rows) // QUERY_ROWS + 1)


def _smooth(task: Task, neighbors: Neighbors, values: Floats, run: Run) -> tuple[Floats, Floats]:
    """Each row's neighbours' mean value in each arm, and each row's weight in the target's mean of those."""
    predictions, weights = np.zeros((2, 2, len(values)))
    blocks = _blocks(np.arange(len(values)))

    def smooth(arm: int) -> None:
        for done, rows in enumerate(blocks, 1):
            near = neighbors.of(rows, arm)
            predictions[arm, rows] = values[near].mean(axis=1)
            np.add.at(weights[arm], near, task.target[rows, None] / near.shape[1])
            if arm:
                run.report(done / len(blocks))

    run.map(smooth, range(2))
    return predictions, weights


def _held_out(task: Task, method: OutcomeModel, line: Line, run: Run) -> Floats:
    y, training = task.outcome.y, task.folds > 0
    base = line.columns.matrix @ line.coefficients(y, training.astype(float)) if task.per_arm else np.zeros(len(y))
    neighbors, rest, predicted = Neighbors(task, method, training), y - base, np.full(len(y), np.nan)
    held = np.flatnonzero(~training)[:HELD_OUT_ROWS]

    def predict(arm: int) -> None:
        for rows in _blocks(held[task.sample.treated[held] != arm]):
            predicted[rows] = base[rows] + rest[neighbors.of(rows, arm)].mean(axis=1)

    run.map(predict, range(2))
    return predicted
