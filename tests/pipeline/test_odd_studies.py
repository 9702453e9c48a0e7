"""Whatever the table and spec, the answer is a result or a refusal: never a crash."""

import json

import numpy as np
import pandas as pd
import pytest

from propensa import InputError
from tests.support.studies import analysis

METHODS = [
    *({"type": kind} for kind in ("doubly_robust", "aipw", "weighting", "entropy_balancing", "subclassification")),
    {"type": "coarsened_exact", "bins": 2},
    {"type": "weighting", "truncate": None, "adjustment": "interacted"},
    {"type": "matching", "ratio": 3, "replace": True},
    {"type": "matching", "distance": "mahalanobis", "exact": ["level"], "adjustment": "none"},
    {"type": "matching", "algorithm": "optimal"},
    *({"type": "outcome_model", "learner": learner} for learner in ("ols", "knn", "mlp", "bart")),
]


def odd_study(seed):
    rng = np.random.default_rng(seed)
    rows = rng.choice([7, 12, 30, 80, 200])
    normal = rng.normal(size=rows)
    treated = normal * rng.choice([0, 1, 8]) + rng.logistic(size=rows) > rng.choice([-2, 0, 2])
    columns = {
        "normal": normal,
        "huge": rng.lognormal(0, 6, rows),
        "tiny": 1e-12 * rng.normal(size=rows),
        "offset": 1e9 + rng.normal(size=rows),
        "rare": rng.random(rows) < 0.05,
        "gappy": np.where(rng.random(rows) < 0.7, np.nan, normal),
        "level": rng.choice(list("abcdef"), rows, p=[0.5, 0.3, 0.1, 0.05, 0.03, 0.02]),
        "one_arm": treated & (rng.random(rows) < 0.3),
    }
    outcomes = [normal, treated, rng.random(rows) < 0.05, 1e8 + rng.normal(size=rows), 1e-9 * rng.normal(size=rows)]
    outcomes += [rng.random(rows) < 0.5, np.where(rng.random(rows) < 0.5, np.nan, rng.poisson(2, rows)), 2.5 * treated]
    frame = pd.DataFrame(columns).assign(tutored=treated, section=rng.integers(0, rng.choice([3, 10, 60]), rows))
    frame["gpa"] = outcomes[rng.integers(len(outcomes))]
    estimand = rng.choice(["att", "ate", "atc", "ato"])
    return frame, {
        "covariates": rng.choice(list(columns), rng.integers(1, 7), replace=False).tolist(),
        "propensity": {"model": rng.choice(["logistic", "ensemble", "random_forest"])},
        "methods": [
            METHODS[i] | {"name": f"m{i}", "estimand": estimand if _serves(METHODS[i], estimand) else "att"}
            for i in rng.choice(len(METHODS), 4, replace=False)
        ],
        "cluster": "section" if rng.random() < 0.3 else None,
        "subgroups": ["rare"] if rng.random() < 0.2 else [],
        "common_support": rng.random() < 0.2,
        "explain": rng.random() < 0.3,
    }


def _serves(method, estimand):
    if method["type"] == "matching":
        return estimand in ("att", "atc")
    return estimand != "ato" or method["type"] in ("doubly_robust", "weighting", "outcome_model")


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(40))
def test_an_odd_study_gets_a_result_or_a_reason(seed):
    frame, fields = odd_study(seed)
    try:
        result = analysis(frame, **fields).result
    except InputError as error:
        assert error.code != "computation_failed"
        return
    text = json.dumps(result.model_dump(mode="json"), allow_nan=False)
    assert "computation_failed" not in text
    for estimate in result.outcomes[0].estimates:
        assert estimate.error or estimate.interval.lower <= estimate.estimate <= estimate.interval.upper
