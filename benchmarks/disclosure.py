"""What a viewer can learn of one student from two answers whose rows differ by that student alone.

The subtraction is n x mean, less n x mean. The learner is a lasso on which of all the figures moved, and which way;
it is trained on other studies of the same kind, and judged held out.
"""

import argparse

import numpy as np
import pandas as pd
from sklearn.linear_model import LassoLarsIC
from sklearn.model_selection import cross_val_predict

import propensa
from propensa.privacy import mask_result
from tests.privacy.results import LOGISTIC, leaves
from tests.support.studies import students

SPEC = LOGISTIC | {
    "treatment": {"column": "tutored"},
    "outcomes": [{"column": "gpa"}],
    "covariates": ["a", "b", "major"],
    "methods": [{"type": "outcome_model", "learner": "ols"}, {"type": "weighting"}, {"type": "matching"}],
}
MEAN, SIZE = "/0/unadjusted/means/treated", "/0/sample/treated"


def shown(table: pd.DataFrame) -> pd.Series:
    figures = leaves(mask_result(propensa.analyze(table, SPEC, threads=1), 10).model_dump()["outcomes"])
    return pd.Series(
        {path: value for path, value in figures if type(value) in (int, float) and "histogram" not in path}
    )


def errors(rows: int, runs: int) -> dict[str, float]:
    """Of each guess at the student's outcome, in SDs of the treated rows' outcomes."""
    tables = [students(rows, seed) for seed in range(1000, 1000 + runs)]
    left_out = [table.index[table.tutored == 1][0] for table in tables]
    truth = pd.Series([table.gpa[student] for table, student in zip(tables, left_out, strict=True)])
    whole = pd.DataFrame([shown(table) for table in tables])
    less = pd.DataFrame([shown(table.drop(student)) for table, student in zip(tables, left_out, strict=True)])
    moved = np.sign(whole - less).fillna(0)
    learner = LassoLarsIC("bic", noise_variance=truth.var())
    guesses = {
        "the mean": whole[MEAN],
        "subtraction": whole[SIZE] * whole[MEAN] - less[SIZE] * less[MEAN],
        "learner": whole[MEAN] + cross_val_predict(learner, moved, truth - whole[MEAN]),
    }
    return {name: float(np.sqrt(np.mean((guess - truth) ** 2)) / truth.std()) for name, guess in guesses.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100, 500, 5000])
    parser.add_argument("--runs", type=int, default=400)
    options = parser.parse_args()
    print(pd.DataFrame({rows: errors(rows, options.runs) for rows in options.rows}).T.round(2))
