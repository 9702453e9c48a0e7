"""Builds the sample that a set of rows gives."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from propensa.arrays import Bools, Floats, Ints
from propensa.errors import InputError, Notice, listed
from propensa.linear_algebra import independent_columns
from propensa.run import Run
from propensa.sample.arrays import TAKE_UP, Covariate, Sample, Term
from propensa.sample.covariates import (
    LARGE_ROWS,
    LARGE_SHARE,
    MANY_LEVELS,
    dropped_notice,
    encode_covariate,
    is_two_valued,
    refuse_if_separating,
)
from propensa.sample.groups import calls_for_within, take_up
from propensa.sample.roles import Roles

FEWEST_ROWS = 3  # in each arm
MOST_TERMS = 3000


def prepare(roles: Roles, index: Ints, run: Run, weights: Floats | None = None) -> tuple[Sample, Ints]:
    """The sample of these rows of `roles`, and `index` again in the sample's order. `weights` are over all rows."""
    treated = roles.treated[index]
    _require_both_arms(treated)
    warnings: list[Notice] = []
    covariates = _encoded(roles, index, warnings)
    within = _take_up_by_group(roles, index, covariates, warnings)
    covariates += within.values()
    varying = {covariate.name for covariate in covariates}
    constant = [name for name in roles.covariates if name not in varying and name not in within]
    if not varying:
        message = "No covariate varies among these rows, so there is nothing to adjust for."
        raise InputError("no_covariates", message, "/covariates", constant)

    terms = _terms(covariates)
    while True:  # twice if a term is redundant, since it must not even move the order
        order = _fair_order(roles, index, covariates, terms, weights, run)
        ordered = [
            replace(each, values=each.values.take(order), gaps=None if each.gaps is None else each.gaps[order])
            for each in covariates
        ]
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
    students = _students(roles, index)
    cluster = _clusters(roles, index, students, warnings)
    if cluster is None and within:
        cluster = _small_groups([roles.groups[name][index] for name in within])
    sample = Sample(
        rows=roles.rows[index],
        treated=treated[order],
        x=x,
        terms=tuple(term for _, term, _ in terms),
        center=center,
        scale=scale,
        covariates=tuple(covariate for covariate in ordered if covariate.name in informative),
        cluster=cluster,
        students=students,
        stratum=_matching_stratum(roles, index, students, run),
        codes={name: codes[index] for name, codes in roles.exact.items()},
        given_score=None if roles.given_score is None else roles.given_score[index],
        warnings=tuple(warnings),
        weights=None if weights is None else weights[index] / weights[index].mean(),
    )
    return sample, index


def covariate_matrix(
    roles: Roles, index: Ints, without: Sequence[str] = (), with_groups: bool = False
) -> tuple[Floats, list[str]]:
    """Standardised terms in the order of `index`, which may not be of full rank, and the covariate of each."""
    covariates = [each for each in _encoded(roles, index, []) if each.name not in without]
    for name, each in _take_up_by_group(roles, index, covariates, []).items() if with_groups else ():
        covariates += [Covariate(name, each.values), Covariate(name, (roles.groups[name][index] < 0).astype(float))]
    terms = _terms(covariates)
    return _standardized(covariates, terms, len(index))[0], [term.covariate for _, term, _ in terms]


def _encoded(roles: Roles, index: Ints, warnings: list[Notice]) -> list[Covariate]:
    treated = roles.treated[index]
    return [
        part
        for name, column in roles.covariates.items()
        for part in encode_covariate(name, column, index, treated, warnings, roles.imputed.get(name))
    ]


def _take_up_by_group(
    roles: Roles, index: Ints, covariates: list[Covariate], warnings: list[Notice]
) -> dict[str, Covariate]:
    """One further covariate for each column within whose groups the arms are compared."""
    treated, found = roles.treated[index], {}
    for name, codes in roles.groups.items():
        group = np.unique(codes[index], return_inverse=True)[1]
        is_covariate = name in roles.covariates
        if group.max() >= (MANY_LEVELS if is_covariate else 1) and calls_for_within(group, treated, is_covariate):
            x = _standardized(covariates, _terms(covariates), len(index))[0]
            if np.ptp(values := take_up(group, treated, x)):
                refuse_if_separating(Covariate(name, group.astype(float), (name,) * (group.max() + 1)), treated)
                found[name] = Covariate(name + TAKE_UP, values)
    if found:
        message = (
            f"Students are compared within their {listed(list(found))}, through each group's take-up of the treatment."
        )
        warnings.append(Notice(code="compared_within", message=message, columns=list(found)))
    return found


def _require_both_arms(treated: Bools) -> None:
    ones, zeros = int(treated.sum()), int((~treated).sum())
    if min(ones, zeros) < FEWEST_ROWS:
        raise InputError(
            "too_few_rows" if min(ones, zeros) else "empty_arm",
            f"There are {ones} treated and {zeros} control rows to compare; each arm needs {FEWEST_ROWS} or more.",
        )


def _small_groups(columns: list[Ints]) -> Ints | None:
    """Where most rows lie in groups too small for a term each, those groups' own effects stay in their residuals."""
    for codes in columns:
        group = np.unique(codes, return_inverse=True)[1]
        small = np.bincount(group)[group] < max(LARGE_ROWS, LARGE_SHARE * len(group))
        if small.mean() > 0.5:
            return np.unique(np.where(small, group, -1 - np.arange(len(group))), return_inverse=True)[1]
    return None


def _students(roles: Roles, index: Ints) -> Ints | None:
    if roles.students is None:
        return None
    codes = roles.students[index]
    codes = np.where(codes < 0, -1 - np.arange(len(index)), codes)  # a row without an ID is a student of its own
    names, students = np.unique(codes, return_inverse=True)
    return students if len(names) < len(index) else None


def _matching_stratum(roles: Roles, index: Ints, students: Ints | None, run: Run) -> Ints | None:
    """A match is from the same term, and never the same student."""
    treated, stratum = roles.treated[index], None if roles.period is None else roles.period.codes[index]
    if students is None or stratum is not None and len(np.unique([students, stratum], axis=1).T) == len(index):
        return stratum
    if not np.isin(students[treated], students[~treated]).any():
        return stratum
    # The treated rows of one random half of the students seek among the controls of the other half.
    side = run.rng("halves of the students").integers(2, size=students.max() + 1)[students] ^ treated
    return side if stratum is None else 2 * stratum + side


def _clusters(roles: Roles, index: Ints, students: Ints | None, warnings: list[Notice]) -> Ints | None:
    # Within one cluster, such as one campus's subgroup, what its rows share is part of the question.
    if roles.cluster is not None and roles.cluster is not roles.students and np.ptp(roles.cluster[index]):
        cluster = np.unique(roles.cluster[index], return_inverse=True)[1]
    elif students is not None:
        cluster = students
        message = f"{len(index)} rows belong to {students.max() + 1} students, so the errors are clustered by student."
        warnings.append(Notice(code="clustered_by_student", message=message))
    else:
        return None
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
        others = [
            roles.students,
            roles.cluster,
            roles.given_score,
            weights,
            *roles.exact.values(),
            *roles.groups.values(),
        ]
        others += [outcome.y for outcome in reversed(roles.outcomes)]
        order = np.lexsort([*(other[index] for other in others if other is not None), key])
    return order[run.rng("row order").permutation(len(order))]
