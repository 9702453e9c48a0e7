"""Multilayer perceptrons with a linear bypass, averaged over bootstrap samples.

A network that stops early shrinks every slope, which leaves confounding in the effect. So least squares takes
the linear part, unshrunk, and the network learns the rest.
"""

import numpy as np

from propensa.arrays import Floats, Ints
from propensa.inference.means import ArmMeans
from propensa.kernels.network import Network, fit_network
from propensa.methods.outcome_models.effect import ModelEffect, Task
from propensa.methods.outcome_models.ols import trend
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
        """The surfaces from one bootstrap sample, and how often it drew each row."""
        task, y, matrix = self.task, self.task.outcome.y, self.line.columns.matrix
        counts = resample(task.sample, rng)
        solver = self.line.solver(counts.astype(float))
        rest = y - matrix @ (solver @ ((counts * y) @ matrix))
        scale = np.sqrt(np.average(rest**2, weights=counts)) or 1.0

        def fit(counts: Ints) -> Network:
            layers, activation = self.method.layers, self.method.activation
            return fit_network(self.inputs, rest / scale, layers, activation, "squared", rng, counts)

        if task.per_arm:
            curves = [fit(counts * arm).predict(self.inputs) for arm in (task.sample.treated, ~task.sample.treated)]
        else:
            network, flipped = fit(counts), self.inputs.copy()
            flipped[:, -1] *= -1
            both = np.stack([network.predict(self.inputs), network.predict(flipped)])
            curves = list(np.where(task.sample.treated, both, both[::-1]))
        surfaces = scale * np.stack(curves)
        surfaces += self.line.surfaces(solver @ ((counts * (y - task.own_arm(surfaces))) @ matrix))
        return task.bounded(surfaces), counts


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


def mlp_effect(task: Task, method: OutcomeModel, run: Run) -> ModelEffect:
    networks, rows = Networks(task, method), len(task.sample)
    surfaces, held_out, times_out = np.zeros((2, rows)), np.zeros(rows), np.zeros(rows)
    replicated, streams = [], run.rng("mlp").spawn(REPLICATES)
    for first in range(0, REPLICATES, AT_ONCE):
        for predicted, counts in run.map(networks.replicate, streams[first : first + AT_ONCE]):
            surfaces += predicted / REPLICATES
            replicated.append(predicted @ task.target)
            held_out += task.own_arm(predicted) * (counts == 0)
            times_out += counts == 0
        run.report((first + AT_ONCE) / REPLICATES)
    treated, control = surfaces @ task.target
    freedom = min(REPLICATES - 1, task.degrees_of_freedom())
    means = ArmMeans(treated, control, np.cov(replicated, rowvar=False), "bootstrap", freedom)
    described = task.held_out_fit("mlp", "out of bag", held_out / np.where(times_out > 0, times_out, np.nan))
    return task.effect(means, surfaces, described)
