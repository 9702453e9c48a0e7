"""Propensa's BART beside dbarts on Friedman's function: one chain, one core, 200 trees, the same priors.

    python -m benchmarks.bart_speed
    python -m benchmarks.bart_speed --reference tests/kernels/dbarts.json

The second form records dbarts' answers on two small cases, which a test compares with Propensa's.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from tests.kernels.friedman import TEST_ROWS, friedman, reference_case, run_propensa, summarise


def run_dbarts(x: np.ndarray, y: np.ndarray, warm_up: int, draws: int, seed: int) -> tuple[np.ndarray, float]:
    with tempfile.TemporaryDirectory() as folder:
        train, test = Path(folder, "train.csv"), Path(folder, "test.csv")
        np.savetxt(train, np.column_stack([y, x])[:-TEST_ROWS], delimiter=",")
        np.savetxt(test, x[-TEST_ROWS:], delimiter=",")
        out = Path(folder, "draws.txt")
        script = Path(__file__).with_suffix(".R")
        command = ["Rscript", *map(str, (script, train, test, out, warm_up, draws, seed))]
        seconds = float(subprocess.run(command, check=True, capture_output=True, text=True).stdout)
        return np.loadtxt(out), seconds


def write_reference(path: Path) -> None:
    reference: dict = {"made_by": "python -m benchmarks.bart_speed --reference, with R's dbarts"}
    for kind in ("continuous", "binary"):
        first, second = (reference_case(run_dbarts, kind == "binary", seed) for seed in (0, 8))
        gap = np.sqrt(np.mean(np.subtract(first["means"], second["means"]) ** 2))
        reference[kind] = {"gap_between_its_own_runs": float(gap), **first}
    path.write_text(json.dumps(reference) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=7400)
    parser.add_argument("--columns", type=int, default=34)
    parser.add_argument("--repeats", type=int, default=3, help="datasets; the table gives their means")
    parser.add_argument("--binary", action="store_true")
    parser.add_argument("--reference", type=Path)
    options = parser.parse_args()
    if options.reference:
        write_reference(options.reference)
        return
    run_propensa(*friedman(50, 5, 0)[:2], 1, 1, 0)  # loads the compiled kernels
    print("| Sampler | CPU seconds, 1,100 sweeps | Held-out RMSE | Coverage | Width | Effective draws of 1,000 |")
    print("| --- | --- | --- | --- | --- | --- |")
    times = []
    for name, sampler in {"dbarts": run_dbarts, "Propensa": run_propensa}.items():
        figures = []
        for seed in range(options.repeats):
            x, y, truth = friedman(options.rows, options.columns, seed, options.binary)
            draws, seconds = sampler(x, y, 100, 1000, seed)
            figures.append([seconds, *summarise(draws, truth[-TEST_ROWS:]).values()])
        seconds, rmse, coverage, width, effective = np.mean(figures, axis=0)
        times.append(seconds)
        print(f"| {name} | {seconds:.2f} | {rmse:.3f} | {coverage:.1%} | {width:.2f} | {effective:.0f} |")
    print(f"\nPropensa is {times[0] / times[1]:.0f} times as fast. RMSE and coverage are of the true mean.")


if __name__ == "__main__":
    main()
