"""Logistic matching and weighting through `propensa.analyze`, beside R, on the same synthetic rows and one core.

    python -m benchmarks.matching_speed [--rows 1000000] [--columns 20] [--runs 3]

Matching is 1:1 on the logit within a caliper, with the balance table; the peer is MatchIt's `matchit` and `summary`.
Weighting is for the ATE, with M-estimation errors; the peer is `glm` and `sandwich`, and computes no balance.
Each side runs in a process of its own. Time starts with the rows in memory; peak memory is the whole process's.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import propensa

METHODS: dict[str, dict[str, Any]] = {
    "matching": {"type": "matching"},
    "weighting": {"type": "weighting", "estimand": "ate", "stabilize": False, "truncate": None},
}
PEERS = {"matching": "MatchIt", "weighting": "glm + sandwich"}


def write_rows(path: Path, rows: int, columns: int, seed: int) -> None:
    """Treatment, outcome and covariates as doubles, a column after another. Half the covariates are 0 or 1."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(columns, rows))
    x[columns // 2 :] = x[columns // 2 :] > 0.5
    pull = rng.normal(size=columns) @ x
    treated = rng.random(rows) < expit(-1.3 + 0.8 * (pull - pull.mean()) / pull.std())
    outcome = 0.5 * treated + (pull + rng.normal(size=columns) @ x) / pull.std() + rng.normal(size=rows)
    np.vstack([treated, outcome, x]).tofile(path)


def run_propensa(path: Path, columns: int, work: str) -> None:
    """Prints what the R script does."""
    names = [f"x{j}" for j in range(columns)]
    frame = pd.DataFrame(
        np.fromfile(path).reshape(columns + 2, -1).T, columns=["treated", "outcome", *names], copy=False
    )
    spec = {
        "treatment": {"column": "treated"},
        "outcomes": [{"column": "outcome"}],
        "covariates": names,
        "propensity": {"model": "logistic"},
        "methods": [METHODS[work] | {"adjustment": "none"}],
    }
    propensa.analyze(frame.head(2000), spec, threads=1)  # loads the libraries and the compiled kernels
    start = time.perf_counter()
    estimate = propensa.analyze(frame, spec, threads=1).outcomes[0].estimates[0]
    seconds = time.perf_counter() - start
    print(seconds, estimate.estimate, estimate.std_error, max(abs(row.smd_after) for row in estimate.balance))


def measure(*command: object) -> list[float]:
    """The figures that the command prints, and its peak memory in MB."""
    one_core = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, env=one_core) as child:
        _, status, usage = os.wait4(child.pid, 0)  # the one line that it prints fits in the pipe
        if status:
            sys.exit(f"{command[0]} failed.")
        return [*map(float, child.communicate()[0].split()), usage.ru_maxrss / 1024]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=20)
    parser.add_argument("--runs", type=int, default=3, help="the table gives each side's median")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rscript", default="Rscript")
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        run_propensa(Path(options.child[0]), options.columns, options.child[1])
        return
    print("| Work | Tool | Seconds | Speed-up | Peak MB | Estimate | Standard error | Largest SMD |")
    print("| --- | --- | --- | --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.bin")
        with ProcessPoolExecutor(1) as pool:  # elsewhere, since a child's peak memory starts at its parent's
            pool.submit(write_rows, path, options.rows, options.columns, options.seed).result()
        for work, peer in PEERS.items():
            commands = {
                peer: [options.rscript, Path(__file__).with_suffix(".R"), path, options.columns, work],
                "Propensa": [sys.executable, "-m", __spec__.name, "--columns", options.columns, "--child", path, work],
            }
            medians = {
                tool: np.median([measure(*command) for _ in range(options.runs)], axis=0)
                for tool, command in commands.items()
            }
            for tool, (seconds, *figures, memory) in medians.items():
                shown = " | ".join("" if np.isnan(figure) else f"{figure:.7f}" for figure in figures)
                speed_up = medians[peer][0] / seconds
                print(f"| {work} | {tool} | {seconds:.2f} | {speed_up:.1f}x | {memory:.0f} | {shown} |", flush=True)


if __name__ == "__main__":
    main()
