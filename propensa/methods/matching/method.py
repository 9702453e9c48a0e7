"""From a matching spec to pairs, and from pairs to weights."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import logit

from propensa.arrays import Bools, Floats, Ints
from propensa.errors import InputError, Notice, listed
from propensa.kernels.matching import greedy, optimal, screen
from propensa.kernels.matching import kd_tree as tree
from propensa.kernels.matching.line import Line, Pairs, lay_out, stable_order
from propensa.methods.design import Design
from propensa.methods.matching import assignment, metric
from propensa.methods.strata import arm_sizes, crossed, scaled_by_arm
from propensa.run import Run
from propensa.sample.arrays import Sample
from propensa.spec.methods import Matching
from propensa.spec.workload import MAX_SEARCH_WORK, TREE_TERMS, search_work


def match(sample: Sample, score: Floats, method: Matching, run: Run) -> Design:
    seeking = ~sample.treated if method.estimand == "atc" else sample.treated
    scaled = score if method.distance == "propensity" else logit(score)
    width = None if method.caliper is None else method.caliper * float(scaled.std(ddof=1))
    always = [] if sample.stratum is None else [sample.stratum]
    stratum = crossed([*(sample.codes[name] for name in method.exact), *always], len(sample))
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
    weights = np.bincount(matches, 1 / received[seekers], len(sample)).astype(float) + (received > 0)
    return Design(
        scaled_by_arm(weights, sample),
        _sets(seekers, matches, received > 0),
        paired=not method.replace,
        pairs=(seekers, matches),
        caliper_width=width,
        total_distance=float(np.sum(distances)),
        warnings=_shortfall(method, line, received),
    )


def _find_pairs(line: Line, points: Floats | None, sample: Sample, method: Matching, run: Run) -> Pairs:
    # With replacement nobody competes, so the nearest rows are also the optimal ones.
    if method.algorithm == "optimal" and not method.replace:
        solve = optimal.on_score if points is None else partial(assignment.on_points, points=points, run=run)
        return _optimal_pairs(line, solve, method.ratio)
    if points is None:
        if method.replace:
            return greedy.with_replacement(line, method.ratio)
        return greedy.without_replacement(line, _turns(line, sample, method), method.ratio)
    turns = np.arange(len(line.seekers)) if method.replace else _turns(line, sample, method)
    if _suits_a_tree(sample):
        return tree.find_pairs(line, points, turns, method.ratio, method.replace, run)
    if search_work(float(np.sum(line.seekers.end - line.seekers.first)), points.shape[1]) > MAX_SEARCH_WORK:
        raise InputError(
            "method_too_slow",
            f"With the {len(sample.terms)} terms of these covariates, Mahalanobis matching has too many pairs of rows "
            "to compare. Narrow the caliper, divide the rows with 'exact', or use distance 'logit'.",
        )
    if method.replace:
        return screen.with_replacement(line, points, method.ratio, run)
    return screen.without_replacement(line, points, turns, method.ratio, run)


def _suits_a_tree(sample: Sample) -> bool:
    """Few dimensions, or mostly repeated rows. The sample is shuffled, so its first rows tell."""
    some = sample.x[:2000]
    return some.shape[1] <= TREE_TERMS or len(np.unique(some, axis=0)) < len(some) / 2


def _optimal_pairs(line: Line, solve: Callable[[Line, Ints], Pairs], ratio: int) -> Pairs:
    """The joint optimum, unless it leaves one seeker out to give another a second match."""
    copies = _affordable(line, ratio)
    joint = solve(line, copies)
    served = np.count_nonzero(np.bincount(joint[0]))
    if copies.max() == 1 or served == np.count_nonzero(copies):
        return joint
    seekers, matches = solve(line, np.minimum(copies, 1))
    if len(seekers) == served:
        return joint
    free = np.bincount(matches, minlength=len(line.pool)) == 0
    rest = line.with_pool(free)
    wanted = np.clip(copies - 1, 0, rest.seekers.end - rest.seekers.first)
    if not wanted.any():
        return seekers, matches
    more_seekers, more_matches = solve(rest, wanted)
    return np.append(seekers, more_seekers), np.append(matches, np.flatnonzero(free)[more_matches])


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
    if not shared_stratum and method.exact:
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
