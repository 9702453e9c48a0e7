"""Small synthetic studies with known effects, and a way to ask one method about them."""

import numpy as np
import pandas as pd
from scipy.special import expit

from propensa.pipeline.analysis import run_analysis
from propensa.spec import Spec
from propensa.table.frame import from_frame

COVARIATES = ["a", "b", "c"]


def study(rows=600, seed=0, curved=False, binary=False):
    """The effect grows with `a`, which also drives the treatment, so the four estimands differ."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, 3)), columns=COVARIATES)
    curve = curved * (table.b * table.c + table.b**2 / 2 - 0.5)
    table["score"] = expit(0.8 * table.a + 0.6 * curve - 0.5)
    table["t"] = rng.random(rows) < table.score
    base, gain = table.a + table.b / 2 + curve, 1 + table.a
    if binary:
        table["y"] = rng.random(rows) < expit(base - 1 + gain * table.t)
        table["effect"] = expit(base - 1 + gain) - expit(base - 1)
    else:
        table["y"], table["effect"] = base + gain * table.t + rng.normal(size=rows) / 2, gain
    return table


def truth(table, estimand):
    weights = {"att": table.t, "atc": ~table.t, "ate": None, "ato": table.score * (1 - table.score)}[estimand]
    return np.average(table.effect, weights=weights)


def ask(table, method, threads=1, progress=None, **spec):
    """The method's estimate, and the row-level output."""
    spec = {
        "treatment": {"column": "t"},
        "outcomes": [{"column": "y"}],
        "covariates": COVARIATES,
        "propensity": {"model": "logistic"},
        "methods": [{"name": "m", **method}],
        **spec,
    }
    found = run_analysis(from_frame(table, list(table)), Spec.model_validate(spec), threads=threads, progress=progress)
    return found.result.outcomes[0].estimates[0], found.rows.to_pandas()


def model(learner, **options):
    return {"type": "outcome_model", "learner": learner, **options}
