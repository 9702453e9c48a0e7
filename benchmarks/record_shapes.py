"""How often an estimate is called reliable, and is then wrong, on synthetic studies shaped like student records."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd

import propensa
from propensa.run import available_cores
from tests.support import record_shapes

SHAPES = {shape.__name__: shape for shape in record_shapes.SHAPES}
ANSWERABLE = list(SHAPES)[:7]  # a regression on the complete rows, within sections or terms, is right for these


def regression_width(table: pd.DataFrame, covariates: list[str]) -> float:
    table = table.dropna()
    group = next((table[name] for name in ("section", "term") if name in table), np.zeros(len(table)))
    columns = table[["t", *(name for name in covariates if name != "section"), "y"]]
    within = (columns - columns.groupby(group).transform("mean")).to_numpy()
    x, y = within[:, :-1], within[:, -1]
    variance = np.linalg.lstsq(x, y)[1][0] / (len(y) - x.shape[1] - len(set(group)))
    return 2 * 1.96 * float(np.sqrt(variance * np.linalg.inv(x.T @ x)[0, 0]))


def one_run(name: str, quick: bool, seed: int) -> list[dict]:
    table, truth, spec = record_shapes.draw(SHAPES[name], seed, **(record_shapes.QUICK if quick else {}))
    try:
        estimates = propensa.analyze(table, spec, threads=1).outcomes[0].estimates
    except propensa.InputError:
        return [{"place": 0, "reliable": False, "wrong": False}]
    yardstick = (
        regression_width(table, spec["covariates"][:4] + ["last_gpa"] * ("last_gpa" in table))
        if name in ANSWERABLE
        else np.nan
    )
    return [
        {
            "place": place,
            "bias": found.estimate - truth,
            "error": found.std_error,
            "covered": (covered := found.interval.lower <= truth <= found.interval.upper),
            "reliable": found.reliable,
            "wrong": found.reliable and not covered,
            "width": (found.interval.upper - found.interval.lower) / yardstick,
        }
        for place, found in enumerate(estimates)
        if not found.error
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES))
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=10_000)
    parser.add_argument("--quick", action="store_true", help="logistic weighting and matching, not the default methods")
    parser.add_argument("--processes", type=int, default=available_cores())
    options = parser.parse_args()
    print("shape                    bias  error covered reliable wrong width | other methods: wrong")
    with ProcessPoolExecutor(options.processes) as pool:
        for name in options.shapes:
            seeds = range(options.first_seed, options.first_seed + options.runs)
            runs = pd.DataFrame(
                [row for rows in pool.map(partial(one_run, name, options.quick), seeds) for row in rows]
            )
            means = (
                runs.astype(float)
                .groupby("place")
                .mean()
                .reindex(columns=["bias", "error", "covered", "reliable", "wrong", "width"])
            )
            line = "{:+.3f} {:6.3f} {:7.1%} {:8.1%} {:5.1%} {:5.2f}".format(*means.iloc[0])
            print(f"{name:22} {line} |", *(f"{wrong:.1%}" for wrong in means.wrong.iloc[1:]))
            sys.stdout.flush()


if __name__ == "__main__":
    main()
