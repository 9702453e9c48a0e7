"""Whether an estimate can be relied on, and why not."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from propensa.diagnostics.overlap import TOLERATED_SHARE
from propensa.errors import Notice, listed
from propensa.notices import CODES, CheckName, Code
from propensa.result import BalanceRow, Effect, Estimate, OutcomeResult
from propensa.sample.arrays import TAKE_UP

FEWEST_EFFECTIVE_ROWS = 30  # the usual bound for a mean's normal approximation
FEWEST_CLUSTERS = 5  # in fewer, an arm's variance has under 4 degrees of freedom
NOTABLE_SMD = 0.1  # the convention of the matching literature
LARGE_SMD = 0.25  # the What Works Clearinghouse's bound
NOTABLE_KS, LARGE_KS = 0.1, 0.2  # the first is what an SMD of 0.25 gives; an outcome model bears more
TARGETS = {"att": "treated rows", "atc": "control rows", "ate": "rows", "ato": "rows"}


@dataclass(frozen=True)
class Support:
    """What an estimate rests on."""

    sizes: tuple[float, float]  # of each arm, in equally weighted students
    clusters: int | None  # of the arm with fewer
    dropped: int  # target rows without a comparable row
    targets: int
    safe_scores: tuple[float, float]
    extreme_share: float  # of the target rows, beyond those scores
    unrepresented: float  # the share of them of a kind that hardly ever has the outcome


def judge(estimate: Estimate, support: Support) -> None:
    own, estimate.warnings = estimate.warnings, []
    found = [*_weights(estimate, support), *_clusters(support.clusters), *_population(estimate.estimand, support)]
    add_warnings(estimate, [*found, *_balance(estimate, support), *own])


def add_warnings(estimate: Estimate, warnings: Sequence[Notice]) -> None:
    """The only place that sets `reliable`."""
    estimate.warnings = sorted([*estimate.warnings, *warnings], key=lambda warning: not _code(warning).doubt)
    estimate.reliable = not doubts(estimate.warnings)


def includes_zero(effect: Effect) -> bool:
    return effect.interval is not None and (effect.interval.lower or 0) < 0 < (effect.interval.upper or 0)


def _code(warning: Notice) -> Code:
    """A stored result may hold a code that is no longer given."""
    return CODES.get(warning.code, Code(""))


def doubts(warnings: Sequence[Notice]) -> list[str]:
    """Why these warnings make an estimate unreliable; empty if they do not."""
    return [doubt for warning in warnings if (doubt := _code(warning).doubt)]


def is_comparable(estimate: Estimate) -> bool:
    """Whether it describes nearly all its target rows."""
    return bool(estimate.interval) and all(warning.code != "many_rows_dropped" for warning in estimate.warnings)


@dataclass(frozen=True)
class Check:
    name: CheckName | None  # None for a warning that bears on no named check
    warnings: list[Notice]

    @property
    def verdict(self) -> Literal["pass", "note", "fail"]:
        return "fail" if doubts(self.warnings) else "note" if self.warnings else "pass"


def checks(outcome: OutcomeResult) -> list[Check]:
    """Those that apply to the headline, then whatever else it was warned of."""
    first, *others = outcome.estimates
    warnings = [*first.warnings, *outcome.warnings, *(outcome.propensity.warnings if outcome.propensity else [])]
    compared = is_comparable(first) and any(is_comparable(e) and e.estimand == first.estimand for e in others)
    applies = {"Balance": bool(first.balance), "Overlap": first.estimand != "ato", "Agreement": compared}
    named = [Check(name, [each for each in warnings if _code(each).check == name]) for name in get_args(CheckName)]
    unnamed = [Check(None, [warning]) for warning in warnings if not _code(warning).check]
    return [check for check in named if check.warnings or applies.get(str(check.name), True)] + unnamed


def _weights(estimate: Estimate, support: Support) -> Iterator[Notice]:
    treated, control = support.sizes
    if min(treated, control) < FEWEST_EFFECTIVE_ROWS - 1e-9:
        yield Notice(
            code="small_effective_sample",
            message=f"The comparison rests on the equivalent of {treated:.0f} treated and {control:.0f} control "
            f"students; each arm needs {FEWEST_EFFECTIVE_ROWS}. Add terms or cohorts, or try the estimand 'ato'.",
        )
    if estimate.weights:
        shares = estimate.weights.largest_share
        if (largest := max(shares.treated or 0, shares.control or 0)) > TOLERATED_SHARE + 1e-9:
            yield Notice(
                code="dominant_weight",
                message=f"One row holds {largest:.0%} of its arm's weight. Truncate the weights, or try 'ato'.",
            )


def _clusters(clusters: int | None) -> Iterator[Notice]:
    if clusters is not None and clusters < FEWEST_CLUSTERS:
        message = f"One arm lies in only {clusters} clusters; each needs {FEWEST_CLUSTERS}. Add terms or sections."
        yield Notice(code="few_clusters", message=message)


def _population(estimand: str, support: Support) -> Iterator[Notice]:
    dropped, targets, extreme_share = support.dropped, support.targets, support.extreme_share
    if support.unrepresented > TOLERATED_SHARE:
        yield Notice(
            code="unrepresented",
            message=f"{support.unrepresented:.0%} of the {TARGETS[estimand]} are of a kind that hardly ever has the "
            "outcome, so nobody can stand for them. Leave that kind out with 'where'.",
        )
    if dropped:
        yield Notice(
            code="many_rows_dropped" if dropped > TOLERATED_SHARE * targets else "rows_dropped",
            message=f"{dropped} of {targets} {TARGETS[estimand]} ({dropped / targets:.0%}) have no comparable "
            "row and were left out. The estimate describes only the matched rows; 'dropped' compares the two.",
        )
    if extreme_share > TOLERATED_SHARE:
        low, high = support.safe_scores
        where = {"att": f"above {high:.3g}", "atc": f"below {low:.3g}"}.get(
            estimand, f"outside {low:.3g} to {high:.3g}"
        )
        yield Notice(
            code="poor_overlap",
            message=f"{extreme_share:.0%} of the {TARGETS[estimand]} have a propensity score {where}: the other "
            "arm has almost nobody like them. Narrow the rows with 'where', or use the estimand 'ato'.",
        )


def _balance(estimate: Estimate, support: Support) -> Iterator[Notice]:
    # Chance alone leaves large gaps in a small sample.
    error = math.sqrt(sum(1 / max(size, 1) for size in support.sizes))
    limit = max(LARGE_SMD, 3 * error)
    worst = sorted(estimate.balance, key=lambda row: -abs(row.smd_after or 0))
    # A group's take-up holds each row's own arm, so small groups never give it like distributions.
    numbers = [row for row in estimate.balance if not row.binary and not row.covariate.endswith(TAKE_UP)]
    by_chance = error * math.sqrt(math.log(200 * len(numbers) + 1) / 2)  # Kolmogorov's, at 1% over all the numbers
    widest = max(by_chance, LARGE_KS if estimate.model else NOTABLE_KS)
    if over := [row for row in worst if abs(row.smd_after or 0) > limit]:
        yield _imbalance("imbalance", over, limit, "Tighten the caliper, or try 'entropy_balancing'.")
    elif names := [row.covariate for row in numbers if (row.ks_after or 0) > widest]:
        message = (
            f"After adjustment the arms' distributions of {listed(names)} still differ, whatever their means. Use the "
            "'ensemble' score with 'doubly_robust', and check whether a range of values decides who took part."
        )
        yield Notice(code="unlike_distributions", message=message, columns=names)
    elif over := [row for row in worst if abs(row.smd_after or 0) > NOTABLE_SMD]:
        yield _imbalance("residual_imbalance", over, NOTABLE_SMD, "That is common in small studies.")


def _imbalance(code: str, rows: list[BalanceRow], limit: float, advice: str) -> Notice:
    names = list(dict.fromkeys(row.covariate for row in rows))
    return Notice(
        code=code,
        message=f"After adjustment the arms still differ by over {limit:.2f} SD in {listed(names)} "
        f"(at most {abs(rows[0].smd_after or 0):.2f}). {advice}",
        columns=names,
    )
