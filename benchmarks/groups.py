"""Coverage when whole sections are treated, and the error rates of the test between subgroups.

python -m benchmarks.groups sections --runs 1000
python -m benchmarks.groups subgroups --runs 1000
"""

import argparse
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from scipy.special import expit

import propensa

EFFECT = 0.3
GAP = 0.7
SPEC = {"treatment": {"column": "treated"}, "outcomes": [{"column": "y"}], "covariates": ["a", "b", "c", "d"]}
OTHER_METHODS = [
    *({"type": kind} for kind in ("aipw", "entropy_balancing", "subclassification")),
    {"type": "coarsened_exact", "bins": 3},
    {"type": "outcome_model", "learner": "ols", "name": "ols"},
]


def students(rng: np.random.Generator, rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Covariates, and the outcome that they predict."""
    a, b, c = rng.normal(size=(3, rows))
    d = rng.random(rows) < 0.4
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": d}), 0.6 * a + 0.3 * b + 0.2 * np.abs(c) - 0.3 * d


def sections(seed: int) -> list[dict]:
    """30 uneven sections, 10 to 15 of them treated, the weaker more often; intraclass correlation 0.2."""
    rng = np.random.default_rng([30, seed])
    section = np.repeat(np.arange(30), rng.integers(12, 36, 30))
    table, expected = students(rng, len(section))
    level = 0.4 * rng.normal(size=30)
    table["a"] += level[section]
    treated = (np.argsort(np.argsort(2 * level + rng.logistic(size=30))) < rng.integers(10, 16))[section]
    noise = np.sqrt(0.2) * rng.normal(size=30)[section] + np.sqrt(0.8) * rng.normal(size=len(section))
    table = table.assign(treated=treated, y=expected + 0.6 * level[section] + EFFECT * treated + noise, section=section)
    methods = [{"type": kind} for kind in ("doubly_robust", "weighting", "matching")] + OTHER_METHODS
    (outcome,) = propensa.analyze(table, SPEC | {"cluster": "section", "methods": methods}, threads=1).outcomes
    return [
        {"method": e.name, "Coverage": np.nan if e.error else float(e.interval.lower <= EFFECT <= e.interval.upper)}
        for e in outcome.estimates
    ]


def subgroups(seed: int) -> list[dict]:
    """600 students. The effect is the same at both levels of `d`, a confounder, and differs between those of `e`."""
    rng = np.random.default_rng([2, seed])
    table, expected = students(rng, 600)
    treated = rng.random(600) < expit(-0.9 - 0.6 * table["a"] + 0.3 * table["b"] + 0.4 * table["d"])
    e = rng.random(600) < 0.5
    table = table.assign(treated=treated, e=e, y=expected + (EFFECT + GAP * e) * treated + rng.normal(size=600))
    spec = SPEC | {"covariates": [*SPEC["covariates"], "e"], "subgroups": ["d", "e"]}
    even, uneven = (subgroup.tests for subgroup in propensa.analyze(table, spec, threads=1).outcomes[0].subgroups)
    return [
        {"method": a.name, "Rejects with no difference": a.p_value < 0.05, f"With one of {GAP} SD": b.p_value < 0.05}
        for a, b in zip(even, uneven, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", choices=["sections", "subgroups"])
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--processes", type=int, default=1)
    options = parser.parse_args()
    study = sections if options.study == "sections" else subgroups
    with ProcessPoolExecutor(options.processes) as pool:
        runs = pool.map(study, range(options.first, options.first + options.runs))
        found = pd.DataFrame([row for run in runs for row in run]).set_index("method").astype(float)
    print(f"| Method | Runs | {' | '.join(found.columns)} |\n|{' --- |' * (2 + found.shape[1])}")
    for method, rates in found.groupby("method", sort=False):
        cells = [f"{rate:.1%} ± {error:.1%}" for rate, error in zip(rates.mean(), rates.sem(), strict=True)]
        print(f"| `{method}` | {rates.count().min()} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
