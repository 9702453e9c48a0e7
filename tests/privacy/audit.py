"""Every count of students that a reader can take from one result, directly or by arithmetic.

It works on the JSON, and shares no code with the masking.
"""

import math
from itertools import combinations

ARMS = ("treated", "control")


def _known(*figures):
    return all(figure is not None for figure in figures)


def _size(counts, arm):
    return (counts or {}).get(arm)


def _split(name, share, rows):
    if _known(share, rows):
        yield name, share * rows
        yield f"rest of {name}", (1 - share) * rows


def _walk(node):
    if isinstance(node, dict):
        yield node
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _walk(child)


def _stated(result):
    for node in _walk(result["outcomes"]):
        for name in (*ARMS, "rows", "capped"):
            value = node.get(name)
            if isinstance(value, int):
                yield name, value
            elif "edges" in node and value:
                yield from (("bin", count) for count in value)


def _sizes(scope, arm):
    """Every way to the arm's size: stated, or added up."""
    yield _size(scope["sample"], arm)
    for estimate in scope["estimates"]:
        if _known(used := _size(estimate["used"], arm), unused := _size(estimate["unmatched"], arm)):
            yield used + unused


def _size_of(scope, arm):
    return next((size for size in _sizes(scope, arm) if size is not None), None)


def _shares(row, stage, denominator):
    """Both arms' shares, where one is given and the SMD gives the other."""
    treated, control, smd = (row[f"{name}_{stage}"] for name in ("mean_treated", "mean_control", "smd"))
    base = row["mean_treated_before"]
    if _known(smd, base) and denominator == "treated" and 0 < base < 1 and _known(treated) != _known(control):
        gap = smd * math.sqrt(base * (1 - base))
        return (treated, treated - gap) if control is None else (control + gap, control)
    return treated, control


def _balance(estimate, i, arm, whole):
    used, effective = _size(estimate["used"], arm), _size(estimate["effective_sample_size"], arm)
    even = _known(used, effective, whole) and math.isclose(used, effective)
    totals, kept = {}, {}
    for row in estimate["balance"]:
        if not row["binary"]:
            continue
        before, after = (_shares(row, stage, estimate["smd_denominator"])[i] for stage in ("before", "after"))
        yield from _split("level", before, whole)
        if even or (row[f"mean_{arm}_after"] is not None) or (_known(whole) and used != whole):
            yield from _split("level used", after, used)
        if even and _known(before, after):
            shown = kept.setdefault(row["covariate"], [0, 0])
            shown[:] = shown[0] + before, shown[1] + after
            yield "level dropped", before * whole - after * used
            yield "rest dropped", (1 - before) * whole - (1 - after) * used
        if _known(before, whole):
            totals[row["covariate"]] = totals.get(row["covariate"], 0) + before
    yield from (("levels not shown", (1 - total) * whole) for total in totals.values() if total < 1)
    for before, after in (shares for shares in kept.values() if shares[0] < 1):
        yield "levels used, not shown", (1 - after) * used
        yield "levels dropped, not shown", (1 - before) * whole - (1 - after) * used


def _estimates(scope, binary, outside):
    for i, arm in enumerate(ARMS):
        rows = _size_of(scope, arm)
        whole = rows + outside[arm] if _known(rows, outside[arm]) else None
        for estimate in scope["estimates"]:
            used = _size(estimate["used"], arm)
            yield from _balance(estimate, i, arm, whole)
            if _known(rows, used):
                yield "not used", rows - used
            if binary:
                yield from _split("events used", _size(estimate["means"], arm), used)
            if estimate["estimand"] == ("att", "atc")[i] and _known(whole, used):
                for row in estimate["dropped"]:
                    yield "described as dropped", whole - used
                    yield from _split("dropped", row["mean_dropped"] if row["binary"] else None, whole - used)
                effects = estimate["individual_effects"] or {}
                if effects.get("histogram") and not any(outside.values()):
                    yield "without an effect", rows - sum(effects["histogram"][arm])


def _outcome(outcome, common_support):
    overlap = (outcome["propensity"] or {}).get("overlap") or {}
    outside = {arm: _size(overlap.get("outside_support"), arm) if common_support else 0 for arm in ARMS}
    binary = outcome["kind"] == "binary"
    yield from _estimates(outcome, binary, outside)
    for arm in ARMS:
        rows = _size_of(outcome, arm)
        if rows is None:
            continue
        if overlap.get("histogram"):
            yield "scored but not kept", sum(overlap["histogram"][arm]) - rows
        if binary and outcome["unadjusted"]:
            yield from _split("events", _size(outcome["unadjusted"]["means"], arm), rows)
        for variable in (outcome["explanation"] or {}).get("covariates", []):
            binned = sum(variable["histogram"][arm]) if variable["histogram"] else 0
            if (shown := binned + sum(level[arm] for level in variable["levels"])) and (binned or not variable[arm]):
                yield "not in the distribution", rows - shown
        for subgroup in outcome["subgroups"]:
            yield "levels without a size", rows - sum(_size_of(level, arm) or 0 for level in subgroup["levels"])
    for subgroup in outcome["subgroups"]:
        for level in subgroup["levels"]:
            yield from _estimates(level, binary, dict.fromkeys(ARMS, 0))


def _across(one, other):
    sizes = [[_size_of(outcome, arm) for arm in ARMS] for outcome in (one, other)]
    if not _known(*sizes[0], *sizes[1]):
        return
    yield from (("between outcomes", a - b) for a, b in zip(*sizes, strict=True))
    told = [[entry["rows"] for entry in outcome["sample"]["excluded"]] for outcome in (one, other)]
    if _known(*told[0]) or _known(*told[1]):
        totals = [sum(size) + sum(filter(None, rows)) for size, rows in zip(sizes, told, strict=True)]
        yield "exclusions not shown", totals[0] - totals[1]


def small_counts(result, least):
    """What each is a count of."""
    counts = list(_stated(result))
    for outcome in result["outcomes"]:
        counts += _outcome(outcome, result["provenance"]["spec"]["common_support"])
    for pair in combinations(result["outcomes"], 2):
        counts += _across(*pair)
    return {name for name, count in counts if 1e-4 < abs(count) < least - 1e-4}


def extremes(result):
    """Figures that belong to one student."""
    found = [node.get(name) for node in _walk(result["outcomes"]) for name in ("minimum", "maximum", "common_support")]
    found += [share for node in _walk(result["outcomes"]) for share in node.get("largest_share", {}).values()]
    return [figure for figure in found if figure is not None]


def numbers(result):
    for node in _walk(result["outcomes"]):
        yield from (value for value in [*node.values(), *node.get("edges", [])] if isinstance(value, float))
