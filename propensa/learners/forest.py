"""Forests that predict each row only from trees that never saw it."""

from dataclasses import dataclass

import numpy as np

from propensa.arrays import Floats
from propensa.kernels.trees import MAX_DEPTH, Rows, State, TreeSettings, add_forest
from propensa.learners.platt import platt_scale, shrunk_logit
from propensa.learners.training import Training

MAX_SAMPLES = 100_000  # for each tree; bounds the time
BATCH_TREES = 25  # to a thread's task
OUT_OF_BAG_SHARE = 0.37  # 1 / e


@dataclass(frozen=True)
class Forest:
    probabilities: Floats  # out of bag, or out of fold where rows are clustered
    gains: Floats  # each column's total fall in impurity


def tree_seed(data: Training, purpose: str) -> State:
    return data.run.rng(purpose).integers(2**64, size=1, dtype=np.uint64)


def leaf_rows(data: Training) -> float:
    """Leaves must grow with the data for their means to converge, and more so when one arm is rare."""
    rows = min(len(data.y), MAX_SAMPLES)  # the rule is a heuristic, checked by benchmarks/score_accuracy.py
    return min(max(rows ** (1 / 3), 1 / min(data.treated_share, 1 - data.treated_share)), rows / 8)


def tree_count(data: Training, small: int, middling: int, large: int) -> int:
    """More rows make each tree less noisy, and leave a row out of nearly every bag, so fewer trees do."""
    return small if len(data.y) < 2000 else middling if data.x.size < 5_000_000 else large


def grow_forest(
    data: Training, name: str, trees: int, max_features: int, leaf: float, increasing: bool = False
) -> Forest:
    size, binned, residual = len(data.y), data.binned, data.y - data.treated_share
    if data.clustered:  # a row's classmates in the bag would give its arm away
        parts = [(data.train_rows(fold).astype(np.uint32), data.fold == fold) for fold in data.folds]
        trees = int(np.ceil(trees * OUT_OF_BAG_SHARE))
    else:
        parts = [(np.arange(size, dtype=np.uint32), np.ones(size, dtype=bool))]
    # Fixed batches with their own seeds, summed in order: the thread count changes nothing.
    batches = [(part, first) for part in range(len(parts)) for first in range(0, trees, BATCH_TREES)]

    def grow(batch: tuple[int, int]) -> tuple[Floats, Rows, Floats]:
        (training, wanted), count = parts[batch[0]], min(BATCH_TREES, trees - batch[1])
        settings = TreeSettings(min(len(training), MAX_SAMPLES), max_features, MAX_DEPTH, float(leaf), 1.0, increasing)
        sums = np.zeros(size), np.zeros(size, dtype=np.uint32), np.zeros(len(binned.bins))
        state = tree_seed(data, f"{name} {batch}")
        add_forest(binned.codes, binned.bins, residual, training, wanted, settings, count, state, *sums)
        return sums

    total, votes, gains = np.zeros(size), np.zeros(size), np.zeros(len(binned.bins))
    at_once = 4 * data.run.threads
    for first in range(0, len(batches), at_once):
        for more_total, more_votes, more_gains in data.run.map(grow, batches[first : first + at_once]):
            total += more_total
            votes += more_votes
            gains += more_gains
        data.run.report(min(1, (first + at_once) / len(batches)))
    return Forest(data.treated_share + total / np.maximum(votes, 1), gains)


def forest_probabilities(data: Training, name: str, trees: int, max_features: int) -> Floats:
    """Averaging pulls a forest's probabilities toward the middle; Platt scaling undoes that."""
    probabilities = grow_forest(data, name, trees, max_features, leaf_rows(data)).probabilities
    return platt_scale(shrunk_logit(probabilities, data.treated_share), data.y)
