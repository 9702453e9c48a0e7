"""Seconds for each feature, at each size and through each interface, on synthetic rows and all cores.

    python -m benchmarks.features --sizes 500x20 50000x20 500000x20 5000x300
    python -m benchmarks.features --only default --sizes 7400x34 100000x30 --through python http cli

`python` times `propensa.analyze` on a data frame; `http`, submission to result on a warm embedded server; `cli`,
the whole `propensa analyze` process on a Parquet file, with its peak memory. All but `default` and the score
models use logistic scores, and a learner is timed as an ensemble of one.
"""

import argparse
import json
import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any, get_args

import httpx
import numpy as np
import pandas as pd

import propensa
from propensa.spec.propensity import Learner
from propensa.table.export import write_csv
from propensa_service.report import render_report
from tests.support.assignments import draw_assignment, roles_of
from tests.support.server import PROPENSA, Client, serving

Json = dict[str, Any]


def _only(kind: str, **options: object) -> Json:
    return {"propensity": {"model": "logistic"}, "methods": [{"type": kind, **options}]}


WEIGHTING = _only("weighting")
FEATURES: dict[str, Json] = {
    "default": {},
    "weighting": WEIGHTING,
    "binary_interacted": WEIGHTING | {"outcomes": [{"column": "passed"}], "estimand": "ate"},
    "matching": _only("matching"),
    "optimal": _only("matching", algorithm="optimal"),
    "mahalanobis": _only("matching", distance="mahalanobis"),
    "entropy_balancing": _only("entropy_balancing"),
    "subclassification": _only("subclassification"),
    "coarsened_exact": _only("coarsened_exact", bins=2) | {"covariates": [f"x{j}" for j in range(6)]},
    "doubly_robust": _only("doubly_robust"),
    "doubly_robust_binary": _only("doubly_robust") | {"outcomes": [{"column": "passed"}]},
    "aipw": _only("aipw"),
    **{f"outcome_{name}": _only("outcome_model", learner=name) for name in ("ols", "knn", "mlp", "bart")},
    "forest_score": WEIGHTING | {"propensity": {"model": "random_forest"}},
    "ensemble_score": WEIGHTING | {"propensity": {"model": "ensemble"}},
    **{f"learner_{name}": WEIGHTING | {"propensity": {"learners": [name]}} for name in get_args(Learner)},
    "subgroups": WEIGHTING | {"subgroups": ["campus"]},
    "clusters": WEIGHTING | {"cluster": "section"},
    "period": WEIGHTING | {"period": {"column": "campus"}},
    "leavers": WEIGHTING | {"outcomes": [{"column": "stayers"}]},
    "gaps": WEIGHTING | {"covariates": ["gappy", *(f"x{j}" for j in range(1, 20))]},
    "impute": WEIGHTING | {"covariates": ["gappy", *(f"x{j}" for j in range(1, 20))], "missing_covariates": "impute"},
    "explain": WEIGHTING | {"explain": True},
    "report": WEIGHTING,
    "rows_csv": WEIGHTING,
}
# What is fetched after the result, and the command line's option for it.
OUTPUTS = {"report": ("report", "--report"), "rows_csv": ("rows?format=csv", "--rows")}


def true_effects(table: pd.DataFrame) -> pd.Series:
    return 0.4 + 0.2 * table["x0"]


def draw(rows: int, columns: int, seed: int) -> pd.DataFrame:
    table, _ = draw_assignment("mixed", rows, columns, seed)
    a, b, c, d = (table[f"x{j}"] for j in range(4))
    outcome = table["outcome"] + a + np.sin(2 * b) + 0.5 * c * d + table["treatment"] * true_effects(table)
    table = table.assign(gappy=a.mask(table.index % 3 == 0), stayers=outcome.mask(outcome < outcome.quantile(0.1)))
    return table.assign(outcome=outcome, passed=outcome > 0, campus=table.index % 4, section=table.index % 40)


def through_python(table: pd.DataFrame, spec: Json, feature: str) -> str:
    try:
        if feature == "rows_csv":
            with open(os.devnull, "wb") as sink:
                write_csv(propensa.analyze_with_rows(table, spec).rows, sink)
        else:
            result = propensa.analyze(table, spec)
            if feature == "report":
                render_report(result, title=None, min_cell=10)
    except propensa.InputError as error:
        return f" ({error.code})"
    return ""


def through_http(client: Client, dataset: str, spec: Json, feature: str) -> str:
    try:
        analysis = client.wait(client.submit(dataset, spec))
    except httpx.HTTPStatusError as error:
        return f" ({error.response.json()['code']})"
    if analysis["error"]:
        return f" ({analysis['error']['code']})"
    for part in ["result", *OUTPUTS.get(feature, ())[:1]]:
        client.get(f"/v1/analyses/{analysis['id']}/{part}").raise_for_status()
    return ""


def through_cli(file: Path, spec: Json, feature: str) -> str:
    file.with_name("spec.json").write_text(json.dumps(spec))
    output = [OUTPUTS[feature][1], "output"] if feature in OUTPUTS else []
    # GNU time, since a child's own peak would start from that of this process.
    command = ["/usr/bin/time", "-f", "%M", PROPENSA, "analyze", file, "--spec", "spec.json", "--json", *output]
    done = subprocess.run(command, cwd=file.parent, capture_output=True, text=True)
    return " (refused)" if done.returncode else f" ({int(done.stderr.split()[-1]) / 2**20:.1f} GB)"


def timed(work: Callable[..., str], *arguments: object) -> str:
    """The median of three runs if they are short; the first may still load libraries."""
    seconds: list[float] = []
    while len(seconds) < 3 and sum(seconds) < 4:
        start = perf_counter()
        remark = work(*arguments)
        seconds.append(perf_counter() - start)
    return f"{np.median(seconds):.2f}{remark}"


def measure(options: argparse.Namespace, folder: Path, client: Client | None) -> Iterator[tuple[str, str, str]]:
    for size in options.sizes:
        table = draw(*map(int, size.split("x")), options.seed)
        table.to_parquet(file := folder / "rows.parquet")
        ways = {
            "python": (through_python, table),
            "http": (through_http, client, client and client.upload(file)),
            "cli": (through_cli, file),
        }
        for feature in options.only:
            for way in options.through:
                yield feature, f"{size} {way}", timed(*ways[way], roles_of(table) | FEATURES[feature], feature)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sizes", nargs="+", default=["500x20", "50000x20"], metavar="ROWSxCOVARIATES")
    parser.add_argument("--through", nargs="+", default=["python"], choices=["python", "http", "cli"])
    parser.add_argument("--only", nargs="+", default=list(FEATURES), choices=FEATURES, metavar="FEATURE")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    cells: dict[str, dict[str, str]] = {}
    with ExitStack() as stack:
        client = stack.enter_context(serving()).client if "http" in options.through else None
        for feature, column, cell in measure(options, Path(stack.enter_context(TemporaryDirectory())), client):
            cells.setdefault(feature, {})[column] = cell
            print(feature, column, cell, flush=True)
    columns = list(cells[options.only[0]])
    print(f"\n| Feature | {' | '.join(columns)} |\n|{' --- |' * (1 + len(columns))}")
    for feature, row in cells.items():
        print(f"| `{feature}` | {' | '.join(row.values())} |")


if __name__ == "__main__":
    main()
