"""Outcomes that ordinary errors cannot be trusted with: copies of a covariate, few events, one extreme value."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from propensa.arrays import Bools, Floats
from propensa.errors import InputError, Notice
from propensa.inference.joint import JointEstimate
from propensa.inference.weights import effective_size
from propensa.sample.arrays import Covariate, Outcome, Sample

FEW_EVENTS = 5
DOMINANT_SHARE = 0.25  # of the outcome's variance
COPIED_SHARE = 0.999
JUDGED_ROWS = 50  # in fewer, chance alone reaches those shares
SCREENED_ROWS = 2000  # the sample's order is random
NOTABLE_LOSS, NOTABLE_LOSS_GAP = 0.2, 0.1


def refuse_copies(sample: Sample, outcome: Outcome) -> None:
    if len(sample) < JUDGED_ROWS:
        return
    for covariate in sample.covariates:
        if all(_is_copy(covariate, outcome.y, rows) for rows in (slice(SCREENED_ROWS), slice(None))):
            raise InputError(
                "outcome_copied",
                f"'{covariate.name}' all but equals the outcome '{outcome.column}', so adjusting for it would erase "
                "any effect. Remove it from 'covariates'. If it is the outcome's earlier value, analyse the change.",
                columns=[covariate.name, outcome.column],
            )


def _is_copy(covariate: Covariate, y: Floats, rows: slice) -> bool:
    values, y = covariate.values[rows], y[rows] - y[rows].mean()
    if covariate.levels:
        codes = values.astype(np.int64)
        explained = np.sum(np.bincount(codes, y) ** 2 / np.maximum(np.bincount(codes), 1))
    else:
        values = values - values.mean()
        explained = (values @ y / (np.linalg.norm(values) or 1)) ** 2
    return bool(explained >= COPIED_SHARE * (y @ y))


def guarded(means: JointEstimate, outcome: Outcome, treated: Bools, weights: Floats) -> JointEstimate:
    """The means, with what the outcome's values in the rows used add to their errors and warnings."""
    used = weights > 0
    y, treated, weights = outcome.y[used], treated[used], weights[used]
    if not outcome.binary:
        return replace(means, warnings=(*means.warnings, *_dominant_value(outcome.column, y)))
    covariance, rate = means.covariance.copy(), y.mean()
    for i, arm in enumerate((treated, ~treated)):
        if np.ptp(y[arm]) == 0:
            # No events means no residuals, yet the rate is unsure. Take both arms' rate, as a score test does.
            covariance[i, i] = max(covariance[i, i], rate * (1 - rate) / effective_size(weights[arm]))
    return replace(means, covariance=covariance, warnings=(*means.warnings, *_few_events(outcome.column, y, treated)))


def _few_events(column: str, y: Floats, treated: Bools) -> Iterator[Notice]:
    expected = min(y.mean(), 1 - y.mean()) * min(treated.sum(), (~treated).sum())
    if expected < FEW_EVENTS:
        yield Notice(
            code="few_events",
            message=f"'{column}' is so one-sided that the smaller arm would be expected to hold only {expected:.1f} "
            f"rows with the rarer value; an interval needs {FEW_EVENTS}. Add terms or cohorts.",
            columns=[column],
        )


def _dominant_value(column: str, y: Floats) -> Iterator[Notice]:
    squares = np.square(y - y.mean())
    if len(y) >= JUDGED_ROWS and squares.max() > DOMINANT_SHARE * squares.sum():
        yield Notice(
            code="dominant_outcome",
            message=f"One row's '{column}', {y[squares.argmax()]:g}, makes {squares.max() / squares.sum():.0%} of "
            "its variance. If it is a typing error or a code for 'missing', correct or empty the cell.",
            columns=[column],
        )


def lost_outcomes(column: str, missing: Bools, treated: Bools) -> list[Notice]:
    """Over the rows that have an arm. Those who leave are seldom like those who stay."""
    ones, zeros = missing[treated].mean(), missing[~treated].mean()
    if max(ones, zeros) <= NOTABLE_LOSS and abs(ones - zeros) <= NOTABLE_LOSS_GAP:
        return []
    message = (
        f"'{column}' is missing for {ones:.0%} of treated and {zeros:.0%} of control rows. If the treatment changes "
        "who has a value, the estimate is biased: add staying or leaving as an outcome."
    )
    return [Notice(code="outcomes_missing", message=message, columns=[column])]
