"""Synthetic ways of assigning treatment, with their true scores, for testing the score models."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit

from propensa.run import Run
from propensa.sample.arrays import Sample
from propensa.sample.prepare import prepare
from propensa.sample.roles import read_roles
from propensa.spec import Spec
from propensa.table.frame import from_frame

LogOdds = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def _linear(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    index = x @ (rng.normal(size=x.shape[1]) / np.arange(1, x.shape[1] + 1) ** 0.5)
    return index / index.std()


def _mixed(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    a, b, c, d = x[:, :4].T
    return _linear(x, rng) + 0.6 * a * b + 0.8 * (c > 0.5) - 0.3 * d**2


# Each takes at least six columns.
ASSIGNMENTS: dict[str, LogOdds] = {
    "random": lambda x, rng: np.zeros(len(x)),
    "linear": _linear,
    "mixed": _mixed,
    "curves": lambda x, rng: 1.5 * np.sin(2 * x[:, 0]) + 1.5 * np.abs(x[:, 1]) - 0.7 * x[:, 2] ** 2,
    "products": lambda x, rng: 1.5 * x[:, 0] * x[:, 1] + x[:, 2] * x[:, 3] + 0.5 * x[:, 4],
    "rules": lambda x, rng: 2.5 * ((x[:, 0] > 0) ^ (x[:, 1] > 0)) + 1.5 * (np.abs(x[:, 2]) > 1),
}


def draw_assignment(
    name: str, rows: int, columns: int, seed: int, share: float = 0.25, levels: int = 0
) -> tuple[pd.DataFrame, np.ndarray]:
    """Covariates with `treatment` and `outcome`, and the true scores.

    The covariates are correlated. Beyond the first six, every other one is binary and some are skewed.
    With `levels`, a category of uneven levels shifts the log odds too.
    """
    rng = np.random.default_rng([seed, list(ASSIGNMENTS).index(name)])
    x = rng.standard_normal((columns, rows)).T
    x *= 0.9
    x += 0.4 * rng.standard_normal((rows, 1))
    x[:, 6::2] = x[:, 6::2] > rng.uniform(0, 1.5, x[0, 6::2].shape)
    x[:, 7::4] = np.exp(x[:, 7::4] / 2)
    log_odds = ASSIGNMENTS[name](x, rng)
    table = pd.DataFrame(x, copy=False).add_prefix("x")
    if levels:
        sizes = rng.gamma(2, size=levels)
        level = rng.choice(levels, rows, p=sizes / sizes.sum())
        log_odds = log_odds + rng.normal(0, 0.5, levels)[level]
        table["category"] = np.char.add("level ", np.arange(levels).astype(str))[level]
    score = expit(log_odds + brentq(lambda shift: expit(log_odds + shift).mean() - share, -30, 30))
    return table.assign(treatment=rng.random(rows) < score, outcome=rng.normal(size=rows)), score


def roles_of(table: pd.DataFrame) -> dict:
    covariates = [name for name in table if name.startswith(("x", "category"))]
    return {"treatment": {"column": "treatment"}, "outcomes": [{"column": "outcome"}], "covariates": covariates}


def study_spec(table: pd.DataFrame, **options: object) -> Spec:
    return Spec.model_validate(roles_of(table) | options)


def prepared(table: pd.DataFrame) -> Sample:
    """The sample that an analysis of `table` would score."""
    roles = read_roles(from_frame(table, list(table)), study_spec(table), Run())
    return prepare(roles, np.arange(len(table)), Run())[0]
