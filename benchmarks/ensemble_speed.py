"""The eight-learner ensemble beside scikit-learn's stock learners and R's SuperLearner: five folds, one core.

    python -m benchmarks.ensemble_speed
    python -m benchmarks.ensemble_speed --scaling --threads 2

The second form times Propensa's score models alone, from 500 to 1,000,000 rows and on wide tables.
"""

import argparse
import resource
import subprocess
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from scipy.optimize import nnls
from threadpoolctl import threadpool_limits

from propensa.learners.metrics import log_loss
from propensa.learners.propensity.fit import fit_scores
from propensa.run import Run
from propensa.sample.arrays import Sample
from propensa.spec.propensity import EnsemblePropensity, ForestPropensity, LogisticPropensity
from tests.support.assignments import ASSIGNMENTS, draw_assignment, prepared

# Rows, numeric columns, and the levels of one category.
SIZES = [(500, 10, 0), (7400, 34, 0), (7400, 300, 0), (50_000, 20, 200), (100_000, 30, 0), (1_000_000, 30, 0)]
Measured = tuple[float, float, np.ndarray]  # CPU seconds, held-out log loss, scores


def load_kernels() -> None:
    fit_scores(prepared(draw_assignment("mixed", 200, 6, 0)[0]), EnsemblePropensity(), Run())


def run_propensa(sample: Sample) -> Measured:
    start = time.process_time()
    scores = fit_scores(sample, EnsemblePropensity(), Run())
    return time.process_time() - start, scores.fit.log_loss, scores.values


def run_scikit_learn(sample: Sample) -> Measured:
    from sklearn import calibration, ensemble, linear_model, naive_bayes, neighbors, neural_network, svm
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.model_selection import cross_val_predict

    learners = [
        linear_model.LogisticRegression(),
        ensemble.RandomForestClassifier(500, random_state=0),
        ensemble.HistGradientBoostingClassifier(random_state=0),
        ensemble.BaggingClassifier(n_estimators=25, random_state=0),
        neighbors.KNeighborsClassifier(25),
        calibration.CalibratedClassifierCV(svm.SVC(), ensemble=False),
        neural_network.MLPClassifier(early_stopping=True, random_state=0),
        naive_bayes.GaussianNB(),
    ]
    x, y = np.ascontiguousarray(sample.x), sample.treated
    start = time.process_time()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning), threadpool_limits(1):
        held_out = np.array([cross_val_predict(each, x, y, cv=5, method="predict_proba")[:, 1] for each in learners])
    weights = nnls(held_out.T, y)[0]  # SuperLearner's default
    scores = weights / weights.sum() @ held_out
    return time.process_time() - start, log_loss(y, scores), scores


def run_superlearner(sample: Sample, rscript: str) -> Measured:
    with tempfile.TemporaryDirectory() as folder:
        data, out = Path(folder, "data.csv"), Path(folder, "scores.txt")
        np.savetxt(data, np.column_stack([sample.treated, sample.x]), delimiter=",")
        command = [rscript, Path(__file__).with_suffix(".R"), data, out]
        seconds = float(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout)
        scores = np.loadtxt(out)
    return seconds, log_loss(sample.treated, scores), scores


def compare(options: argparse.Namespace) -> None:
    table, truth = draw_assignment(options.assignment, options.rows, options.columns, options.seed)
    sample = prepared(table)
    tools = {
        "Propensa": run_propensa,
        "scikit-learn": run_scikit_learn,
        "SuperLearner": partial(run_superlearner, rscript=options.rscript),
    }
    load_kernels()
    print(f"| {options.rows:,} x {options.columns} | CPU seconds | Held-out log loss | MSE against the true score |")
    print("| --- | --- | --- | --- |")
    times = []
    for name, tool in tools.items():
        with threadpool_limits(1):
            seconds, loss, scores = tool(sample)
        times.append(seconds)
        error = np.mean((scores - truth[sample.rows]) ** 2)
        print(f"| {name} | {seconds:.2f} | {loss:.4f} | {error:.4f} |", flush=True)
    print(f"\nPropensa is {min(times[1:]) / times[0]:.0f} times as fast as the faster peer.")
    print("The peers' stacking weights saw the rows that they are judged on; Propensa's did not.")


def time_one_size(rows: int, columns: int, levels: int, options: argparse.Namespace) -> str:
    load_kernels()
    sample = prepared(draw_assignment(options.assignment, rows, columns, options.seed, levels=levels)[0])
    cells = [f"{rows:,} x {columns}" + (f" and a category of {levels} levels" if levels else "")]
    for spec in (LogisticPropensity(), ForestPropensity(), EnsemblePropensity()):
        with threadpool_limits(1):
            start, cpu_start = time.perf_counter(), time.process_time()
            fit_scores(sample, spec, Run(threads=options.threads))
        cells.append(f"{time.perf_counter() - start:.3f} ({time.process_time() - cpu_start:.3f})")
    return f"| {' | '.join(cells)} | {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f} |"


def scale(options: argparse.Namespace) -> None:
    print("| Table | Logistic, seconds (CPU) | Random forest | Ensemble | Peak MB, with the table |")
    print("| --- | --- | --- | --- | --- |")
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:  # so that each size has its own peak
        for size in SIZES:
            print(pool.submit(time_one_size, *size, options).result(), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=7400)
    parser.add_argument("--columns", type=int, default=34)
    parser.add_argument("--assignment", choices=ASSIGNMENTS, default="mixed")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rscript", default="Rscript")
    parser.add_argument("--scaling", action="store_true")
    parser.add_argument("--threads", type=int, default=1, help="for --scaling")
    options = parser.parse_args()
    (scale if options.scaling else compare)(options)


if __name__ == "__main__":
    main()
