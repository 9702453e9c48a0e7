"""One set of rows' estimates, without what would count or describe a few of those rows."""

from propensa.privacy.balance import Use, mask_balance, mask_dropped
from propensa.privacy.cells import Arms, Scope, arms, rounded
from propensa.privacy.distributions import has_small_bin, mask_distribution, mask_values, mask_weighted_scores
from propensa.privacy.notices import mask_notice, mask_notices
from propensa.result import ArmCounts, ArmFigures, Estimate, Histogram, IndividualEffects, WeightSummary

RATES = ("means", "risk_ratio", "odds_ratio")
# Each of these holds the number of rows used, or gives it back by one division.
SIZES = ("effective_sample_size", "weights", "matching", "additional_events", "degrees_of_freedom")
PRECISE = ("std_error", "p_value", "p_value_adjusted", "minimum_detectable_effect", "sensitivity", "effect_size")


def withheld(estimate: Estimate) -> Estimate:
    return Estimate(
        name=estimate.name,
        method=estimate.method,
        estimand=estimate.estimand,
        error=estimate.error and mask_notice(estimate.error),
        suppressed=estimate.error is None,
    )


def has_rare_events(estimate: Estimate, scope: Scope) -> bool:
    """Or few values other than the usual one, which a mean and an SD would describe."""
    if not scope.binary or not estimate.means:
        return scope.cells.small(estimate.outcome_exceptions or 0)
    return any(map(scope.cells.splits_off_few, arms(estimate.means), arms(estimate.used)))


def must_withhold(estimate: Estimate, scope: Scope) -> bool:
    if estimate.error or estimate.suppressed or scope.cells.small(*scope.kept, *arms(estimate.used)):
        return True
    # A plain difference of two shares and its standard error give both shares back.
    return estimate.adjustment == "none" and (scope.rare_events or has_rare_events(estimate, scope))


def mask_estimates(estimates: list[Estimate], scope: Scope, scores: Histogram | None = None) -> list[Estimate]:
    """`scores` is the unweighted histogram of the same rows."""
    masked = []
    sizes: list[Arms] = [scope.whole, scope.kept]  # already told
    subsets = int(scope.whole != scope.kept)  # whose means could be subtracted from each other
    for estimate in estimates:
        if must_withhold(estimate, scope):
            masked.append(withheld(estimate))
            continue
        use = Use.of(estimate, scope)
        counts = scope.counts and not any(scope.cells.near(use.used, told) for told in sizes)
        if counts:
            sizes.append(use.used)
        means = not use.drops_evenly or (counts and not subsets)
        subsets += means and use.drops_evenly
        masked.append(_mask(estimate, scope, use, scores, counts, means))
    return masked


def _mask(estimate: Estimate, scope: Scope, use: Use, scores: Histogram | None, counts: bool, means: bool) -> Estimate:
    cells = scope.cells
    masked = estimate.model_copy(update={"outcome_exceptions": None})
    masked.warnings = mask_notices(estimate.warnings)
    few_effective = min(arms(estimate.effective_sample_size or estimate.used)) < cells.least
    masked.balance = mask_balance(estimate, scope, use, means and not few_effective)
    masked.dropped = mask_dropped(estimate, masked.balance) if counts and means else []
    masked.score_histogram = mask_weighted_scores(estimate.score_histogram, scores, cells)
    masked.weights = _weights(estimate.weights, scope, use)
    masked.individual_effects = _individual_effects(estimate, scope, counts)

    rates = (scope.event_rates, arms(estimate.means)) if scope.event_rates else ()
    rare = scope.rare_events or has_rare_events(estimate, scope)
    if rare or few_effective or not (means and scope.counts) or use.exposes_dropped(cells, *rates):
        _hide_rates(masked, scope)
    if few_effective:
        masked.effective_sample_size = masked.weights = None
    if not counts:
        _hide_sizes(masked)
    return masked


def _hide_rates(masked: Estimate, scope: Scope) -> None:
    for name in RATES:
        setattr(masked, name, None)
    if scope.binary or scope.rare_events:  # the effect size and the E-value hold the same rates, or the SD
        masked.effect_size = None
        if masked.sensitivity:
            masked.sensitivity = masked.sensitivity.model_copy(update={"e_value": None, "e_value_interval": None})


def _hide_sizes(masked: Estimate) -> None:
    masked.used = ArmCounts(treated=None, control=None)
    masked.unmatched = masked.unmatched and ArmCounts(treated=None, control=None)
    for name in SIZES:
        setattr(masked, name, None)
    coarse = rounded(masked.model_copy(update={"balance": []}))
    for name in (*PRECISE, *(("estimate", "interval") if masked.adjustment == "none" else ())):
        setattr(masked, name, getattr(coarse, name))


def _weights(weights: WeightSummary | None, scope: Scope, use: Use) -> WeightSummary | None:
    return weights and WeightSummary(
        treated=mask_distribution(weights.treated, use.used[0], scope.cells),
        control=mask_distribution(weights.control, use.used[1], scope.cells),
        largest_share=ArmFigures(treated=None, control=None),
        capped=scope.cells.shown(weights.capped),
    )


def _individual_effects(estimate: Estimate, scope: Scope, counts: bool) -> IndividualEffects | None:
    found, cells = estimate.individual_effects, scope.cells
    if not found or not found.histogram:
        return None
    paired = estimate.method == "matching"
    # Differences of a binary outcome take so few values that their mean and SD count each.
    if scope.rare_events or (scope.binary and paired and has_small_bin(found.histogram, cells)):
        return None
    rows = sum(found.histogram.treated) + sum(found.histogram.control)
    exact = counts if paired else scope.counts
    masked = IndividualEffects(
        **dict(mask_distribution(found, rows, cells)),
        observed_minus_counterfactual_sd=found.observed_minus_counterfactual_sd,
        histogram=mask_values(found.histogram, cells, exact),
    )
    share = found.share_positive
    if share is not None and not cells.splits_off_few(share, rows):
        # In steps of `least` rows or more: the exact count less the bins above zero would be part of a bin.
        steps = next((steps for steps in (100, 50, 20, 10, 5) if rows >= steps * cells.least), 0)
        masked.share_positive = round(share * steps) / steps if steps else None
    return masked if exact else rounded(masked).model_copy(update={"histogram": masked.histogram})
