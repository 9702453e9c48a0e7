"""Do the intervals of the default method cover the truth, under non-linear confounding and uneven effects?

    python -m benchmarks.coverage --runs 1200 --processes 2 --log coverage.jsonl

Each seed draws its own synthetic study: the size, the treated share, the terms that drive treatment and outcome,
and the noise. Runs already in the log are not repeated, so shards with different `--first` can share one log.
"""

import argparse
import json
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtr

import propensa

SIZES = {500: 0.5, 1000: 0.27, 2000: 0.14, 5000: 0.06, 10_000: 0.03}
SHAPES = (
    lambda a, b: a,
    lambda a, b: np.abs(a),
    lambda a, b: np.minimum(a**2, 6),
    lambda a, b: np.sin(1.5 * a),
    lambda a, b: a > 0.4,
    lambda a, b: np.clip(a * b, -4, 4),
    lambda a, b: (a > 0) * b,
)


def standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) / values.std(axis=0)


def draw_study(seed: int, rows: int | None = None, sections: int = 0) -> tuple[pd.DataFrame, np.ndarray, dict]:
    """The table, each row's true effect, and what kind of study it is.

    With `sections`, whole sections are treated, three covariates describe the section, and a fifth of the
    noise's variance is the section's.
    """
    rng = np.random.default_rng([2016, seed])
    rows = rows or int(rng.choice(list(SIZES), p=list(SIZES.values())))
    binary, null = bool(seed % 2), seed % 6 < 2
    section = np.arange(rows) % (sections or rows)
    x = 0.85 * rng.normal(size=(rows, 12)) + 0.5 * rng.normal(size=(rows, 1))
    if sections:
        x[:, [0, 6, 9]] = rng.normal(size=(sections, 3))[section]
    x[:, 6:8] = np.exp(x[:, 6:8] / 2)
    x[:, 8] = np.round(x[:, 8])
    x[:, 9:] = x[:, 9:] > [0, 0.5, 1]
    z = standard(x)
    terms = [SHAPES[rng.integers(len(SHAPES))](z[:, a], z[:, b]) for a, b in rng.permutation(12).reshape(6, 2) % 9]
    terms = np.column_stack([*terms, z @ rng.normal(size=12), z @ rng.normal(size=12)])
    terms = (terms - terms.mean(axis=0)) / np.maximum(terms.std(axis=0), 1e-9)

    # The same terms push treatment and outcome the same way, so the confounding does not cancel.
    signs = rng.choice([-1, 1], 8)
    pull = standard(terms @ (signs * rng.exponential(size=8)))
    baseline = standard(terms @ (signs * rng.exponential(size=8))) * rng.uniform(0.5, 1.5)
    if sections:
        priority = standard(np.bincount(section, pull)) * 0.5 + rng.logistic(size=sections)
        treated = (priority > np.quantile(priority, rng.uniform(0.5, 0.67)))[section]
        noise = np.sqrt(0.8) * rng.normal(size=rows) + np.sqrt(0.2) * rng.normal(size=sections)[section]
    else:
        treated = rng.random(rows) < expit(logit(rng.uniform(0.15, 0.5)) + rng.uniform(0.5, 1.2) * pull)
        noise = rng.normal(size=rows)
    gain = (0.0 if null else 0.3) * (1 + standard(terms @ rng.normal(size=8)))
    if binary:
        baseline = 0.6 * baseline + rng.uniform(-1, 0.5)
        y, effects = baseline + gain * treated + noise > 0, ndtr(baseline + gain) - ndtr(baseline)
    else:
        y, effects = baseline + gain * treated + noise * np.exp(rng.uniform(0, 0.3) * z[:, 1]), gain
    table = pd.DataFrame(x).add_prefix("x").assign(treated=treated, y=y, section=section)
    return table, effects, {"rows": rows, "binary": binary, "null": null, "estimand": "ate" if seed % 5 == 0 else "att"}


def run_one(seed: int, options: argparse.Namespace) -> dict:
    table, effects, kind = draw_study(seed, options.rows, options.sections)
    learner = options.learner
    spec = {
        "treatment": {"column": "treated"},
        "outcomes": [{"column": "y"}],
        "covariates": [name for name in table if name.startswith("x")],
        "estimand": kind["estimand"],
        "methods": [{"type": "outcome_model", "learner": learner} if learner else {"type": "doubly_robust"}],
        "cluster": "section" if options.sections else None,
        "seed": seed,
    }
    found = propensa.analyze(table, spec, threads=1).outcomes[0].estimates[0]
    truth = effects.mean() if kind["estimand"] == "ate" else effects[table["treated"]].mean()
    covered = found.interval.lower <= truth <= found.interval.upper
    return {"seed": seed, **kind, "error": found.estimate - truth, "se": found.std_error, "covered": bool(covered)}


def print_table(runs: pd.DataFrame) -> None:
    groups = {
        "All": runs,
        "Continuous": runs[~runs["binary"]],
        "Binary": runs[runs["binary"]],
        "No effect": runs[runs["null"]],
        **{name.upper(): group for name, group in runs.groupby("estimand")},
        **{f"{rows:,} rows": group for rows, group in runs.groupby("rows")},
    }
    print("| Studies | Runs | Coverage | Its Monte Carlo error | Mean error / SE | RMS error / SE |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name, group in groups.items():
        rate, z = group["covered"].mean(), group["error"] / group["se"]
        figures = f"{rate:.1%} | {np.sqrt(rate * (1 - rate) / len(group)):.1%} | {z.mean():.2f}"
        print(f"| {name} | {len(group)} | {figures} | {np.sqrt((z**2).mean()):.2f} |")
    print(f"\nWith no effect, {1 - groups['No effect']['covered'].mean():.1%} of the runs find one.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=1200)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--rows", type=int, help="one size, not a mix of 500 to 10,000")
    parser.add_argument("--sections", type=int, default=0, help="treat this many whole sections")
    parser.add_argument("--learner", choices=["bart", "ols", "knn", "mlp"], help="an outcome model instead")
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--log", type=Path, help="one line a run; use a new file for other options")
    options = parser.parse_args()
    logged = options.log.read_text().splitlines() if options.log and options.log.exists() else []
    runs = [json.loads(line) for line in logged]
    seeds = sorted(set(range(options.first, options.first + options.runs)) - {run["seed"] for run in runs})
    with ProcessPoolExecutor(options.processes) as pool:
        for run in pool.map(partial(run_one, options=options), seeds):
            runs.append(run)
            if options.log:
                with options.log.open("a") as log:
                    print(json.dumps(run), file=log)
    print_table(pd.DataFrame(runs))


if __name__ == "__main__":
    main()
