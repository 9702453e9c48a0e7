"""A spec's and a result's names in words, and the paragraph that describes the methods for a paper."""

from collections.abc import Iterator, Sequence

from propensa.result import Estimate, OutcomeResult, Result
from propensa.spec import Spec
from propensa.spec.columns import Filter
from propensa.spec.methods import Matching, Method, OutcomeModel, Weighting
from propensa.spec.workload import IMPUTATIONS
from propensa_service.report.numbers import outcome_name

NAMES = {
    "aipw": "augmented weighting",
    "knn": "k-nearest neighbours",
    "svm": "support vector machine",
    "naive_bayes": "naive Bayes",
    "logistic": "logistic regression",
    "bart": "Bayesian additive regression trees (BART)",
    "ols": "least squares",
    "mlp": "a multilayer perceptron",
    "filtered": "outside the conditions set",
    "missing_treatment": "with no treatment recorded",
    "other_treatment": "in neither group",
    "missing_score": "with no propensity score",
    "missing_outcome": "with no outcome recorded",
    "missing_covariate": "without a covariate that matters",
    "repeated_row": "that repeat another row",
    "outside_common_support": "outside the common support",
    "satisfied_with_adjustment": "satisfied, with adjustment",
}
ESTIMANDS = {
    "att": "the average treatment effect on the treated (ATT)",
    "atc": "the average treatment effect on the controls (ATC)",
    "ate": "the average treatment effect (ATE)",
    "ato": "the average treatment effect in the overlap population (ATO)",
}
ADJUSTMENTS = {
    "none": "a difference in weighted means",
    "additive": "weighted regression on the treatment and the covariates",
    "interacted": "g-computation from a weighted regression with treatment interactions",
}
ERRORS = {
    "hc3": "HC3 standard errors",
    "matched_sets": "standard errors clustered on matched set",
    "m_estimation": "M-estimation standard errors",
    "influence_function": "standard errors from the influence function",
    "cluster": "cluster-robust standard errors",
    "jackknife": "leave-one-cluster-out jackknife standard errors",
}
OPERATORS = {"in": "is", "not_in": "is not", "gte": "is at least", "lte": "is at most", "not_missing": "is recorded"}


def in_words(name: str | None) -> str:
    return NAMES.get(str(name), (name or "").replace("_", " "))


def method_name(estimate: Estimate) -> str:
    """A name that the analyst chose stays as it is."""
    return in_words(estimate.name).capitalize() if estimate.name == estimate.method else estimate.name


def joined(items: Sequence[str]) -> str:
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def condition(test: Filter) -> str:
    return f"{test.column} {OPERATORS[test.op]} {', '.join(map(str, test.operands))}".rstrip()


def _scores(spec: Spec, outcome: OutcomeResult) -> str:
    asked, fit = spec.propensity, outcome.propensity
    if asked.model == "column":
        return f"Propensity scores were supplied in the column {asked.column}."
    if asked.model == "ensemble" and fit and fit.model == "ensemble":
        learners = joined([in_words(learner.name) for learner in fit.learners if not learner.error])
        stack = "a convex combination" if fit.meta_learner == "convex" else "a random forest"
        return f"Propensity scores came from an ensemble of {learners}, stacked on held-out predictions by {stack}."
    ridge = " with a ridge penalty" if asked.model == "logistic" and asked.penalty else ""
    return f"Propensity scores were estimated by {in_words(fit.model if fit else asked.model)}{ridge}."


def _weighting(method: Weighting) -> str:
    if method.estimand == "ato":
        return "overlap weighting"
    text = f"{'stabilised ' if method.stabilize and method.estimand == 'ate' else ''}inverse probability weighting"
    if limits := method.truncate:
        text += f" (weights truncated to the {limits.scale}s {limits.lower:g} to {limits.upper:g})"
    return text


def _matching(method: Matching) -> str:
    distance = {"logit": "the logit of the score", "propensity": "the score"}.get(method.distance)
    details = ["with replacement" if method.replace else "without replacement"]
    details += [f"caliper {method.caliper:g} SD" if method.caliper else "no caliper"]
    details += [f"exact on {joined(method.exact)}"] if method.exact else []
    return (
        f"1:{method.ratio} {method.algorithm} matching on {distance or 'Mahalanobis distance'} ({', '.join(details)})"
    )


def _design(method: Method) -> str:
    match method:
        case Weighting():
            return _weighting(method)
        case Matching():
            return _matching(method)
        case OutcomeModel():
            return f"predicting each student's counterfactual outcome with {in_words(method.learner)}"
    return {
        "doubly_robust": f"a doubly robust estimator ({NAMES['bart']} on the covariates and the score, corrected by "
        "score weights calibrated to balance)",
        "aipw": f"cross-fitted augmented inverse probability weighting, with {NAMES['bart']} as the outcome model",
        "subclassification": "subclassification on the score",
        "coarsened_exact": "coarsened exact matching",
    }.get(method.type, in_words(method.type))


def _method(method: Method, estimate: Estimate, estimand: str) -> str:
    text = _design(method) + ("" if estimate.estimand == estimand else f" for the {estimate.estimand.upper()}")
    if estimate.adjustment:
        text += f", followed by {ADJUSTMENTS[estimate.adjustment]}"
    return text + (f", with {ERRORS[estimate.error_method]}" if estimate.error_method in ERRORS else "")


def _missing_data(spec: Spec, outcome: OutcomeResult) -> Iterator[str]:
    reasons = {entry.reason for entry in outcome.sample.excluded} if outcome.sample else set()
    if outcome.sample and outcome.sample.represented:
        lacking = ["the outcome"] * ("missing_outcome" in reasons)
        lacking += [name for each in outcome.warnings if each.code == "gaps_left_out" for name in each.columns]
        yield f"Records with {joined(lacking)} were weighted to stand for those without, by inverse probability."
    elif "missing_outcome" in reasons:
        yield "So were those without the outcome."
    yield {
        "impute": f"Gaps in numeric covariates were imputed {IMPUTATIONS} times, and pooled by Rubin's rules.",
        "drop": "Records with a gap in a covariate were excluded.",
    }.get(spec.missing_covariates, "Any other gaps in covariates were handled by the missing-indicator method.")


def methods_paragraph(result: Result) -> str:
    """From what ran for the first outcome with an answer, which may differ from what was asked."""
    spec = result.provenance.spec
    answered = [o for o in result.outcomes if any(found.estimate is not None for found in o.estimates)]
    answered = [outcome for outcome in answered if outcome.role == "outcome"]
    if not answered:
        return ""
    outcome = answered[0]
    ran = [(m, e) for m, e in zip(spec.planned_methods(), outcome.estimates, strict=True) if e.estimate is not None]
    estimand = ran[0][1].estimand
    first, *others = (_method(method, estimate, estimand) for method, estimate in ran)
    within = [name for warning in outcome.warnings if warning.code == "compared_within" for name in warning.columns]
    sentences = [
        f"We estimated {ESTIMANDS[estimand]} of {spec.treatment.column} on "
        f"{joined([outcome_name(each) for each in answered])}, adjusting for {joined(spec.covariates)}.",
        f"The analysis was limited to records where {joined([*map(condition, spec.where)])}." if spec.where else "",
        "Records without the treatment were excluded.",
        *_missing_data(spec, outcome),
        f"Students were compared within {joined(within)}." if within else "",
        _scores(spec, outcome),
        "Records outside the scores' common support were dropped." if spec.common_support else "",
        f"The effect was estimated by {first}.",
        f"As a check, it was also estimated by {'; and by '.join(others)}." if others else "",
        f"Standard errors allow for clustering by {spec.cluster}." if spec.cluster else "",
        "Balance was assessed by standardised mean differences." if any(e.balance for _, e in ran) else "",
        f"The analysis was repeated within each level of {joined(spec.split_columns())}, and the levels' effects were "
        "compared by a Wald test." if spec.split_columns() else "",
        "Adjusted p-values follow Benjamini and Hochberg." if spec.subgroups or len(answered) > 1 else "",
        "A causal reading assumes that no unmeasured factor drives both treatment and outcome.",
        f"The analysis used Propensa {result.provenance.versions['propensa']} with seed {spec.seed}.",
    ]  # fmt: skip
    return " ".join(filter(None, sentences))
