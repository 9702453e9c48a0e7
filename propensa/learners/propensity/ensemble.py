"""The scores that are learned from held-out predictions: the stacked ensemble and the random forest."""

import logging
import time
import traceback
from dataclasses import replace
from warnings import catch_warnings

import numpy as np
from sklearn.metrics import log_loss, roc_auc_score

from propensa.arrays import Floats
from propensa.errors import InputError, Notice, listed
from propensa.learners.classifiers import load_learner, random_forest
from propensa.learners.folds import assign_folds
from propensa.learners.propensity.balancing import balance_scores
from propensa.learners.propensity.scores import Scores
from propensa.learners.propensity.stacking import Stack, convex_stack, forest_stack
from propensa.learners.training import Prediction, Training
from propensa.result import LearnerFit, PropensityFit
from propensa.run import Run
from propensa.sample.arrays import Sample
from propensa.spec.propensity import EnsemblePropensity, ForestPropensity

log = logging.getLogger(__name__)

FOREST_FOLDS = 5  # the ensemble's default
THREADED_CELLS = 20_000  # with less work than this, threads only wait for each other
LEARNERS_SHARE = 0.9  # of the progress bar


def forest_scores(sample: Sample, spec: ForestPropensity, run: Run) -> Scores:
    data = _training(sample, FOREST_FOLDS, run)
    values = _clip(random_forest.predict(data, spec.trees).held_out)
    fit = PropensityFit(model=spec.model, log_loss=log_loss(data.y, values), auc=roc_auc_score(data.y, values))
    return Scores(values, fit)


def ensemble_scores(sample: Sample, spec: EnsemblePropensity, run: Run) -> Scores:
    # The learners report nothing, so that a cancellation is never mistaken for a learner's failure.
    data = _training(sample, spec.folds, replace(run, progress=None))
    warnings = []
    if len(data.folds) < spec.folds:
        unit = "clusters" if data.clustered else "rows"
        message = f"The smaller arm has too few {unit} for {spec.folds} folds, so fewer were used."
        warnings.append(Notice(code="fewer_folds", message=message))

    fits, predictions = [], []
    for done, name in enumerate(spec.learners, 1):
        fit, prediction = _fit_learner(name, data)
        fits.append(fit)
        if prediction is not None:
            predictions.append(prediction)
        run.report(LEARNERS_SHARE * done / len(spec.learners))
    if not predictions:
        message = f"No learner of {listed(spec.learners)} could be fitted. Add others, or use `logistic`."
        raise InputError("score_failed", message, "/propensity/learners")
    warnings += [fit.error for fit in fits if fit.error]

    if data.clustered and spec.meta_learner == "random_forest":
        message = "An out-of-bag forest would learn each cluster's arm, so the convex meta-learner was used."
        warnings.append(Notice(code="meta_learner_changed", message=message))
    meta_learner, stack = _stack(data, predictions, "convex" if data.clustered else spec.meta_learner)
    for fit, share in zip([fit for fit in fits if not fit.error], stack.shares, strict=True):
        fit.share = float(share)
    summary = PropensityFit(
        model=spec.model,
        meta_learner=meta_learner,
        log_loss=log_loss(data.y, stack.held_out),
        auc=roc_auc_score(data.y, stack.held_out),
        learners=fits,
        warnings=warnings,
    )
    return Scores(_clip(balance_scores(data.x, data.y, _clip(stack.values), sample.cluster)), summary)


def _training(sample: Sample, folds: int, run: Run) -> Training:
    fold = assign_folds(sample.treated, folds, sample.cluster)
    run = run if sample.x.size >= THREADED_CELLS else replace(run, threads=1)
    return Training(sample.x, sample.treated.astype(np.float64), fold, sample.cluster is not None, run)


def _fit_learner(name: str, data: Training) -> tuple[LearnerFit, Prediction | None]:
    predict = load_learner(name)  # a fault in the registry is never passed over
    started = time.perf_counter()
    try:
        # Warnings may quote values. Their filters belong to the process, so they are set outside the folds' threads.
        with catch_warnings(action="ignore"):
            prediction = predict(data)
        if not np.isfinite(prediction.held_out).all():
            raise FloatingPointError("a prediction is not finite")
    except MemoryError:
        raise
    except Exception as error:
        frames = "".join(traceback.format_tb(error.__traceback__))  # without the message, which may quote values
        log.error("The learner %s failed with %s at\n%s", name, type(error).__name__, frames)
        message = f"The learner `{name}` failed ({type(error).__name__}) and was left out of the ensemble."
        notice = Notice(code="learner_dropped", message=message)
        return LearnerFit(name=name, seconds=time.perf_counter() - started, share=0, error=notice), None
    held_out = _clip(prediction.held_out)
    fit = LearnerFit(
        name=name,
        log_loss=log_loss(data.y, held_out),
        auc=roc_auc_score(data.y, held_out),
        seconds=time.perf_counter() - started,
    )
    return fit, replace(prediction, held_out=held_out)


def _stack(data: Training, predictions: list[Prediction], choice: str) -> tuple[str, Stack]:
    stacks = {
        name: combine(data, predictions)
        for name, combine in (("convex", convex_stack), ("random_forest", forest_stack))
        if choice in (name, "auto")
    }
    return min(stacks.items(), key=lambda item: log_loss(data.y, item[1].held_out))


def _clip(probabilities: Floats) -> Floats:
    """No sample can show that a probability is far below one in its number of rows."""
    margin = 0.01 / len(probabilities)
    return np.clip(probabilities, margin, 1 - margin)
