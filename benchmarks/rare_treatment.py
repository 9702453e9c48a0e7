"""Do the default methods get the sign right when a treatment is rare and overlap is poor?

    python -m benchmarks.rare_treatment

Each synthetic study has 7,400 rows and 34 covariates. About 6% are treated, and a third of the true scores are
under 0.01. Weaker students take part, so the raw gap is negative although the true effect is positive.
"""

import argparse

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit

import propensa
from benchmarks.coverage import standard

TREATED_SHARE = 0.06


def draw_study(seed: int, rows: int = 7400) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """The table, and each row's true effect and true score."""
    rng = np.random.default_rng([6, seed])
    x = 0.9 * rng.normal(size=(rows, 34)) + 0.4 * rng.normal(size=(rows, 1))
    x[:, 24:] = x[:, 24:] > np.linspace(0, 1.3, 10)
    ability = standard(x[:, :8] @ rng.exponential(size=8) + np.abs(x[:, 8]) + x[:, 9] * x[:, 24])
    pull = 1.7 * standard(-ability + 0.5 * x[:, 10])
    score = expit(pull + brentq(lambda shift: expit(pull + shift).mean() - TREATED_SHARE, -20, 0))
    treated = rng.random(rows) < score
    effects = 0.4 + 0.1 * np.tanh(x[:, 11] - ability)
    y = 0.8 * ability + 0.3 * np.sin(x[:, 0]) + 0.2 * x[:, 12] + effects * treated + 0.7 * rng.normal(size=rows)
    return pd.DataFrame(x).add_prefix("x").assign(treated=treated, y=y), effects, score


def run_one(seed: int, estimand: str) -> list[dict]:
    table, effects, _ = draw_study(seed)
    spec = {
        "treatment": {"column": "treated"},
        "outcomes": [{"column": "y"}],
        "covariates": list(table)[:-2],
        "estimand": estimand,
        "seed": seed,
    }
    truth = effects.mean() if estimand == "ate" else effects[table["treated"]].mean()
    return [
        {
            "estimand": estimand,
            "method": found.name,
            "truth": truth,
            "estimate": found.estimate,
            "right": found.estimate > 0,
            "covered": found.interval.lower <= truth <= found.interval.upper,
            "warned": any(warning.code == "poor_overlap" for warning in found.warnings),
        }
        for found in propensa.analyze(table, spec).outcomes[0].estimates
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=20)
    seeds = range(parser.parse_args().runs)
    runs = pd.DataFrame([run for seed in seeds for estimand in ("att", "ate") for run in run_one(seed, estimand)])
    print("| Estimand | Method | Truth | Mean estimate | Lowest | Right sign | Covered | `poor_overlap` |")
    print("| --- | --- | --- | --- | --- | --- | --- | --- |")
    for (estimand, method), group in runs.groupby(["estimand", "method"], sort=False):
        figures = [f"{value:.2f}" for value in (*group[["truth", "estimate"]].mean(), group["estimate"].min())]
        counts = [f"{group[name].sum()} of {len(group)}" for name in ("right", "covered", "warned")]
        print(f"| {' | '.join([estimand, method, *figures, *counts])} |")
    tables, _, scores = zip(*map(draw_study, seeds), strict=True)
    gap = np.mean([table.groupby("treated")["y"].mean().diff().iloc[-1] for table in tables])
    print(f"\nThe raw gap is {gap:.2f}, and {np.mean(np.less(scores, 0.01)):.0%} of the true scores are under 0.01.")


if __name__ == "__main__":
    main()
