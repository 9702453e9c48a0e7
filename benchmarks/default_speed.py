"""The default job, from submission to result over HTTP, beside other tools' ATT on the same synthetic rows and cores.

    pip install doubleml psmpy
    python -m benchmarks.default_speed

The peers' time starts with the rows in memory. psmpy only scores and matches, so Propensa's logistic matching stands
beside it.
"""

import argparse
import subprocess
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import pandas as pd

from benchmarks.features import FEATURES, draw, true_effects
from propensa.run import available_cores
from tests.support.assignments import roles_of
from tests.support.server import Client, serving

Measured = tuple[float, float, float]  # seconds, estimate, standard error


def run_propensa(client: Client, feature: str, table: pd.DataFrame) -> Measured:
    dataset = client.upload(table.to_parquet(), "rows.parquet")
    start = perf_counter()
    found = client.analyze(dataset, roles_of(table) | FEATURES[feature])["outcomes"][0]["estimates"][0]
    return perf_counter() - start, found["estimate"], found["std_error"]


def run_grf(rscript: str, table: pd.DataFrame) -> Measured:
    with TemporaryDirectory() as folder:
        table.astype({"treatment": int}).to_csv(data := Path(folder, "data.csv"), index=False)
        command = [rscript, Path(__file__).with_suffix(".R"), data, str(available_cores())]
        return tuple(map(float, subprocess.check_output(command).split()))


def run_doubleml(table: pd.DataFrame) -> Measured:
    from doubleml import DoubleMLData, DoubleMLIRM
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    start, forest = perf_counter(), {"n_estimators": 200, "min_samples_leaf": 5, "n_jobs": -1, "random_state": 0}
    data = DoubleMLData(table.astype(float), "outcome", "treatment", roles_of(table)["covariates"])
    learners = RandomForestRegressor(max_features=1 / 3, **forest), RandomForestClassifier(**forest)
    model = DoubleMLIRM(data, *learners, score="ATTE").fit()
    return perf_counter() - start, model.coef[0], model.se[0]


def run_psmpy(table: pd.DataFrame) -> Measured:
    from psmpy import PsmPy

    start = perf_counter()
    rows = table[["treatment", *roles_of(table)["covariates"]]].astype({"treatment": int}).reset_index()
    model = PsmPy(rows, treatment="treatment", indx="index")
    model.logistic_ps(balance=False)
    model.kdtree_matched()
    means = table.loc[model.df_matched["index"]].groupby("treatment")["outcome"].mean()
    return perf_counter() - start, means.iloc[1] - means.iloc[0], np.nan


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=7400)
    parser.add_argument("--columns", type=int, default=34)
    parser.add_argument("--runs", type=int, default=3, help="datasets")
    parser.add_argument("--rscript", default="Rscript")
    options = parser.parse_args()
    tables = [draw(options.rows, options.columns, seed) for seed in range(1, options.runs + 1)]
    truths = [true_effects(table)[table["treatment"] == 1].mean() for table in tables]
    print("| Tool | Median seconds | RMSE | Mean standard error |\n| --- | --- | --- | --- |")
    with serving() as server:
        tools = {
            "Propensa, default job": partial(run_propensa, server.client, "default"),
            "grf, `causal_forest`": partial(run_grf, options.rscript),
            "DoubleML, random forests": run_doubleml,
            "Propensa, logistic matching": partial(run_propensa, server.client, "matching"),
            "psmpy": run_psmpy,
        }
        for name, tool in tools.items():
            seconds, estimates, errors = np.array([tool(table) for table in tables]).T
            rmse = np.sqrt(np.mean((estimates - truths) ** 2))
            print(f"| {name} | {np.median(seconds):.2f} | {rmse:.3f} | {errors.mean():.3f} |", flush=True)


if __name__ == "__main__":
    main()
