"""The finding in one plain paragraph. It is built from the result alone, so it can be rebuilt after masking."""

import math
from collections.abc import Sequence

from propensa.diagnostics.verdict import checks, doubts, includes_zero
from propensa.errors import Notice, listed
from propensa.result import Effect, Estimate, OutcomeResult, Subgroup
from propensa.spec import Spec

POPULATIONS = {
    "att": "students who took part",
    "atc": "students who did not take part",
    "ate": "students analysed",
    "ato": "students who could have gone either way",
}


def summarize(
    spec: Spec, outcomes: Sequence[OutcomeResult], warnings: Sequence[Notice] = (), *, rounded: bool = False
) -> str:
    sentences = []
    described = False
    for outcome in (outcome for outcome in outcomes if outcome.role == "outcome"):
        first = outcome.estimates[0] if outcome.estimates else None
        if first is None or first.estimate is None:
            sentences.append(_no_headline(outcome, first))
            continue
        sentences += [
            _finding(spec, outcome, first, "about " * rounded),
            _chance(outcome, first),
            _trust(outcome, first),
        ]
        sentences += [_lost(outcome, first), *map(_gap_between_levels, outcome.subgroups), _trend(outcome, first)]
        sentences += [each.message for each in first.warnings if each.code == "rounded_coarsely"]
        if not described:  # the first answer is told in full
            sentences += [*map(_handling, outcome.warnings), _raw_gap(outcome, first), _hidden_confounding(first)]
            described = True
    return " ".join(filter(None, [*sentences, *map(_placebo, outcomes), *map(_handling, warnings)]))


def _handling(warning: Notice) -> str:
    """What was done with the rows, where a reader could not guess it."""
    columns = listed(warning.columns)
    return {
        "blanks_excluded": f"Rows with a blank in {columns} were left out; if a blank means no, set 'blank'.",
        "blanks_counted": f"A blank in {columns} was taken to mean no.",
        "repeated_rows": "Many rows were exact copies, as after a join, and each was counted once.",
        "compared_within": f"Students were compared within their {columns}.",
        "gaps_left_out": f"The effect was learned from students who have {columns}, and assumed alike for the rest.",
        "gaps_widen_interval": f"The interval is wider because many students lack {columns}.",
        "left_out_columns": f"Adjusting for {columns} would change the answer: add it if it came first.",
    }.get(warning.code, "")


def _placebo(outcome: OutcomeResult) -> str:
    if outcome.role != "placebo":
        return ""
    if not outcome.estimates or outcome.estimates[0].estimate is None:
        return f"The placebo '{outcome.column}' could not be checked."
    verdict = "show no clear difference" if includes_zero(outcome.estimates[0]) else "differ"
    return f"In the placebo '{outcome.column}', which came before the treatment, the adjusted groups {verdict}."


def _trend(outcome: OutcomeResult, estimate: Estimate) -> str:
    slope = outcome.periods and outcome.periods.trend
    if not outcome.periods or not slope or slope.estimate is None:
        return ""
    if includes_zero(slope):
        return f"No trend in the effect over '{outcome.periods.column}' was detected."
    amount = _amount(abs(slope.estimate), outcome, estimate)
    direction = "rises" if slope.estimate > 0 else "falls"
    return f"The effect {direction} by {amount} from one '{outcome.periods.column}' to the next."


def standard_error(effect: Effect) -> float | None:
    """Or, where that is masked, about a quarter of the interval."""
    if effect.std_error or not effect.interval:
        return effect.std_error
    return ((effect.interval.upper or 0) - (effect.interval.lower or 0)) / 4


def _amount(value: float, outcome: OutcomeResult, estimate: Estimate, unit: bool = True) -> str:
    """With as many digits as the standard error supports."""
    binary = outcome.kind == "binary"
    scale = 100 if binary else 1
    error = scale * (standard_error(estimate) or abs(value) or 1)
    digits = min(max(1 - math.floor(math.log10(error)), 0), 12)
    return f"{scale * value:z,.{digits}f}" + (" percentage points" if binary and unit else "")


def _no_headline(outcome: OutcomeResult, first: Estimate | None) -> str:
    error = outcome.error or (first and first.error)
    if not error:
        return f"The estimate for '{outcome.column}' is withheld, because it would describe too few students."
    if outcome.error or first is None:
        return f"There is no estimate for '{outcome.column}'. {error.message}"
    return f"For '{outcome.column}' the first method, '{first.name}', failed; see the others. {error.message}"


def _finding(spec: Spec, outcome: OutcomeResult, estimate: Estimate, about: str) -> str:
    value, population = estimate.estimate or 0, POPULATIONS[estimate.estimand]
    who = f"the {population}"
    counts = estimate.used if estimate.population == "matched" else outcome.sample
    everyone = outcome.sample and outcome.sample.represented
    counts = everyone if everyone and estimate.population == "all" else counts
    if counts and counts.treated and counts.control and estimate.estimand != "ato":
        size = {"att": counts.treated, "atc": counts.control}.get(estimate.estimand, counts.treated + counts.control)
        who = f"{about or 'the '}{size:,} {'records of ' * _warns(outcome, 'clustered_by_student')}{population}"
    if not everyone and outcome.sample and any(each.reason == "missing_outcome" for each in outcome.sample.excluded):
        who += f" (of those with a known '{outcome.column}')"
    if spec.missing_covariates == "drop":
        who += " (of those with no gap in a covariate)"
    if estimate.population != "all":
        who += " and had a comparable peer" if estimate.estimand in ("att", "atc") else " that had a comparable peer"
    what = f"'{outcome.column}'"
    if outcome.kind == "binary":
        what = f"the share with {what}" + (f" = '{outcome.event}'" if outcome.event else "")
    sentence = (
        f"For {who}, the estimated effect of '{spec.treatment.column}' is to "
        f"{'raise' if value > 0 else 'lower' if value else 'change'} {what} "
        f"by {about}{_amount(abs(value), outcome, estimate)}"
    )
    if estimate.interval:
        limits = estimate.interval.lower or 0, estimate.interval.upper or 0
        lower, upper = (_amount(limit, outcome, estimate, unit=False) for limit in limits)
        sentence += f" (95% interval of the change: {lower} to {upper})"
    return sentence + "."


def _chance(outcome: OutcomeResult, estimate: Estimate) -> str:
    if not includes_zero(estimate):
        return ""
    sentence = "The interval includes zero, which does not show that there is no effect"
    if smallest := estimate.minimum_detectable_effect:
        sentence += (
            f": this study could only be expected to detect one of {_amount(smallest, outcome, estimate)} or more"
        )
    return sentence + "."


def _trust(outcome: OutcomeResult, estimate: Estimate) -> str:
    if not estimate.reliable:
        return f"Do not rely on this estimate: {'; '.join(doubts(estimate.warnings)) or 'see its warnings'}."
    verdicts = {check.name: check.verdict for check in checks(outcome)}
    names = ", ".join(name.lower() for name in ("Balance", "Overlap") if name in verdicts)
    passed = f"It passes the checks of {names} and sample size" if names else "Its sample is large enough"
    if verdicts.get("Agreement", "pass") != "pass":
        return f"{passed}, but the methods disagree, so the answer depends on the model."
    return f"{passed}."


def _warns(outcome: OutcomeResult, code: str) -> bool:
    return any(warning.code == code for warning in outcome.warnings)


def _lost(outcome: OutcomeResult, estimate: Estimate) -> str:
    bounds = estimate.bounds
    # Narrower ones would read as more precise than the estimate is.
    if bounds and (bounds.upper or 0) - (bounds.lower or 0) > (standard_error(estimate) or 0):
        lower, upper = (_amount(limit or 0, outcome, estimate, unit=False) for _, limit in bounds)
        return f"More of one group lack '{outcome.column}'; depending on who, the change is {lower} to {upper}."
    if not _warns(outcome, "outcomes_missing"):
        return ""
    return f"Many students have no '{outcome.column}', which biases the estimate if taking part changes who has one."


def _gap_between_levels(subgroup: Subgroup) -> str:
    p = subgroup.tests[0].p_value_adjusted
    if p is None:
        return ""
    if p <= 0.05:
        return f"The effect differs by '{subgroup.column}'."
    return f"No difference in the effect by '{subgroup.column}' was detected."


def _raw_gap(outcome: OutcomeResult, estimate: Estimate) -> str:
    if not outcome.unadjusted or outcome.unadjusted.estimate is None:
        return ""
    gap = _amount(outcome.unadjusted.estimate, outcome, estimate)
    return f"The raw gap, which ignores who chose to take part, is {gap}."


def _hidden_confounding(estimate: Estimate) -> str:
    found = estimate.sensitivity
    if not found or found.robustness_value is None:
        return "It assumes that the covariates hold everything that drives both taking part and the outcome."
    sentence = (
        f"An unmeasured factor would erase the estimate if it explained {found.robustness_value:.1%} of what the "
        "covariates leave unexplained in both taking part and the outcome"
    )
    if found.e_value is not None:
        sentence += f" (E-value {found.e_value:.2f})"
    if found.benchmark:
        survives = (found.benchmark.adjusted_estimate or 0) * (estimate.estimate or 0) > 0
        verdict = "would not be enough" if survives else "would be enough"
        sentence += f"; one as strong as {listed([found.benchmark.covariate])} {verdict}"
    return sentence + "."
