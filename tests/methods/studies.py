"""Small synthetic studies with known effects, and a way to ask one method about them."""

import numpy as np
import pandas as pd
from scipy.special import expit
from threadpoolctl import threadpool_limits

from propensa.pipeline.analysis import run_analysis
from propensa.run import Run
from propensa.sample.roles import read_roles
from propensa.spec import Spec
from propensa.studies.missing.selection import Selection
from propensa.studies.two_arms.run_methods import Question, run_methods
from propensa.studies.two_arms.study import Study
from propensa.table.frame import from_frame

COVARIATES = ["a", "b", "c"]
TRUE_SCORE = {"model": "column", "column": "score"}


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


def spec_of(method, **fields):
    roles = {"treatment": {"column": "t"}, "outcomes": [{"column": "y"}], "covariates": COVARIATES}
    return Spec(**roles | {"propensity": {"model": "logistic"}, "methods": [{"name": "m", **method}]} | fields)


def ask(table, method, threads=1, progress=None, **fields):
    """The method's estimate, and the row-level output."""
    found = run_analysis(from_frame(table, list(table)), spec_of(method, **fields), threads=threads, progress=progress)
    return found.result.outcomes[0].estimates[0], found.rows.to_pandas()


def output_of(table, method, weights=None, threads=1, **fields):
    """One layer further down, where there are influence values and row weights."""
    spec, run = spec_of(method, **fields), Run(threads=threads)
    roles = read_roles(from_frame(table, list(table)), spec, run)
    with threadpool_limits(1):
        rows = Study(
            roles,
            Selection.of(roles, roles.outcomes[0]),
            spec,
            run,
            None if weights is None else np.asarray(weights, float),
        )
        return run_methods(Question(rows, roles.outcomes[0], None), spec.planned_methods(), run)[0]


def model(learner, **options):
    return {"type": "outcome_model", "learner": learner, **options}
