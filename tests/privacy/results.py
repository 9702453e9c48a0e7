"""Synthetic results with groups of every size around the limit, and ways to walk a result."""

from functools import cache

import numpy as np
import pandas as pd

import propensa

RARE = "Heraldry"  # a major of three students
OUTLIER = 987.654
LOGISTIC = {"propensity": {"model": "logistic"}}


def awkward_table(rng):
    """Rare levels, gaps, rare events and small arms."""
    rows = int(rng.choice([60, 150, 400, 1200]))

    def some(values, counts=(0, 0, 3, 8, 14, 45)):
        return pd.Series(values).mask(rng.permutation(rows) < min(rng.choice(counts), rows // 4))

    ability = rng.normal(size=rows)
    treated = rng.random(rows) < 1 / (1 + np.exp(rng.choice([0, 1, 2]) + rng.choice([0.2, 1]) * ability))
    major = rng.choice(list("ABCDE"), rows, p=rng.dirichlet(np.full(5, 1.5))).astype(object)
    major[:3] = RARE
    return pd.DataFrame(
        {
            "tutoring": some(np.where(treated, "yes", "no")),
            "ability": ability,
            "income": some(np.append(OUTLIER, rng.normal(50, 10, rows - 1))),
            "veteran": (rng.random(rows) < rng.choice([0.03, 0.1, 0.5])).astype(int),
            "major": major,
            "campus": some(rng.choice(["North", "South", "East"], rows, p=rng.dirichlet(np.full(3, 2)))),
            "gpa": some(ability + 0.3 * treated + rng.normal(size=rows)),
            "dropout": some((rng.random(rows) < rng.choice([0.04, 0.3])).astype(int)),
        }
    )


@cache
def awkward_result(seed):
    rng = np.random.default_rng(seed)
    methods = [
        {"type": "matching", "caliper": float(rng.choice([0.03, 0.2]))},
        {"type": "matching", "name": "again", "caliper": 0.1, "replace": bool(seed % 2), "adjustment": "none"},
        {"type": "weighting", "estimand": str(rng.choice(["att", "ate", "atc", "ato"]))},
        {"type": "outcome_model", "learner": "ols"},
    ]
    spec = {
        "treatment": {"column": "tutoring"},
        "outcomes": [{"column": str(name)} for name in rng.permutation(["gpa", "dropout"])],
        "covariates": ["ability", "income", "veteran", "major", "campus"],
        "methods": list(rng.permutation(methods)),
        "subgroups": [str(rng.choice(["major", "campus"]))],
        "common_support": bool(rng.random() < 0.25),
        "explain": True,
    }
    try:
        return propensa.analyze(awkward_table(rng), spec | LOGISTIC, threads=1)
    except propensa.InputError:
        return awkward_result(seed + 1000)


def leaves(node, path=""):
    """Each value of a dumped result, with its JSON pointer."""
    if isinstance(node, dict | list):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from leaves(child, f"{path}/{key}")
    elif node is not None:
        yield path, node
