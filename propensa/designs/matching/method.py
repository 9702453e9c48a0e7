"""From a matching spec to pairs, and from pairs to weights."""

import numpy as np
from scipy.special import logit

from propensa.arrays import Bools, Floats, Ints
from propensa.designs.design import Design
from propensa.designs.matching import assignment, greedy, mahalanobis, metric, optimal
from propensa.designs.matching.line import Line, Pairs, lay_out, stable_order
from propensa.designs.strata import arm_sizes, averaging_one, crossed
from propensa.errors import InputError, Notice, listed
from propensa.run import Run
from propensa.sample.arrays import Sample
from propensa.spec import Matching


def match(sample: Sample, score: Floats, method: Matching, run: Run) -> Design:
    seeking = ~sample.treated if method.estimand == "atc" else sample.treated
    scaled = score if method.distance == "propensity" else logit(score)
    width = None if method.caliper is None else method.caliper * float(scaled.std(ddof=1))
    stratum = crossed((sample.codes[name] for name in method.exact), len(sample))
    line = lay_out(scaled, seeking, stratum, np.inf if width is None else width)
    if not np.any(line.seekers.end > line.seekers.first):
        raise _no_matches(method, shared_stratum=bool(np.minimum(*arm_sizes(stratum, seeking)).any()))

    points = metric.coordinates(sample) if method.distance == "mahalanobis" else None
    found = _find_pairs(line, points, sample, method, run)
    seekers, matches = line.seekers.positions[found[0]], line.pool.positions[found[1]]
    if points is None:
        distances = np.abs(line.seekers.score[found[0]] - line.pool.score[found[1]])
    else:  # a coordinate at a time, as there may be many more pairs than rows
        distances = np.sqrt(sum((column[seekers] - column[matches]) ** 2 for column in points.T))

    received = np.bincount(seekers, minlength=len(sample))
    weights = np.bincount(matches, 1 / received[seekers], len(sample)) + (received > 0)
    return Design(
        averaging_one(weights, sample.treated),
        _sets(seekers, matches, received > 0),
        paired=not method.replace,
        pairs=(seekers, matches),
        caliper_width=width,
        total_distance=float(np.sum(distances)),
        warnings=_shortfall(method, line, received),
    )


def _find_pairs(line: Line, points: Floats | None, sample: Sample, method: Matching, run: Run) -> Pairs:
    if method.replace:  # nobody competes, so the nearest rows are also the optimal ones
        if points is None:
            return greedy.with_replacement(line, method.ratio)
        return mahalanobis.with_replacement(line, points, method.ratio, run)
    if method.algorithm == "optimal":
        copies = _affordable(line, method.ratio)
        return optimal.on_score(line, copies) if points is None else assignment.on_points(line, points, copies, run)
    turns = _turns(line, sample, method)
    if points is None:
        return greedy.without_replacement(line, turns, method.ratio)
    return mahalanobis.without_replacement(line, points, turns, method.ratio, run)


def _turns(line: Line, sample: Sample, method: Matching) -> Ints:
    """The seekers in the order in which they choose."""
    seekers = line.seekers
    if method.order == "largest":  # the likeliest to be in their own arm have the fewest rows near them
        return stable_order(seekers.score if method.estimand == "atc" else -seekers.score)
    # The sample is already a seeded shuffle.
    return np.argsort(sample.rows[seekers.positions] if method.order == "data" else seekers.positions)


def _affordable(line: Line, ratio: int) -> Ints:
    """Matches for each seeker to seek: no more than its stratum has for everyone, or than it can reach."""
    seekers = line.seekers
    competing = np.bincount(seekers.stratum)
    available = np.bincount(line.pool.stratum, minlength=len(competing))
    each = available[seekers.stratum] // competing[seekers.stratum]
    return np.minimum(np.clip(each, 1, ratio), seekers.end - seekers.first)


def _sets(seekers: Ints, matches: Ints, matched: Bools) -> Ints:
    """One set a matched seeker. A row that serves several is listed in the last of them."""
    sets = np.where(matched, np.cumsum(matched) - 1, -1)
    np.maximum.at(sets, matches, sets[seekers])
    return sets


def _arm_names(method: Matching) -> tuple[str, str]:
    return ("controls", "treated rows") if method.estimand == "atc" else ("treated rows", "controls")


def _no_matches(method: Matching, shared_stratum: bool) -> InputError:
    seekers, pool = _arm_names(method)
    if not shared_stratum:
        return InputError(
            "no_matches",
            f"No {seekers} share their values of {listed(method.exact)} with any {pool}. "
            "Match exactly on fewer or coarser columns.",
            columns=method.exact,
        )
    return InputError(
        "no_matches",
        f"No {seekers} have {pool} within the caliper of {method.caliper:g} SDs"
        f"{' and the same exact values' if method.exact else ''}. Widen the caliper, or check whether a "
        "covariate all but decides who is treated.",
    )


def _shortfall(method: Matching, line: Line, received: Ints) -> tuple[Notice, ...]:
    """Say when the pool cannot give what was asked. Unmatched seekers are reported with the estimate."""
    seekers, pool = _arm_names(method)
    average = received.sum() / np.count_nonzero(received)
    if len(line.pool) < len(line.seekers) and not method.replace:
        code, cause = "small_pool", f"There are fewer {pool} than {seekers}, so some {seekers} get no match"
        cause += f" and a ratio of {method.ratio} cannot be met" if method.ratio > 1 else ""
        return (Notice(code=code, message=f"{cause}. Set 'replace' to true, or use 'weighting'."),)
    if average == method.ratio:
        return ()
    message = (
        f"There are too few eligible {pool} for a ratio of {method.ratio}: matched {seekers} have "
        f"{average:.2f} each on average, and the weights allow for that."
    )
    return (Notice(code="ratio_reduced", message=message),)
