"""Which covariates a row must have.

Filling a gap leaves that row's confounding in the estimate. Imputing is wrong where the treatment was chosen without
the value. The data cannot tell the two apart, but the rows that have the covariate are right in both.
"""

from dataclasses import dataclass, field

import numpy as np

from propensa.arrays import Bools, Floats, Ints
from propensa.diagnostics.overlap import TOLERATED_SHARE
from propensa.errors import Notice, listed
from propensa.sample.cells import Levels
from propensa.sample.prepare import covariate_matrix
from propensa.sample.roles import OutcomeColumn, Roles
from propensa.studies.missing.retention import chance_of_staying, has_three_values, unrepresented

TOLERATED_BIAS = 0.25  # in standard errors: it costs an interval under one point of coverage
JUDGED_ROWS = 100_000  # enough to show a kind of student that is a tenth of an arm
FEWEST_LEFT, SMALLEST_SHARE_LEFT = 30, 0.25  # of each arm; a quarter doubles the error


@dataclass(frozen=True)
class GapPlan:
    required: tuple[str, ...] = ()  # rows without these covariates are left out
    bias: float = 0.0  # that the gaps which stay filled may cause, if it is not negligible
    warnings: list[Notice] = field(default_factory=list)


def plan_gaps(roles: Roles, index: Ints, column: OutcomeColumn, choice: str) -> GapPlan:
    """`index` is the rows that have the outcome."""
    # `impute` fills the gaps in numbers, and leaves those in categories to this.
    names = [name for name, column in roles.covariates.items() if choice != "impute" or isinstance(column, Levels)]
    names += [] if choice == "drop" else roles.groups
    gaps = {name: lacks for name in names if 0 < (lacks := roles.lacks([name])[index]).sum() < len(index)}
    if choice == "drop":
        return GapPlan(tuple(gaps))
    treated = roles.treated[index]
    if choice == "indicator" or not gaps or min(treated.sum(), (~treated).sum()) < FEWEST_LEFT:
        return GapPlan()
    x, names = covariate_matrix(roles, index, with_groups=True)
    biases, error = _biases(x, names, treated, column.y[index], gaps)
    ranked = sorted(biases, key=lambda name: abs(biases[name]))
    # The smallest stay filled for as long as their biases together are negligible.
    tolerated = np.abs(np.cumsum([biases[name] for name in ranked])) <= TOLERATED_BIAS * error
    required: list[str] = []
    filled: list[str] = []
    for name in reversed(ranked[int(np.cumprod(tolerated).sum()) :]):
        has = ~roles.lacks([*required, name])[index]
        (required if _enough_left(x, ~np.isin(names, [*required, name]), has, treated) else filled).append(name)
    warnings = []
    if required:
        message = (
            f"Filling the gaps in {listed(required)} could bias the estimate, so it is learned from the rows that "
            f"have a value, weighted to stand for the {int(roles.lacks(required)[index].sum())} that do not. "
            "That assumes the same effect in both, and that no value is missing because of the outcome."
        )
        warnings.append(Notice(code="gaps_left_out", message=message, columns=required))
    if filled:
        message = (
            f"Too many rows, or a whole kind of student, lack {listed(filled)} to leave them out. "
            "The interval spans both readings: that the unknown values bore on who took part, and that they did not."
        )
        warnings.append(Notice(code="gaps_widen_interval", message=message, columns=filled))
    return GapPlan(tuple(required), sum(abs(biases[name]) for name in filled), warnings)


def _enough_left(x: Floats, known: Bools, has: Bools, treated: Bools) -> bool:
    for arm in (treated, ~treated):
        if has[arm].sum() < max(FEWEST_LEFT, SMALLEST_SHARE_LEFT * arm.sum()):
            return False
    rows = slice(None, None, 1 + len(x) // JUDGED_ROWS)
    chance = chance_of_staying(x[rows][:, known], has[rows], np.ones_like(has[rows]))
    return unrepresented(chance, treated[rows]) <= TOLERATED_SHARE


def _biases(
    x: Floats, names: list[str], treated: Bools, y: Floats, gaps: dict[str, Bools]
) -> tuple[dict[str, float], float]:
    """The bias of a regression on the filled values, were each covariate's gaps at random; and its standard error."""
    bent = [j for j, name in enumerate(names) if name in gaps and has_three_values(x[:, j])]
    owners = np.array(["", *names, *(names[j] for j in bent)])
    columns = np.column_stack([np.ones(len(y)), x, np.square(np.clip(x[:, bent], -3, 3)), treated, y - y.mean()])
    gram = columns.T @ columns
    lacking = np.array(list(gaps.values()), np.float32)
    together = lacking @ lacking.T

    def regression(gram: Floats, kept: Bools) -> Floats:
        """Of the outcome on the kept terms and the treatment; 0 for the other terms."""
        terms, slopes = np.append(np.flatnonzero(kept), len(kept)), np.zeros(len(gram) - 1)
        slopes[terms] = np.linalg.solve(gram[np.ix_(terms, terms)] + 1e-6 * np.eye(len(terms)), gram[terms, -1])
        return slopes

    everything = np.ones(len(owners), bool)
    # The estimate is these weights times the outcome.
    weights = columns[:, :-1] @ np.linalg.solve(
        gram[:-1, :-1] + 1e-6 * np.eye(len(gram) - 1), np.append(~everything, 1)
    )
    biases = {}
    for (name, lacks), shared in zip(gaps.items(), together, strict=True):
        if np.ptp(treated[~lacks] * 1):  # else one arm alone has it
            # Covariates that are lost together cannot stand in for each other.
            lost = [other for other, rows in zip(gaps, shared, strict=True) if rows > lacks.sum() / 2]
            observed = gram - (part := columns[lacks]).T @ part
            unadjusted = regression(observed, ~np.isin(owners, lost)) - regression(observed, everything)
            biases[name] = float(weights[lacks] @ part[:, :-1] @ unadjusted) / len(lost)
    residuals = columns[:, -1] - columns[:, :-1] @ regression(gram, everything)
    return biases, float(np.linalg.norm(weights * residuals))
