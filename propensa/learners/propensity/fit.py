"""From a sample and a score model's spec to its propensity scores."""

import numpy as np
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score

from propensa.arrays import Floats
from propensa.errors import InputError, Notice
from propensa.kernels.logistic import fit_logistic, log_odds
from propensa.learners.propensity.scores import Scores
from propensa.result import PropensityFit
from propensa.run import Run
from propensa.sample.arrays import Sample
from propensa.spec.propensity import ColumnPropensity, LogisticPropensity, PropensitySpec

__all__ = ["Scores", "fit_scores"]

EPSILON = float(np.finfo(np.float64).eps)
SEPARATED_MARGIN = 1e-8  # about where R's glm stops


def fit_scores(sample: Sample, spec: PropensitySpec, run: Run) -> Scores:
    if sample.weights is not None and not spec.serves_weights:
        message = f"The score model '{spec.model}' cannot use row weights. Use 'logistic', or a column of scores."
        raise InputError("unsupported_method", message, "/propensity/model")
    if spec.model == "logistic":
        scores = _logistic_scores(sample, spec)
    elif spec.model == "column":
        scores = _given_scores(sample, spec)
    else:
        # Imported here so that the models above never wait for numba.
        from propensa.learners.propensity.ensemble import ensemble_scores, forest_scores

        scores = ensemble_scores(sample, spec, run) if spec.model == "ensemble" else forest_scores(sample, spec, run)
    run.report(1)
    return scores


def _logistic_scores(sample: Sample, spec: LogisticPropensity) -> Scores:
    model = fit_logistic(sample.x, sample.treated.astype(np.float64), sample.weights, spec.penalty, intercept=True)
    margin = EPSILON if model.converged else SEPARATED_MARGIN
    values = np.clip(expit(log_odds(sample.x, model.coefficients)), margin, 1 - margin)
    warnings = []
    if model.separated:
        message = (
            "The covariates predict some rows' arm perfectly, so those rows have no counterpart in the "
            "other arm and their scores are 0 or 1 but for rounding. Leave them out with `where`, "
            "or set a `penalty`."
        )
        warnings.append(Notice(code="separation", message=message))
    elif not model.converged:
        message = "The logistic score model did not converge. Set a `penalty`, or use fewer covariates."
        warnings.append(Notice(code="score_not_converged", message=message))
    return Scores(values, _in_sample_fit(spec.model, sample, values, warnings))


def _given_scores(sample: Sample, spec: ColumnPropensity) -> Scores:
    given = sample.given_score
    assert given is not None
    margins = np.minimum(given, 1 - given)
    certain = margins < EPSILON
    if not certain.any():
        return Scores(given, _in_sample_fit(spec.model, sample, given, []))
    # Just beyond every other score: a margin like 1e-16 would swamp the SD that sets a caliper.
    margin = max(EPSILON, margins[~certain].min(initial=1 / len(given)) / 2)
    values = np.clip(given, margin, 1 - margin)
    message = (
        f"Some scores in '{spec.column}' are 0 or 1, which would make weights infinite. "
        "They were moved inward, to just beyond all other scores."
    )
    warning = Notice(code="scores_clipped", message=message, columns=[spec.column])
    return Scores(values, _in_sample_fit(spec.model, sample, values, [warning]))


def _in_sample_fit(model: str, sample: Sample, values: Floats, warnings: list[Notice]) -> PropensityFit:
    loss, auc = (metric(sample.treated, values, sample_weight=sample.weights) for metric in (log_loss, roc_auc_score))
    return PropensityFit(model=model, log_loss=loss, auc=auc, warnings=warnings)
