"""Small synthetic studies with a known effect, and short ways to analyse them."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from propensa import InputError, analyze_with_rows

EFFECT = 0.5
QUICK = {"propensity": {"model": "logistic"}, "methods": [{"type": "weighting"}, {"type": "matching"}]}


def students(rows=600, seed=0, intercept=-1.0, selection=0.7):
    """Weak students choose tutoring, so the raw gap has the wrong sign."""
    rng = np.random.default_rng(seed)
    a, b = rng.standard_normal((2, rows)).round(6)
    major = rng.choice(["art", "law", "maths"], rows)
    tutored = rng.random(rows) < expit(intercept - selection * a + 0.3 * (major == "law"))
    gpa = 1.2 * a + 0.4 * b + EFFECT * tutored + 0.7 * rng.standard_normal(rows)
    return pd.DataFrame(
        {"a": a, "b": b, "major": major, "tutored": tutored.astype(int), "gpa": gpa.round(6), "passed": (gpa > 0) * 1}
    )


def analysis(frame, *, quick=True, threads=1, **fields):
    given = {"treatment": {"column": "tutored"}, "outcomes": [{"column": "gpa"}], "covariates": ["a", "b", "major"]}
    return analyze_with_rows(frame, given | (QUICK if quick else {}) | fields, threads=threads)


def outcome(frame, **fields):
    return analysis(frame, **fields).result.outcomes[0]


def figures(found):
    return [figure for estimate in found.estimates for figure in (estimate.estimate, estimate.std_error)]


def codes(found):
    return {warning.code for warning in found.warnings}


def refusal(frame, **fields):
    with pytest.raises(InputError) as caught:
        analysis(frame, **fields)
    return caught.value


def without_times(value):
    if isinstance(value, dict):
        return {key: without_times(entry) for key, entry in value.items() if key != "seconds"}
    return [without_times(entry) for entry in value] if isinstance(value, list) else value
