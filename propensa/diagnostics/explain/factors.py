"""The factor analysis as a whole, and the raw gap split among the covariates."""

from collections import defaultdict

import numpy as np

from propensa.arrays import Floats
from propensa.diagnostics.explain.by_arm import covariates_by_arm, variable_by_arm
from propensa.diagnostics.explain.components import principal_components
from propensa.diagnostics.explain.least_squares import regress
from propensa.result import Explanation, GapShare
from propensa.sample.arrays import Outcome, Sample
from propensa.sample.covariates import is_two_valued


def explain(sample: Sample, outcome: Outcome, treatment_column: str) -> Explanation:
    treated, y = sample.treated, outcome.y
    regression = regress(sample, outcome)
    seen_once = _seen_once(sample)
    raw_gap = float(y[treated].mean() - y[~treated].mean())
    return Explanation(
        treatment=regression.coefficient(-1, treatment_column),
        coefficients=[
            regression.coefficient(
                j, term.covariate, term.level, sample.scale[j], (term.covariate, term.level) not in seen_once
            )
            for j, term in enumerate(sample.terms)
        ],
        r_squared=regression.r_squared,
        outcome=variable_by_arm(outcome.column, y, treated),
        covariates=covariates_by_arm(sample),
        components=principal_components(sample, outcome),
        raw_gap=raw_gap,
        gap=_gap_shares(sample, regression.slopes[:-1], raw_gap, negligible=1e-12 * float(y.std())),
    )


def _seen_once(sample: Sample) -> set[tuple[str, str | None]]:
    """Contrasts with a single row on one side. That row has no residual, so robust errors would be far too small."""
    found: set[tuple[str, str | None]] = set()
    for covariate in sample.covariates:
        if covariate.levels:
            counts = np.bincount(covariate.values.astype(np.int64), minlength=len(covariate.levels))
            alone = np.minimum(counts, counts[0]) == 1
            found |= {(covariate.name, covariate.levels[level]) for level in np.flatnonzero(alone)}
        elif is_two_valued(covariate.values, 0, 1) and covariate.values.sum() in (1, len(sample) - 1):
            found.add((covariate.name, None))
    return found


def _gap_shares(sample: Sample, slopes: Floats, raw_gap: float, negligible: float) -> list[GapShare]:
    """Residuals average zero in each arm, so these and the treatment's coefficient add up to the raw gap."""
    treated, control = sample.treated, ~sample.treated
    differences = (treated / treated.sum() - control / control.sum()) @ sample.x
    totals: dict[str, float] = defaultdict(float)
    for term, part in zip(sample.terms, differences * slopes, strict=True):
        totals[term.covariate] += part
    return [
        GapShare(covariate=name, contribution=total, share=total / raw_gap if abs(raw_gap) > negligible else None)
        for name, total in sorted(totals.items(), key=lambda item: -abs(item[1]))
    ]
