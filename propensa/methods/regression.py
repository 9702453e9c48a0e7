"""The effect after matching or weighting: a weighted regression, averaged over the target rows."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from propensa.arrays import Bools, Floats, Ints
from propensa.errors import InputError, Notice
from propensa.inference.fit import Fit, fit_binary, fit_linear
from propensa.inference.joint import ARMS
from propensa.inference.robust import robust_estimate
from propensa.linear_algebra import independent_columns, weighted_gram
from propensa.methods.design import Design, MethodFit
from propensa.methods.weighting import target_rows
from propensa.sample.arrays import Outcome, Sample
from propensa.spec.methods import Adjustment

EVENTS_PER_COEFFICIENT = 5


@dataclass(frozen=True)
class Regressors:
    """The intercept and covariates, then the treatment, then its interactions; of full rank."""

    matrix: Floats
    gram: Floats
    shared: int  # columns that do not involve the treatment
    interacts: Ints  # for each later column, the shared one that the treatment multiplies

    def under(self, treated: bool, shared_part: Floats) -> Floats:
        """Extend a vector over the shared columns to all columns, as if every row were in one arm."""
        return np.concatenate([shared_part, shared_part[self.interacts] * treated])

    def predict(self, treated: bool, coefficients: Floats) -> Floats:
        """The linear predictor, as if every row were in one arm."""
        slopes = coefficients[: self.shared].copy()
        slopes[self.interacts] += coefficients[self.shared :] * treated
        return self.matrix[:, : self.shared] @ slopes


def _choose_adjustment(
    wanted: Adjustment | None, estimand: str, sample: Sample, design: Design
) -> tuple[Adjustment, list[Notice]]:
    """The regression that was asked for, or the richest that the rows used can support."""
    used = design.weights > 0
    coefficients = sample.x.shape[1] + 1
    smaller_arm = min((used & sample.treated).sum(), (used & ~sample.treated).sum())
    chosen = wanted or ("interacted" if estimand in ("ate", "atc") else "additive")
    asked = chosen
    if chosen == "interacted" and smaller_arm < (coefficients + 2 if wanted else 3 * coefficients):
        chosen = "additive"
    if chosen == "additive" and used.sum() < coefficients + 10:
        chosen = "none"
    if chosen == asked:
        return chosen, []
    message = f"The rows used are too few for the '{asked}' regression, so the adjustment is '{chosen}'."
    return chosen, [Notice(code="adjustment_reduced", message=message)]


def regressors(x: Floats, used: Bools, treated: Bools, weights: Floats, adjustment: Adjustment) -> Regressors:
    """`treated` and `weights` are over the rows used; `x` is over all."""
    shared = 1 if adjustment == "none" else x.shape[1] + 1
    interacting = shared if adjustment == "interacted" else 1
    matrix = np.ones((len(treated), shared + interacting), order="F")
    rows = slice(None) if used.all() else np.flatnonzero(used)
    for j in range(1, shared):
        matrix[:, j] = x[:, j - 1][rows]
    np.multiply(matrix[:, :interacting], treated[:, None], out=matrix[:, shared:])
    gram = weighted_gram(matrix, weights)
    # Matching may leave a level out, and a level may lie in one arm only.
    kept = independent_columns(gram)
    kept = kept[(kept < shared) | np.isin(kept - shared, kept)]
    if shared not in kept:
        raise InputError(
            "no_overlap",
            "Among the rows used, the covariates together tell treated from control rows exactly. "
            "Remove the covariates that define or follow from the treatment.",
        )
    if len(kept) < len(gram):
        matrix, gram = np.asfortranarray(matrix[:, kept]), gram[np.ix_(kept, kept)]
    main = kept[kept < shared]
    return Regressors(matrix, gram, len(main), np.searchsorted(main, kept[len(main) :] - shared))


def fit_regression(
    sample: Sample, outcome: Outcome, design: Design, estimand: str, wanted: Adjustment | None
) -> MethodFit:
    adjustment, reduced = _choose_adjustment(wanted, estimand, sample, design)
    used = design.weights > 0
    weights, treated, y = design.weights[used], sample.treated[used], outcome.y[used]
    if np.ptp(y) == 0:
        message = f"'{outcome.column}' is the same in every row used, so there is no effect to find."
        raise InputError("constant_outcome", message, columns=[outcome.column])
    columns = regressors(sample.x, used, treated, weights, adjustment)
    fit, warnings = _fit(columns, y, weights, outcome, adjustment)

    target = weights if estimand == "ato" else target_rows(treated, estimand) * sample.row_weights[used]
    target = target / target.sum()
    values, gradients = [], []
    for arm in (True, False):
        predicted = columns.predict(arm, fit.coefficients)
        predicted = predicted if fit.linear else expit(predicted)
        slope = target if fit.linear else target * predicted * (1 - predicted)
        values.append(float(target @ predicted))
        gradients.append(columns.under(arm, slope @ columns.matrix[:, : columns.shared]))

    means = robust_estimate(
        ARMS,
        np.array(values),
        np.column_stack(gradients),
        # Without covariates the logistic fit is this linear one, and takes the logistic correction.
        replace(fit, linear=False) if outcome.binary and adjustment == "none" else fit,
        sample,
        used,
        sets=design.sets[used] if design.paired and design.sets is not None else None,
        weight_model=design.weight_model if used.all() else None,  # its equations run over all rows
    )
    return MethodFit(replace(means, warnings=(*reduced, *warnings)), design, adjustment)


def _fit(
    columns: Regressors, y: Floats, weights: Floats, outcome: Outcome, adjustment: Adjustment
) -> tuple[Fit, tuple[Notice, ...]]:
    warnings: tuple[Notice, ...] = ()
    if outcome.binary and adjustment != "none":
        enough = min(y.sum(), len(y) - y.sum()) >= EVENTS_PER_COEFFICIENT * columns.matrix.shape[1]
        if enough and (fit := fit_binary(columns.matrix, y, weights)):
            return fit, ()
        why = "Some covariates predict it perfectly" if enough else "It has too few events for so many covariates"
        message = f"{why}, so the risk difference in '{outcome.column}' comes from a linear model."
        warnings = (Notice(code="linear_probability_model", message=message, columns=[outcome.column]),)
    return fit_linear(columns.matrix, y, weights, columns.gram), warnings
