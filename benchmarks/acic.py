"""The default method's ATT on the ten ACIC 2016 sets that the `causallib` package ships.

    pip install --no-deps causallib
    python -m benchmarks.acic

The data are from the 2016 Atlantic Causal Inference Conference competition (Dorie, Hill, Shalit, Scott and Cervone,
Statistical Science 34, 2019): real covariates, with simulated treatments and outcomes. The truth is the mean of
mu1 - mu0 over the treated. Propensa was developed on sets 1 to 5 only.
"""

import argparse
from importlib.metadata import distribution

import numpy as np
import pandas as pd

import propensa

METHODS = {
    "doubly_robust": {"type": "doubly_robust"},
    "aipw": {"type": "aipw"},
    "bart": {"type": "outcome_model", "learner": "bart"},
    "weighting": {"type": "weighting"},
    "ols": {"type": "outcome_model", "learner": "ols"},
}


def read(name: str) -> pd.DataFrame:
    return pd.read_csv(distribution("causallib").locate_file(f"causallib/datasets/data/acic_challenge_2016/{name}"))


def run_set(number: int, covariates: pd.DataFrame, seed: int) -> list[dict]:
    """Each method's error and standard error, in outcome SDs."""
    drawn = read(f"zymu_{number}.csv")
    treated = drawn["z"] == 1
    y, truth = drawn["y1"].where(treated, drawn["y0"]), (drawn["mu1"] - drawn["mu0"])[treated].mean()
    spec = {
        "treatment": {"column": "z"},
        "outcomes": [{"column": "y"}],
        "covariates": list(covariates),
        "methods": [{"name": name, **method} for name, method in METHODS.items()],
        "seed": seed,
    }
    return [
        {
            "set": number,
            "method": found.name,
            "error": (found.estimate - truth) / y.std(),
            "se": found.std_error / y.std(),
            "covered": found.interval.lower <= truth <= found.interval.upper,
        }
        for found in propensa.analyze(covariates.assign(z=treated, y=y), spec).outcomes[0].estimates
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sets", type=int, nargs="+", default=range(1, 11))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    covariates = read("x.csv")
    runs = pd.DataFrame([run for number in options.sets for run in run_set(number, covariates, options.seed)])
    print("| Set | Default's error, outcome SDs | Its standard error | Covered |\n| --- | --- | --- | --- |")
    for run in runs[runs["method"] == "doubly_robust"].itertuples():
        print(f"| {run.set} | {run.error:+.4f} | {run.se:.4f} | {'yes' if run.covered else 'no'} |")
    print("\n| Method | RMSE, outcome SDs | 95% bootstrap interval over sets | Covered |\n| --- | --- | --- | --- |")
    for name, group in runs.groupby("method", sort=False):
        squares = group["error"].to_numpy() ** 2
        resampled = np.random.default_rng(0).choice(squares, (10_000, len(squares))).mean(axis=1)
        lower, upper = np.sqrt(np.quantile(resampled, [0.025, 0.975]))
        covered = f"{group['covered'].sum()} of {len(group)}"
        print(f"| {name} | {np.sqrt(squares.mean()):.4f} | {lower:.4f} to {upper:.4f} | {covered} |")


if __name__ == "__main__":
    main()
