"""Each score model's mean squared error against the true score, on synthetic assignments.

    python -m benchmarks.score_accuracy

`curves`, `products` and `rules` are the strongly non-linear ones. Runs are fewer on larger tables.
"""

import argparse

import numpy as np
from threadpoolctl import threadpool_limits

from propensa.learners.propensity.fit import fit_scores
from propensa.run import Run
from propensa.spec.propensity import EnsemblePropensity, ForestPropensity, LogisticPropensity
from tests.support.assignments import draw_assignment, prepared

MODELS = {
    "Logistic": LogisticPropensity(),
    "Random forest": ForestPropensity(),
    "Ensemble, forest meta-learner": EnsemblePropensity(meta_learner="random_forest"),
    "Ensemble": EnsemblePropensity(),
}
# The assignment, rows, numeric columns, treated share, and the levels of one category.
CASES = [
    *((name, 500, 10, 0.25, 0) for name in ("random", "linear", "mixed")),
    *((name, rows, 10, 0.25, 0) for name in ("curves", "products", "rules") for rows in (500, 2000)),
    ("linear", 7400, 34, 0.25, 0),
    ("mixed", 7400, 34, 0.25, 0),
    ("mixed", 7400, 34, 0.05, 0),
    ("mixed", 2000, 300, 0.25, 0),
    ("mixed", 7400, 10, 0.25, 200),
]


def errors(name: str, rows: int, columns: int, share: float, levels: int, seed: int) -> list[float]:
    table, truth = draw_assignment(name, rows, columns, seed, share, levels)
    sample = prepared(table)
    return [np.mean((fit_scores(sample, spec, Run(seed)).values - truth[sample.rows]) ** 2) for spec in MODELS.values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=40, help="at 500 rows")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    options = parser.parse_args()
    print(f"| Assignment | Table | Runs | {' | '.join(MODELS)} | Ensemble / logistic (Monte Carlo error) |")
    print("| --- " * (len(MODELS) + 4) + "|")
    for name, rows, columns, share, levels in CASES:
        runs = max(3, options.runs * 500 // rows)
        with threadpool_limits(1):
            found = np.array([errors(name, rows, columns, share, levels, options.first + run) for run in range(runs)])
        means = found.mean(axis=0)
        ratio = means[-1] / means[0]
        error = (found[:, -1] - ratio * found[:, 0]).std(ddof=1) / np.sqrt(runs) / means[0]
        shape = f"{rows:,} x {columns}" + (f" and {levels} levels" if levels else "") + f", {share:.0%} treated"
        cells = [name, shape, str(runs), *(f"{mean:.4f}" for mean in means), f"{ratio:.2f} ({error:.2f})"]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
