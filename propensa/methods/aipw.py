"""Cross-fitted augmented inverse probability weighting, the double machine learning of Chernozhukov and others."""

from dataclasses import replace

import numpy as np

from propensa.arrays import Floats
from propensa.methods.design import Design, MethodFit
from propensa.methods.outcome_models.bart import ADAPTIVE, cross_fit, enriched_data
from propensa.methods.outcome_models.task import FOLDS, Task
from propensa.methods.strata import scaled_by_arm
from propensa.methods.weighting import score_weights, target_rows
from propensa.run import Run
from propensa.spec.methods import Aipw

SCORE_MARGIN = 0.01  # DoubleML's default


def fit_aipw(task: Task, method: Aipw, run: Run) -> MethodFit:
    return augment(task, cross_fit(task, lambda training: enriched_data(task, training)[0], ADAPTIVE, FOLDS, run))


def augment(task: Task, predictions: Floats) -> MethodFit:
    """Each arm's mean prediction over the target rows, plus its inverse-probability-weighted residuals."""
    sample, estimand = task.sample, task.estimand
    # Only where a weight would explode: raising the low scores of a rare treatment would unbalance its `att`.
    score = np.clip(task.score, SCORE_MARGIN * (estimand != "att"), 1 - SCORE_MARGIN * (estimand != "atc"))
    unclipped, weights = (score_weights(e, sample.treated, estimand) * sample.row_weights for e in (task.score, score))
    total = sample.row_weights[target_rows(sample.treated, estimand)].sum()
    corrections = task.by_arm(weights / total) * (task.outcome.y - predictions)
    values = predictions @ task.target + corrections.sum(axis=1)
    # The first term is the sampling of the target rows themselves, which makes the interval the population's.
    influence = task.target * (predictions - values[:, None]) + corrections
    means = task.means(task.bounded(values), influence, "cluster")
    if sample.cluster is None:
        means = replace(means, error_method="influence_function", degrees_of_freedom=np.inf)
    design = Design(scaled_by_arm(weights, sample), capped=int(np.count_nonzero(weights != unclipped)))
    model = task.held_out_fit("bart", f"{task.folds.max() + 1} folds", task.own_arm(predictions))
    return MethodFit(means, design, predictions=task.shifted(predictions, means), model=model)
