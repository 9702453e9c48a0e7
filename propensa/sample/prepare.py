"""Builds the sample that a set of rows gives."""

from dataclasses import replace

import numpy as np

from propensa.arrays import Bools, Floats, Ints
from propensa.errors import InputError, Notice
from propensa.linear_algebra import independent_columns
from propensa.run import Run
from propensa.sample.arrays import Covariate, Sample, Term
from propensa.sample.covariates import dropped_notice, encode_covariate, is_two_valued
from propensa.sample.roles import Roles

FEWEST_ROWS = 3  # in each arm
MOST_TERMS = 3000


def prepare(roles: Roles, index: Ints, run: Run, weights: Floats | None = None) -> tuple[Sample, Ints]:
    """The sample of these rows of `roles`, and `index` again in the sample's order. `weights` are over all rows."""
    treated = roles.treated[index]
    _require_both_arms(treated)
    warnings: list[Notice] = []
    covariates = [
        part
        for name, column in roles.covariates.items()
        for part in encode_covariate(name, column, index, treated, warnings)
    ]
    varying = {covariate.name for covariate in covariates}
    constant = [name for name in roles.covariates if name not in varying]
    if not varying:
        message = "No covariate varies among these rows, so there is nothing to adjust for."
        raise InputError("no_covariates", message, "/covariates", constant)

    terms = _terms(covariates)
    while True:  # twice if a term is redundant, since it must not even move the order
        order = _fair_order(roles, index, covariates, terms, weights, run)
        ordered = [replace(covariate, values=covariate.values.take(order)) for covariate in covariates]
        x, center, scale = _standardized(ordered, terms, len(index))
        independent = independent_columns(x.T @ x)
        if len(independent) == len(terms):
            break
        terms = [terms[j] for j in independent]
        del x, ordered
    informative = {term.covariate for _, term, _ in terms}
    redundant = [name for name in roles.covariates if name in varying - informative]
    warnings += dropped_notice("constant_covariate", constant, "the same in every row, or too rare to use.")
    warnings += dropped_notice("redundant_covariate", redundant, "other covariates hold the same information.")
    index = index[order]
    cluster = _clusters(roles, index, warnings)
    sample = Sample(
        rows=roles.rows[index],
        treated=treated[order],
        x=x,
        terms=tuple(term for _, term, _ in terms),
        center=center,
        scale=scale,
        covariates=tuple(covariate for covariate in ordered if covariate.name in informative),
        cluster=cluster,
        codes={name: codes[index] for name, codes in roles.exact.items()},
        given_score=None if roles.given_score is None else roles.given_score[index],
        warnings=tuple(warnings),
        weights=None if weights is None else weights[index] / weights[index].mean(),
    )
    return sample, index


def _require_both_arms(treated: Bools) -> None:
    ones, zeros = int(treated.sum()), int((~treated).sum())
    if min(ones, zeros) < FEWEST_ROWS:
        raise InputError(
            "too_few_rows" if min(ones, zeros) else "empty_arm",
            f"There are {ones} treated and {zeros} control rows to compare; each arm needs {FEWEST_ROWS} or more.",
        )


def _clusters(roles: Roles, index: Ints, warnings: list[Notice]) -> Ints | None:
    if roles.cluster is not None:
        codes = roles.cluster[index]
    elif roles.students is not None:
        codes = roles.students[index]
        codes = np.where(codes < 0, -1 - np.arange(len(index)), codes)  # a row without an ID is a student of its own
    else:
        return None
    names, cluster = np.unique(codes, return_inverse=True)
    if roles.cluster is None:
        if len(names) == len(index):
            return None
        message = f"{len(index)} rows belong to {len(names)} students, so the errors are clustered by student."
        warnings.append(Notice(code="clustered_by_student", message=message))
    treated = roles.treated[index]
    if any(np.ptp(cluster[arm]) == 0 for arm in (treated, ~treated)):
        raise InputError(
            "too_few_clusters",
            "All rows of one arm lie in a single cluster, so the treatment's effect cannot be told from "
            "the cluster's. Each arm needs two clusters or more.",
        )
    return cluster


# The covariate's position, the term, and the level that it marks (None for a number).
Source = tuple[int, Term, int | None]


def _column(covariates: list[Covariate], source: Source) -> Floats:
    position, _, level = source
    values = covariates[position].values
    return values if level is None else (values == level).astype(float)


def _standardized(covariates: list[Covariate], terms: list[Source], rows: int) -> tuple[Floats, Floats, Floats]:
    x = np.empty((rows, len(terms)), order="F")
    center, scale = np.empty((2, len(terms)))
    for j, source in enumerate(terms):
        values, column = _column(covariates, source), x[:, j]
        center[j] = values.mean()
        np.subtract(values, center[j], out=column)
        scale[j] = np.sqrt(column @ column / (rows - 1)) or 1.0
        column *= 1 / scale[j]
    return x, center, scale


def _terms(covariates: list[Covariate]) -> list[Source]:
    terms: list[Source] = []
    for position, covariate in enumerate(covariates):
        if covariate.levels is None:
            terms.append((position, Term(covariate.name, binary=is_two_valued(covariate.values, 0, 1)), None))
        else:
            levels = list(enumerate(covariate.levels))[1:]
            terms += [(position, Term(covariate.name, label, True), level) for level, label in levels]
    if len(terms) > MOST_TERMS:
        raise InputError(
            "too_many_terms",
            f"The covariates' levels make {len(terms)} columns; the most is {MOST_TERMS}. "
            "Use fewer covariates, or group their levels.",
            "/covariates",
        )
    return terms


def _fair_order(
    roles: Roles, index: Ints, covariates: list[Covariate], terms: list[Source], weights: Floats | None, run: Run
) -> Ints:
    """Sort the rows by their content, then shuffle them: random, yet the same for any order of the file."""
    # One random projection sorts whole rows, and a last-digit difference between file formats leaves it alone.
    key, scaled = roles.treated[index].astype(float), np.empty(len(index))
    for source, weight in zip(terms, np.random.default_rng(0).uniform(1, 2, len(terms)), strict=True):
        values = _column(covariates, source)
        low = values.min()
        np.subtract(values, low, out=scaled)
        scaled *= weight / (values.max() - low)
        key += scaled
    order = np.argsort(key)
    if (np.diff(key[order]) == 0).any():
        others = [roles.students, roles.cluster, roles.given_score, weights, *roles.exact.values()]
        others += [outcome.y for outcome in reversed(roles.outcomes)]
        order = np.lexsort([*(other[index] for other in others if other is not None), key])
    return order[run.rng("row order").permutation(len(order))]
