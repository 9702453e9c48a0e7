"""Multilayer perceptrons with a linear bypass, averaged over bootstrap samples.

A network that stops early shrinks every slope, which leaves confounding in the effect. So least squares takes
the linear part, unshrunk, and the network learns the rest.
"""

from dataclasses import replace

import numpy as np

from propensa.arrays import Floats, Ints
from propensa.kernels.network import Network, fit_network
from propensa.methods.design import MethodFit
from propensa.methods.outcome_models.ols import trend
from propensa.methods.outcome_models.task import Task
from propensa.run import Run
from propensa.sample.arrays import Sample
from propensa.spec.methods import OutcomeModel

REPLICATES = 40
AT_ONCE = 4  # replicates whose predictions are held in memory


class Networks:
    def __init__(self, task: Task, method: OutcomeModel) -> None:
        self.task, self.method, self.line = task, method, trend(task)
        x = task.sample.x
        # The last input is the treatment, as 1 or -1; a network for one arm leaves it at 0.
        self.inputs = np.zeros((len(x), x.shape[1] + 1), np.float32)
        self.inputs[:, :-1] = x
        if not task.per_arm:
            self.inputs[:, -1] = np.where(task.sample.treated, 1, -1)
        if method.activation == "sigmoid":  # nearly straight over two SDs, where it would learn too slowly
            self.inputs *= 3

    def replicate(self, rng: np.random.Generator) -> tuple[Floats, Ints]:
        """The predictions from one bootstrap sample, and how often it drew each row."""
        task, y, matrix = self.task, self.task.outcome.y, self.line.columns.matrix
        counts = resample(task.sample, rng)
        solver = self.line.solver(counts.astype(float))
        rest = y - matrix @ (solver @ ((counts * y) @ matrix))
        scale = np.sqrt(np.average(rest**2, weights=counts)) or 1.0

        def fit(counts: Ints) -> Network:
            layers, activation = self.method.layers, self.method.activation
            return fit_network(self.inputs, rest / scale, layers, activation, "squared", rng, counts)

        if task.per_arm:
            arms = [fit(counts * arm).predict(self.inputs) for arm in (task.sample.treated, ~task.sample.treated)]
        else:
            network, flipped = fit(counts), self.inputs.copy()
            flipped[:, -1] *= -1
            both = np.stack([network.predict(self.inputs), network.predict(flipped)])
            arms = list(np.where(task.sample.treated, both, both[::-1]))
        predictions = scale * np.stack(arms)
        predictions += self.line.predictions(solver @ ((counts * (y - task.own_arm(predictions))) @ matrix))
        return task.bounded(predictions), counts


def resample(sample: Sample, rng: np.random.Generator) -> Ints:
    """How often each row is drawn: whole clusters, and separately among the control, mixed and treated ones."""
    cluster = np.arange(len(sample)) if sample.cluster is None else sample.cluster
    share = np.bincount(cluster, sample.treated) / np.bincount(cluster)
    counts = np.zeros(len(share), np.int64)
    for kind in (share == 0, (share > 0) & (share < 1), share == 1):
        if size := int(kind.sum()):
            # Drawing one fewer than there are removes the bootstrap's downward bias in a small group.
            counts[kind] = np.bincount(rng.integers(size, size=max(size - 1, 1)), minlength=size)
    return counts[cluster]


def fit_mlp(task: Task, method: OutcomeModel, run: Run) -> MethodFit:
    networks, rows = Networks(task, method), len(task.sample)
    predictions, held_out, times_out = np.zeros((2, rows)), np.zeros(rows), np.zeros(rows)
    replicated, streams = [], run.rng("mlp").spawn(REPLICATES)
    for first in range(0, REPLICATES, AT_ONCE):
        for predicted, counts in run.map(networks.replicate, streams[first : first + AT_ONCE]):
            predictions += predicted / REPLICATES
            replicated.append(predicted @ task.target)
            held_out += task.own_arm(predicted) * (counts == 0)
            times_out += counts == 0
        run.report((first + AT_ONCE) / REPLICATES)
    influence, covariance = task.efficient_influence(predictions), np.cov(replicated, rowvar=False)
    means = task.means(predictions @ task.target, influence, "bootstrap", covariance)
    means = replace(means, degrees_of_freedom=min(REPLICATES - 1, means.degrees_of_freedom))
    described = task.held_out_fit("mlp", "out of bag", held_out / np.where(times_out > 0, times_out, np.nan))
    return MethodFit(means, predictions=predictions, model=described)
