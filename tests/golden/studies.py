"""Studies whose results are frozen. `python -m tests.golden.studies NAME...` freezes them anew."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import propensa
from propensa.simulation.example import EXAMPLE_FILE

HERE = Path(__file__).parent
LOGISTIC = {"propensity": {"model": "logistic"}}
DESIGNS = [{"type": kind} for kind in ("weighting", "matching", "entropy_balancing", "subclassification")]
OLS = {"type": "outcome_model", "name": "ols", "learner": "ols"}
STUDENTS = {
    "treatment": {"column": "tutoring"},
    "outcomes": [{"column": "gpa"}, {"column": "retained"}],
    "covariates": ["hs_gpa", "sat", "first_generation", "pell", "major", "age", "work_hours"],
}
NHEFS = {
    "treatment": {"column": "qsmk"},
    "outcomes": [{"column": "wt82_71"}],
    "covariates": ["sex", "race", "age", "education", "smokeintensity", "smokeyrs", "exercise", "active", "wt71"],
    "categorical": ["education", "exercise", "active"],
}


def students():
    frame = pd.read_csv(EXAMPLE_FILE).head(1200)
    return frame.assign(section=np.arange(len(frame)) % 40)


def nhefs():
    return pd.read_csv(HERE.parent / "data/nhefs.csv")


def models(*learners):
    return [{"type": "outcome_model", "name": learner, "learner": learner} for learner in learners]


SOLVED = {
    "subgroups": (students, STUDENTS | LOGISTIC | {"methods": DESIGNS, "subgroups": ["campus"], "explain": True}),
    "clusters": (students, STUDENTS | LOGISTIC | {"methods": [*DESIGNS, OLS], "cluster": "section"}),
    "ate": (nhefs, NHEFS | LOGISTIC | {"estimand": "ate", "methods": [DESIGNS[0], *DESIGNS[2:], OLS]}),
    "ato": (nhefs, NHEFS | LOGISTIC | {"estimand": "ato", "methods": [DESIGNS[0], OLS]}),
    "common_support": (nhefs, NHEFS | LOGISTIC | {"estimand": "atc", "methods": DESIGNS, "common_support": True}),
}
# Samplers and networks turn another processor's last digit into other draws.
SAMPLED = {
    "default": (students, STUDENTS),
    "default_clusters": (students, STUDENTS | LOGISTIC | {"outcomes": [{"column": "gpa"}], "cluster": "section"}),
    "outcome_models": (nhefs, NHEFS | LOGISTIC | {"methods": models("bart", "knn", "mlp")}),
}


def _leaves(value, path):
    if isinstance(value, dict | list):
        for key, entry in value.items() if isinstance(value, dict) else enumerate(value):
            if key not in ("seconds", "message", "histogram", "score_histogram", "dropped", "covariates"):
                # Two rows stand for a balance table, which is checked against cobalt elsewhere.
                yield from _leaves(entry[:2] if key == "balance" else entry, f"{path}/{key}")
    elif value is not None:
        yield path, float(f"{value:.12g}") if isinstance(value, float) else value


def figures(name):
    """The study's result, by JSON pointer."""
    table, spec = (SOLVED | SAMPLED)[name]
    found = dict(_leaves(propensa.analyze(table(), spec).model_dump()["outcomes"], ""))
    return {path: value for path, value in found.items() if "/levels/" not in path or path.count("/") <= 8}


def frozen(name):
    return json.loads((HERE / f"{name}.json").read_text())


if __name__ == "__main__":
    for name in sys.argv[1:]:
        (HERE / f"{name}.json").write_text(json.dumps(figures(name), indent=0) + "\n")
