"""Multiple imputation of numeric covariates: by chained equations, in each arm apart, with the outcomes."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer

from propensa.arrays import Ints
from propensa.errors import InputError
from propensa.run import Run
from propensa.sample.arrays import MISSING
from propensa.sample.cells import Levels
from propensa.sample.prepare import prepare
from propensa.sample.roles import OutcomeColumn, Roles
from propensa.spec.workload import IMPUTATIONS

ROUNDS = 5  # of the chained equations, as in R's mice
FEWEST_OBSERVED = 10  # in each arm


def imputed(roles: Roles, index: Ints, columns: Sequence[OutcomeColumn], run: Run) -> Iterator[Roles]:
    """The roles once for each imputation, or as they are if these rows have no gap in a number."""
    sample, index = prepare(roles, index, run)
    numbers = {name: values for name, values in roles.covariates.items() if not isinstance(values, Levels)}
    gappy = {name: values for name, values in numbers.items() if 0 < np.isnan(values[index]).sum() < len(index)}
    if not gappy:
        yield roles
        return
    complete = [j for j, term in enumerate(sample.terms) if term.covariate not in gappy and term.level != MISSING]
    matrix = np.column_stack(
        [*(each[index] for each in gappy.values()), sample.x[:, complete], *(c.y[index] for c in columns)]
    )
    center, scale = np.nanmean(matrix, axis=0), np.nanstd(matrix, axis=0) + 1e-12
    matrix = (matrix - center) / scale
    arms = [np.flatnonzero(arm) for arm in (sample.treated, ~sample.treated)]
    for name, values in gappy.items():
        if min(np.count_nonzero(~np.isnan(values[index[arm]])) for arm in arms) < FEWEST_OBSERVED:
            message = f"Too few rows of one arm have '{name}' to impute it. Set 'missing_covariates' to 'auto'."
            raise InputError("too_few_rows", message, "/missing_covariates", [name])
    rng = run.rng("imputation")
    for _ in range(IMPUTATIONS):
        filled = {name: values.copy() for name, values in gappy.items()}
        for arm in arms:
            options = {"sample_posterior": True, "skip_complete": True, "keep_empty_features": True}
            imputer = IterativeImputer(max_iter=ROUNDS, random_state=int(rng.integers(2**31)), **options)
            # Learned on a bootstrap sample, so that the imputations differ by the model's own uncertainty too.
            with warnings.catch_warnings(action="ignore"):
                drawn = imputer.fit(matrix[np.concatenate([rng.choice(arm, len(arm)), _one_gap_each(matrix, arm)])])
                drawn = imputer.transform(matrix[arm]) * scale + center
            for values, column in zip(filled.values(), drawn.T, strict=False):
                values[index[arm]] = np.where(np.isnan(values[index[arm]]), column, values[index[arm]])
        yield replace(
            roles, covariates=roles.covariates | filled, imputed={name: np.isnan(gappy[name]) for name in gappy}
        )


def _one_gap_each(matrix: np.ndarray, arm: Ints) -> Ints:
    """A row with a gap in each column that has one, lest the bootstrap sample show that column as complete."""
    gaps = np.isnan(matrix[arm])
    return np.unique(arm[gaps.argmax(axis=0)[gaps.any(axis=0)]])
