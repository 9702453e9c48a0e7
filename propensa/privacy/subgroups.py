"""Subgroups: small levels are withheld, and with them the sizes of enough others that none can be worked out."""

from dataclasses import replace

from propensa.privacy.cells import OTHER, Scope, arms
from propensa.privacy.estimates import has_rare_events, mask_estimates
from propensa.privacy.notices import mask_notice
from propensa.result import ArmCounts, Subgroup, SubgroupLevel


def level_scopes(subgroup: Subgroup, scope: Scope, own_support: bool) -> list[Scope]:
    """With `own_support`, each level dropped rows of its own, whose number its size would give away."""
    pool = scope.cells.to_pool({level.level: arms(level.sample) for level in subgroup.levels})
    scopes = [
        replace(
            scope,
            whole=arms(level.sample),
            kept=arms(level.sample),
            counts=scope.detail and not own_support and level.level not in pool,
            detail=False,
            event_rates=None,
        )
        for level in subgroup.levels
    ]
    # One level's events are the total less the others'.
    rare = any(
        has_rare_events(estimate, own)
        for level, own in zip(subgroup.levels, scopes, strict=True)
        for estimate in level.estimates
    ) or (scope.binary and any(not level.estimates for level in subgroup.levels))
    return [replace(own, rare_events=scope.rare_events or rare) for own in scopes]


def mask_levels(subgroup: Subgroup, scopes: list[Scope]) -> list[SubgroupLevel]:
    levels = []
    unnamed = False
    unknown = ArmCounts(treated=None, control=None)
    for level, scope in zip(subgroup.levels, scopes, strict=True):
        if sum(scope.kept) < scope.cells.least:  # so rare a value could itself point to a student
            unnamed = True
        elif scope.cells.small(*scope.kept):
            levels.append(SubgroupLevel(level=level.level, sample=unknown, suppressed=True))
        else:
            levels.append(
                SubgroupLevel(
                    level=level.level,
                    sample=level.sample if scope.counts else unknown,
                    estimates=mask_estimates(level.estimates, scope),
                    error=level.error and mask_notice(level.error),
                )
            )
    return [*levels, SubgroupLevel(level=OTHER, sample=unknown, suppressed=True)] if unnamed else levels
