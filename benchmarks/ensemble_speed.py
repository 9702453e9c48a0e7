"""The ensemble beside the same ensemble with scikit-learn's trees, SVM and network: five folds, one core.

    python -m benchmarks.ensemble_speed
    python -m benchmarks.ensemble_speed --rscript Rscript
    python -m benchmarks.ensemble_speed --scaling --threads 2

The peer has like settings, and shares the screening, Platt scaling, stacking and balancing. The second form adds R's
SuperLearner with its stock learners, which takes minutes. The third times Propensa's score models alone, from 500 to
1,000,000 rows and on wide tables.
"""

import argparse
import resource
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestRegressor
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics import log_loss
from sklearn.neighbors import NearestNeighbors
from sklearn.neural_network import MLPClassifier
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from propensa.kernels.neighbors import nearest_rows
from propensa.kernels.network import BATCH
from propensa.learners.classifiers import bagging, boosting, neural_network, random_forest, svm
from propensa.learners.forest import MAX_SAMPLES, leaf_rows
from propensa.learners.platt import best_platt_scaled, platt_scale, shrunk_logit
from propensa.learners.propensity.fit import Scores, fit_scores
from propensa.learners.screening import screener
from propensa.learners.training import Prediction, Training
from propensa.run import Run
from propensa.sample.arrays import Sample
from propensa.spec.propensity import EnsemblePropensity, ForestPropensity, LogisticPropensity
from tests.support.assignments import ASSIGNMENTS, draw_assignment, prepared

# Rows, numeric columns, and the levels of one category.
SIZES = [(500, 10, 0), (7400, 34, 0), (7400, 300, 0), (50_000, 20, 200), (100_000, 30, 0), (1_000_000, 30, 0)]


def load_kernels() -> None:
    fit_scores(prepared(draw_assignment("mixed", 200, 6, 0)[0]), EnsemblePropensity(), Run())


def peer_forest(data: Training, name: str, trees: int, max_features: int) -> np.ndarray:
    """One fit, scored out of bag. Its leaves count distinct rows, which are 63% of the draws."""
    settings = {"min_samples_leaf": round(0.63 * leaf_rows(data)), "max_samples": min(len(data.y), MAX_SAMPLES)}
    forest = RandomForestRegressor(trees, max_features=max_features, oob_score=True, random_state=0, **settings)
    return platt_scale(shrunk_logit(forest.fit(data.x, data.y).oob_prediction_, data.treated_share), data.y)


def peer_boosting(data: Training) -> Prediction:
    """At the mean depth and rate of a stage's trees, with the same bins, limit and patience."""
    depths, counts, rates = np.transpose(boosting.STAGE if len(data.y) < boosting.LARGE else boosting.LARGE_STAGE)

    def log_odds(fold: int) -> np.ndarray:
        train, test = data.train_rows(fold, boosting.MAX_SAMPLES), data.test_rows(fold)
        model = HistGradientBoostingClassifier(
            learning_rate=np.average(rates, weights=counts),
            max_depth=round(np.average(depths, weights=counts)),
            max_iter=50 * int(counts.sum()),
            n_iter_no_change=4 * int(counts.sum()),
            early_stopping=True,
            tol=1e-4,
            l2_regularization=10,
            max_features=0.5,
            max_bins=int(data.binned.bins.max()),
            random_state=0,
        )
        model.fit(data.x[train], data.y[train], X_val=data.x[test], y_val=data.y[test])
        return model.decision_function(data.x[test])

    return Prediction(platt_scale(data.cross_predict(log_odds), data.y))


def peer_svm(data: Training) -> Prediction:
    def decisions(fold: int) -> np.ndarray:
        screened, train = screener(data, fold), data.train_rows(fold, svm.MAX_ROWS)
        kernel = Nystroem(gamma=svm.GAMMA, n_components=svm.landmark_count(len(train)), random_state=0)
        x, test_x = kernel.fit_transform(screened(train)), kernel.transform(screened(data.test_rows(fold)))
        models = [LinearSVC(C=1 / (2 * penalty), dual=False, tol=0.01) for penalty in svm.PENALTIES]
        return np.column_stack([model.fit(x, data.y[train]).decision_function(test_x) for model in models])

    return Prediction(best_platt_scaled(data.cross_predict(decisions), data.y))


def peer_network(data: Training) -> Prediction:
    """The same layer, batches, Adam and decay, with one pass a stage and the same early stopping."""

    def start(fold: int) -> tuple:
        screened, train = screener(data, fold), data.train_rows(fold, neural_network.MAX_ROWS)
        x, test_x = (neural_network.INPUT_SCALE * screened(rows) for rows in (train, data.test_rows(fold)))
        adam = {"batch_size": BATCH, "learning_rate_init": 0.01, "beta_2": 0.99, "alpha": 2 * BATCH / len(train)}
        return MLPClassifier([neural_network.UNITS], "tanh", random_state=0, **adam), x, data.y[train], test_x

    def advance(fold: int) -> np.ndarray:
        model, x, y, test_x = folds[fold]
        return shrunk_logit(model.partial_fit(x, y, classes=[0, 1]).predict_proba(test_x)[:, 1], data.treated_share)

    folds = [start(fold) for fold in data.folds]
    return Prediction(platt_scale(data.early_stopping(advance, stages=40, patience=5), data.y))


PEERS = {
    "random_forest": patch.object(random_forest, "forest_probabilities", peer_forest),
    "bagging": patch.object(bagging, "forest_probabilities", peer_forest),
    "boosting": patch.object(boosting, "predict", peer_boosting),
    "svm": patch.object(svm, "predict", peer_svm),
    "neural_network": patch.object(neural_network, "predict", peer_network),
}


def run_ensemble(sample: Sample, peers: bool) -> tuple[float, Scores]:
    with ExitStack() as stack:
        for peer in PEERS.values() if peers else ():
            stack.enter_context(peer)
        start = time.perf_counter()
        scores = fit_scores(sample, EnsemblePropensity(), Run())
    assert not any(learner.error for learner in scores.fit.learners)
    return time.perf_counter() - start, scores


def time_neighbors(sample: Sample, power: int) -> tuple[float, float]:
    """The `knn` outcome model's search, for a tenth of the rows: Propensa's seconds, and scikit-learn's."""
    x = np.ascontiguousarray(sample.x, np.float32)
    nearest_rows(x[:20], x[:20], 10, power)
    start = time.perf_counter()
    nearest_rows(x, x[::10], 10, power)
    middle = time.perf_counter()
    NearestNeighbors(n_neighbors=10, algorithm="brute", p=power).fit(x).kneighbors(x[::10].copy())
    return middle - start, time.perf_counter() - middle


def run_superlearner(sample: Sample, rscript: str) -> tuple[float, np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        data, out = Path(folder, "data.csv"), Path(folder, "scores.txt")
        np.savetxt(data, np.column_stack([sample.treated, sample.x]), delimiter=",")
        command = [rscript, Path(__file__).with_suffix(".R"), data, out]
        seconds = float(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout)
        scores = np.loadtxt(out)
    return seconds, scores


def compare(options: argparse.Namespace) -> None:
    table, truth = draw_assignment(options.assignment, options.rows, options.columns, options.seed)
    sample = prepared(table)
    load_kernels()

    def row(name: str, own: float, peer: float, *accuracy: float) -> None:
        figures = " and ".join(f"{figure:.4f}" for figure in accuracy)
        print(f"| {name} | {own:.3f} | {peer:.3f} | {peer / own:.1f}x | {figures} |", flush=True)

    def error(scores: np.ndarray) -> float:
        return np.mean((scores - truth[sample.rows]) ** 2)

    print(f"| {options.rows:,} x {options.columns} | Propensa's seconds | The peer's | Speed-up | Held-out log loss |")
    print("| --- " * 5 + "|")
    with threadpool_limits(1):
        (own_seconds, own), (peer_seconds, peer) = run_ensemble(sample, False), run_ensemble(sample, True)
        for ours, theirs in zip(own.fit.learners, peer.fit.learners, strict=True):
            name = ours.name if ours.name in PEERS else f"{ours.name}, scikit-learn's in both"
            row(name, ours.seconds, theirs.seconds, ours.log_loss, theirs.log_loss)
        row("The ensemble", own_seconds, peer_seconds, own.fit.log_loss, peer.fit.log_loss)
        for power in (1, 3):
            row(f"Neighbours at Minkowski power {power}", *time_neighbors(sample, power))
    errors = f"Propensa {error(own.values):.4f}, scikit-learn {error(peer.values):.4f}"
    if options.rscript:
        seconds, scores = run_superlearner(sample, options.rscript)
        row("SuperLearner, in-sample stack", own_seconds, seconds, own.fit.log_loss, log_loss(sample.treated, scores))
        errors += f", SuperLearner {error(scores):.4f}"
    print(f"\nMSE against the true score: {errors}.")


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
    parser.add_argument("--rscript", help="the path of Rscript, to run SuperLearner too")
    parser.add_argument("--scaling", action="store_true")
    parser.add_argument("--threads", type=int, default=1, help="for --scaling")
    options = parser.parse_args()
    (scale if options.scaling else compare)(options)


if __name__ == "__main__":
    main()
