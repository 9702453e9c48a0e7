"""A whole result, masked. The outcomes are judged together, since one's counts can be subtracted from another's."""

from collections.abc import Iterator

from propensa.privacy.balance import hidden_levels
from propensa.privacy.cells import Arms, Cells, Scope, add, arms, rounded
from propensa.privacy.distributions import mask_scores
from propensa.privacy.estimates import mask_estimates, must_withhold, withheld
from propensa.privacy.explanation import mask_explanation
from propensa.privacy.inputs import mask_spec
from propensa.privacy.notices import mask_notice, mask_notices, masking_notice
from propensa.privacy.subgroups import level_scopes, mask_levels
from propensa.result import (
    ArmCounts,
    Effect,
    Exclusion,
    Headline,
    OutcomeResult,
    Overlap,
    PropensityFit,
    Result,
    SampleCounts,
)
from propensa.spec import Spec
from propensa.summary import summarize

OWN_REASONS = ("missing_outcome", "outside_common_support")  # the other reasons are the same for every outcome


def mask_result(result: Result, min_cell: int) -> Result:
    """A copy in which nothing describes fewer than `min_cell` rows, or lets such a count be worked out."""
    spec, cells = result.provenance.spec, Cells(min_cell)
    outcomes = [_own_copy(outcome) for outcome in result.outcomes]
    scopes = list(_scopes(outcomes, spec, cells))
    levels = [
        [level_scopes(subgroup, scope, spec.common_support) for subgroup in outcome.subgroups]
        for outcome, scope in zip(outcomes, scopes, strict=True)
    ]
    _withhold_estimates(outcomes, scopes, levels)
    # One outcome's rows and exclusions add up to the same total as another's.
    exclusions = not any(
        scope.counts and cells.small(_missing(outcome)) for outcome, scope in zip(outcomes, scopes, strict=True)
    )
    masked = [_mask_outcome(*each, exclusions) for each in zip(outcomes, scopes, levels, strict=True)]
    spec = mask_spec(spec, rows_are_many=any(outcome.headline for outcome in masked))
    return Result(
        format_version=result.format_version,
        summary=summarize(spec, masked),
        outcomes=masked,
        warnings=[*mask_notices(result.warnings), masking_notice(min_cell)],
        provenance=result.provenance.model_copy(update={"spec": spec}),
    )


def _own_copy(outcome: OutcomeResult) -> OutcomeResult:
    """Down to the estimates, which is as far as masking writes. A deep copy would take most of the time."""
    copy = outcome.model_copy(update={"subgroups": [subgroup.model_copy() for subgroup in outcome.subgroups]})
    copy.estimates = [estimate.model_copy() for estimate in copy.estimates]
    for subgroup in copy.subgroups:
        subgroup.levels = [
            level.model_copy(update={"estimates": [estimate.model_copy() for estimate in level.estimates]})
            for level in subgroup.levels
        ]
    return copy


def _missing(outcome: OutcomeResult) -> int:
    excluded = outcome.sample.excluded if outcome.sample else []
    return sum(entry.rows or 0 for entry in excluded if entry.reason == "missing_outcome")


def _scopes(outcomes: list[OutcomeResult], spec: Spec, cells: Cells) -> Iterator[Scope]:
    told: list[Arms] = []
    described: object = None  # the one set of rows whose means are shown
    for outcome in outcomes:
        overlap = outcome.propensity and outcome.propensity.overlap
        outside = arms(overlap.outside_support) if overlap and spec.common_support else (0, 0)
        kept = arms(outcome.sample)
        whole = add([kept, outside])
        # Where students appear in several rows, the clusters count them.
        students = outcome.sample.clusters if outcome.sample and not spec.cluster else None
        if cells.small(students or 0):
            kept = (min(kept[0], students or 0), min(kept[1], students or 0))
        counts = not cells.small(*kept, *outside) and not any(
            cells.near(ours, theirs) for ours in (whole, kept) for theirs in told
        )
        told += [whole, kept] if counts else []
        rows = (whole, kept, overlap and overlap.histogram)
        if described is None and counts and overlap:
            described = rows
        binary = outcome.kind == "binary"
        rates = arms(outcome.unadjusted.means) if binary and outcome.unadjusted else None
        rare = rates is not None and any(map(cells.splits_off_few, rates, kept))
        rare = rare or cells.small(*(estimate.outcome_exceptions or 0 for estimate in outcome.estimates))
        yield Scope(cells, whole, kept, counts, counts and rows == described, binary, rates, rare)


def _withhold_estimates(outcomes: list[OutcomeResult], scopes: list[Scope], levels: list[list[list[Scope]]]) -> None:
    """Take out the estimates that may not be shown, and redo the tests and adjusted p-values that hold them."""
    places = [(outcome.estimates, scope) for outcome, scope in zip(outcomes, scopes, strict=True)]
    for outcome, subgroup_scopes in zip(outcomes, levels, strict=True):
        for subgroup, own in zip(outcome.subgroups, subgroup_scopes, strict=True):
            places += [(level.estimates, scope) for level, scope in zip(subgroup.levels, own, strict=True)]
    changed = False
    for estimates, scope in places:
        for i, estimate in enumerate(estimates):
            if not estimate.error and must_withhold(estimate, scope):
                estimates[i], changed = withheld(estimate), True
    if not changed:
        return
    from propensa.diagnostics.comparisons import adjust_p_values, compare_levels  # SciPy: most results need none

    for outcome in outcomes:
        for subgroup in outcome.subgroups:
            subgroup.tests = [compare_levels(test.name, subgroup.levels) for test in subgroup.tests]
    adjust_p_values(outcomes)


def _mask_outcome(outcome: OutcomeResult, scope: Scope, levels: list[list[Scope]], exclusions: bool) -> OutcomeResult:
    masked = OutcomeResult(
        column=outcome.column,
        kind=outcome.kind,
        event=outcome.event,
        error=outcome.error and mask_notice(outcome.error),
        sample=outcome.sample and _sample(outcome.sample, scope, exclusions),
        warnings=mask_notices(outcome.warnings),
    )
    overlap = outcome.propensity and outcome.propensity.overlap
    masked.estimates = mask_estimates(outcome.estimates, scope, overlap.histogram if overlap else None)
    if scope.cells.small(*scope.kept):
        return masked
    first = masked.estimates[0] if masked.estimates else None
    if outcome.headline and first and not first.suppressed:
        masked.headline = Headline(
            name=first.name, estimate=first.estimate, interval=first.interval, reliable=first.reliable
        )
    masked.unadjusted = _unadjusted(outcome.unadjusted, scope)
    masked.propensity = outcome.propensity and _propensity(outcome.propensity, scope)
    if outcome.sensitivity and not scope.rare_events:
        masked.sensitivity = outcome.sensitivity if scope.counts else rounded(outcome.sensitivity)
    masked.subgroups = [
        subgroup.model_copy(update={"levels": mask_levels(subgroup, own)})
        for subgroup, own in zip(outcome.subgroups, levels, strict=True)
    ]
    hidden = set().union(*(hidden_levels(estimate.balance, scope) for estimate in outcome.estimates))
    masked.explanation = mask_explanation(outcome.explanation, scope, hidden)
    return masked


def _sample(sample: SampleCounts, scope: Scope, exclusions: bool) -> SampleCounts:
    def rows(entry: Exclusion) -> int | None:
        hidden = entry.reason in OWN_REASONS and not (scope.counts and exclusions)
        return None if hidden else scope.cells.shown(entry.rows)

    return SampleCounts(
        treated=sample.treated if scope.counts else None,
        control=sample.control if scope.counts else None,
        excluded=[Exclusion(reason=entry.reason, rows=rows(entry)) for entry in sample.excluded],
        clusters=scope.cells.shown(sample.clusters) if scope.counts else None,
    )


def _unadjusted(raw: Effect | None, scope: Scope) -> Effect | None:
    if raw is None or scope.rare_events:
        return None
    if scope.counts:
        return raw
    return rounded(Effect(estimate=raw.estimate, std_error=raw.std_error, interval=raw.interval, p_value=raw.p_value))


def _propensity(fit: PropensityFit, scope: Scope) -> PropensityFit:
    masked = fit.model_copy() if scope.counts else rounded(fit)
    masked.warnings = mask_notices(fit.warnings)
    masked.learners = [
        learner.model_copy(update={"error": learner.error and mask_notice(learner.error)})
        for learner in masked.learners
    ]
    if overlap := fit.overlap:
        cells, outside = scope.cells, arms(overlap.outside_support)
        share = overlap.extreme_share
        if share is not None and cells.splits_off_few(share, sum(scope.whole)):
            share = None
        # The limits of the common support are two students' own scores.
        masked.overlap = Overlap(
            histogram=mask_scores(overlap.histogram, cells, scope.counts),
            outside_support=overlap.outside_support
            if scope.counts and not cells.small(*outside) and not cells.near(outside, scope.whole)
            else ArmCounts(treated=None, control=None),
            extreme_share=share and round(share, 2),
            poor=overlap.poor,
        )
    return masked
