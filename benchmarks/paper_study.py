"""The simulation study of Fan, Beemer, Yan and Levine through Propensa, beside their Tables 18.2 and 18.3.

    python -m benchmarks.paper_study --processes 2 --log paper_study.jsonl

Ten scenarios (assignment A to E, outcome 1 or 2) of 500 rows, each under three score models with the paper's five
adjustments, and then under the default spec. Analyses already in the log are not repeated.
"""

import argparse
import json
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from propensa.pipeline.analysis import run_analysis
from propensa.simulation.paper import EFFECT, OUTCOME_MODELS, TREATMENT_MODELS, simulate
from propensa.table.frame import from_frame
from tests.support.assignments import study_spec

SCENARIOS = [f"{treatment}{outcome}" for outcome, treatment in product(OUTCOME_MODELS, TREATMENT_MODELS)]
PAPER_SCORE_MSE = {  # Table 18.2, A to E
    "logistic": (0.041, 0.052, 0.054, 0.048, 0.047),
    "random_forest": (0.039, 0.048, 0.049, 0.044, 0.044),
    "ensemble": (0.018, 0.017, 0.017, 0.017, 0.018),
}
PAPER_EFFECTS = pd.read_csv(Path(__file__).with_suffix(".csv"), comment="#", index_col=["statistic", "scenario"])

# The paper names neither its truncation nor its regression: these are the 99th percentile and main effects.
WEIGHTING = {"type": "weighting", "estimand": "ate", "adjustment": "additive"}
ADJUSTMENTS = {
    "matching": {"type": "matching", "distance": "propensity", "order": "random", "caliper": None},
    "plain": WEIGHTING | {"stabilize": False, "truncate": None},
    "stabilised": WEIGHTING | {"truncate": None},
    "truncated": WEIGHTING | {"stabilize": False},
    "stabilised and truncated": WEIGHTING,
}
METHODS = [method | {"name": name} for name, method in ADJUSTMENTS.items()]
SPECS = {model: {"propensity": {"model": model}, "methods": METHODS} for model in PAPER_SCORE_MSE} | {"default": {}}


def analyse(task: tuple[str, int, str]) -> dict:
    spec, run, scenario = task
    seed = run * len(SCENARIOS) + SCENARIOS.index(scenario)  # no two scenarios share their noise
    table = simulate(scenario[0], int(scenario[1]), 500, seed)
    analysis = run_analysis(from_frame(table, list(table)), study_spec(table, seed=seed, **SPECS[spec]), threads=1)
    estimates = [
        {"method": e.name, "bias": e.estimate - EFFECT, "covered": e.interval.lower <= EFFECT <= e.interval.upper}
        for e in analysis.result.outcomes[0].estimates
    ]
    score_mse = np.mean((analysis.rows["propensity"].to_numpy() - table["true_propensity"]) ** 2)
    return {"spec": spec, "run": run, "scenario": scenario, "score_mse": score_mse, "estimates": estimates}


def print_table(title: str, header: Iterable[str], rows: Iterable[Iterable[str]]) -> None:
    header = list(header)
    print(f"### {title}\n")
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(cells)} |")
    print()


def with_error(values: pd.Series, form: str) -> str:
    return f"{values.mean():{form}} ± {values.sem():{form}}"


def print_scores(analyses: pd.DataFrame) -> None:
    rows = []
    for model, paper in PAPER_SCORE_MSE.items():
        own = analyses[analyses["spec"] == model]
        means = own.groupby(own["scenario"].str[0])["score_mse"].mean()
        cells = [f"{mean:.4f} ({printed:.3f})" for mean, printed in zip(means, paper, strict=True)]
        rows.append([f"`{model}`", *cells, f"{with_error(own['score_mse'], '.5f')} ({np.mean(paper):.3f})"])
    print_table("Table 18.2: the score's MSE (the paper's in brackets)", ["Score", *TREATMENT_MODELS, "All"], rows)


def pooled(runs: pd.DataFrame) -> list[str]:
    return [with_error(runs["bias"], ".4f"), with_error(runs["mse"], ".4f"), with_error(runs["covered"], ".1%")]


def print_effects(estimates: pd.DataFrame) -> None:
    groups = dict(iter(estimates.groupby(estimates["method"] + "/" + estimates["spec"], sort=False)))
    defaults = [name for name in groups if name.endswith("/default")]
    figures = ["Bias", "MSE", "Coverage"]
    rows = [[f"`{name.split('/')[0]}`", *pooled(groups[name])] for name in defaults]
    print_table("The default spec, over all scenarios", ["Method", *figures], rows)

    paper = PAPER_EFFECTS.groupby("statistic").mean()
    rows = [[*name.split("/"), *pooled(groups[name]), *(f"{mean:.3f}" for mean in paper[name])] for name in paper]
    header = ["Adjustment", "Score", *figures, "The paper's bias", "The paper's MSE"]
    print_table("Table 18.3, over all scenarios", header, rows)

    for title, statistic, form in zip(figures, ("bias", "mse", "covered"), (".3f", ".3f", ".0%"), strict=True):
        rows = []
        for name in [*paper, *defaults]:
            by_scenario = groups[name].groupby("scenario")[statistic]
            cells = [f"{mean:{form}}" for mean in by_scenario.mean()[SCENARIOS]]
            if name in paper and statistic in paper.index:
                printed = PAPER_EFFECTS.loc[statistic, name][SCENARIOS]
                cells = [f"{cell} ({figure:.3f})" for cell, figure in zip(cells, printed, strict=True)]
            rows.append([*name.split("/"), *cells, f"{by_scenario.sem().mean():{form}}"])
        print_table(f"Table 18.3 by scenario: {title}", ["Adjustment", "Score", *SCENARIOS, "±"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=100, help="of each scenario")
    parser.add_argument("--first", type=int, default=0, help="the first run's number, which sets its seeds")
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--log", type=Path, help="one line an analysis; use a new file for other options")
    options = parser.parse_args()
    logged = options.log.read_text().splitlines() if options.log and options.log.exists() else []
    analyses = [json.loads(line) for line in logged]
    done = {(each["spec"], each["run"], each["scenario"]) for each in analyses}
    tasks = product(SPECS, range(options.first, options.first + options.runs), SCENARIOS)
    with ProcessPoolExecutor(options.processes) as pool:
        for analysis in pool.map(analyse, [task for task in tasks if task not in done]):
            analyses.append(analysis)
            if options.log:
                with options.log.open("a") as log:
                    print(json.dumps(analysis), file=log)

    print(f"{len(analyses) // len(SPECS):,} synthetic studies of 500 rows; ± is one Monte Carlo error.\n")
    print_scores(pd.DataFrame(analyses))
    estimates = pd.json_normalize(analyses, "estimates", ["spec", "scenario"])
    print_effects(estimates.assign(mse=estimates["bias"] ** 2))


if __name__ == "__main__":
    main()
