"""The simulation design of Fan, Beemer, Yan and Levine (section 18.3.1 and Table 18.1)."""

from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np

from propensa.arrays import Floats
from propensa.errors import InputError, listed

if TYPE_CHECKING:
    import pandas as pd

EFFECT = 1.5
MAX_ROWS = 10_000_000
COVARIATES = [f"x{number}" for number in range(1, 9)]
TREATMENT_MODELS = ("A", "B", "C", "D", "E")
OUTCOME_MODELS = (1, 2)

# Each model's terms beyond the main effects. Digits name the covariates multiplied; `r` is the root of x8.
_FURTHER_TERMS = {
    "A": "",
    "B": "33 55 77",
    "C": "34 45 56 67",
    "D": "33 55 77 34 45 56 67 78 38 57 48 35 68",
    "E": "44 66 r 34 45 56 67 78 38 357 468 345 678",
}
_SHARED = (-0.5, -0.5, -1.2, -1.2, -0.72, 0.7, 0.4, 0.6, 0.2, 0.3, -0.4, 1.1)
_COEFFICIENTS = {
    "A": (-0.5, -0.5, 1.2, -1.0, -0.62, -0.7, -0.4, 0.6, 0.2),
    "B": _SHARED,
    "C": (*_SHARED, 0.46),
    "D": (*_SHARED[:4], -0.62, *_SHARED[5:], -0.2, 0.42, -0.8, 0.9, -1, 0.32, -0.45, 0.36, -0.47, 0.35),
    "E": (*_SHARED, -0.2, 0.42, -0.8, 0.9, -1, -0.32, -0.45, -0.36, 0.47, 0.35),
}
_OUTCOME_COEFFICIENTS = (0.5, 0.3, 0.7, 0.6, 0.1, -1.2, -0.5, -1.0)


def simulate(treatment_model: str = "A", outcome_model: int = 1, rows: int = 500, seed: int = 0) -> "pd.DataFrame":
    """A synthetic study: `x1` to `x8`, `treatment`, `outcome`, `true_propensity` and `true_effect`.

    Assignment runs from linear and additive (`A`) to severely neither (`E`). The outcome is linear (1)
    or not (2). `x2` is a category whose levels A to E count as 0.2 to 1.0 in the formulas.
    """
    import pandas as pd

    _check_choice("treatment_model", treatment_model, TREATMENT_MODELS)
    _check_choice("outcome_model", outcome_model, OUTCOME_MODELS)
    _check_range("rows", rows, 1, MAX_ROWS)
    _check_range("seed", seed, 0, 2**32 - 1)

    rng = np.random.default_rng(seed)
    level = rng.choice(5, rows, p=[0.1, 0.2, 0.3, 0.2, 0.2])
    x = [
        rng.integers(0, 2, rows),
        (level + 1) / 5,
        *(rng.integers(1, 6, rows) / 5 for _ in range(2)),
        *(rng.integers(1, 51, rows) / 50 for _ in range(4)),
    ]
    propensity = 1 / (1 + np.exp(-_log_odds(treatment_model, x)))
    treatment = (rng.random(rows) < propensity).astype(np.int64)
    outcome = _untreated_mean(outcome_model, x) + EFFECT * treatment + rng.standard_normal(rows)
    return pd.DataFrame(
        {
            **dict(zip(COVARIATES, x, strict=True)),
            "x2": np.array(list("ABCDE"))[level],
            "treatment": treatment,
            "outcome": outcome,
            "true_propensity": propensity,
            "true_effect": EFFECT,
        }
    )


def _log_odds(model: str, x: list[np.ndarray]) -> Floats:
    intercept, *slopes = _COEFFICIENTS[model]
    total = np.full(len(x[0]), intercept)
    for slope, term in zip(slopes, [*"12345678", *_FURTHER_TERMS[model].split()], strict=True):
        total += slope * (np.sqrt(x[7]) if term == "r" else np.prod([x[int(i) - 1] for i in term], axis=0))
    return total


def _untreated_mean(model: int, x: list[np.ndarray]) -> Floats:
    x1, x2, x3, x4, x5, x6, x7, x8 = x
    terms = x if model == 1 else [x1, x2, x3**2, x4**2, np.log(x5), np.sqrt(x6), x7 * x8, x3 * x7]
    total = np.full(len(x1), 0.5)
    for slope, term in zip(_OUTCOME_COEFFICIENTS, terms, strict=True):
        total += slope * term
    return total


def _check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        message = f"{name} must be one of {', '.join(map(repr, choices))}, not {listed([value])}."
        raise InputError("invalid_simulation", message, f"/{name}")


def _check_range(name: str, value: int, least: int, most: int) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or not least <= int(value) <= most:
        message = f"{name} must be a whole number from {least} to {most:,}, not {listed([value])}."
        raise InputError("invalid_simulation", message, f"/{name}")
