"""The factor analysis, without small levels, small bins or extremes."""

from propensa.privacy.cells import OTHER, Scope, add, arms
from propensa.privacy.distributions import has_small_bin, mask_distribution, mask_values
from propensa.result import ArmDistribution, Explanation, LevelCounts
from propensa.sample.arrays import MISSING

FEW_VALUES = 3  # with no more values than this, a mean and an SD count the rows that hold each

Level = tuple[str, str | None]  # covariate, level


def _is_countable(found: ArmDistribution, scope: Scope) -> bool:
    if not found.histogram or not has_small_bin(found.histogram, scope.cells):
        return False
    return sum(map(any, zip(found.histogram.treated, found.histogram.control, strict=True))) <= FEW_VALUES


def _pool(found: ArmDistribution, scope: Scope) -> list[str]:
    return scope.cells.to_pool({level.level: arms(level) for level in found.levels})


def _mask_variable(found: ArmDistribution | None, scope: Scope) -> ArmDistribution | None:
    if found is None:
        return None
    pool = _pool(found, scope)
    # The balance table describes a few more rows than these: those with gaps, or outside the common support.
    if not scope.detail or MISSING in pool or scope.whole != scope.kept or _is_countable(found, scope):
        return ArmDistribution(name=found.name)
    rows = (sum(found.histogram.treated), sum(found.histogram.control)) if found.histogram else scope.kept
    if scope.cells.small(*rows):
        return ArmDistribution(name=found.name)
    levels = [level for level in found.levels if level.level not in pool]
    if levels and pool:
        treated, control = add([arms(level) for level in found.levels if level.level in pool])
        levels.append(LevelCounts(level=OTHER, treated=int(treated), control=int(control)))
    return ArmDistribution(
        name=found.name,
        treated=found.treated and mask_distribution(found.treated, rows[0], scope.cells),
        control=found.control and mask_distribution(found.control, rows[1], scope.cells),
        histogram=mask_values(found.histogram, scope.cells, exact=True),
        levels=levels,
    )


def mask_explanation(found: Explanation | None, scope: Scope, hidden: set[Level]) -> Explanation | None:
    """`hidden` is what the balance tables hide."""
    if found is None or scope.rare_events:
        return None
    hidden = hidden | {(variable.name, level) for variable in found.covariates for level in _pool(variable, scope)}
    hidden |= {(variable.name, None) for variable in found.covariates if _is_countable(variable, scope)}
    terms = {(term.covariate, term.level) for term in found.coefficients}
    # A level with no term is the baseline, and every other level's coefficient is a contrast with it.
    against_hidden = {covariate for covariate, _ in hidden - terms}

    def shown(covariate: str, level: str | None) -> bool:
        return (covariate, level) not in hidden and covariate not in against_hidden

    components = [
        component.model_copy(
            update={
                "loadings": [term for term in component.loadings if shown(term.covariate, term.level)],
                "distribution": _mask_variable(component.distribution, scope),
            }
        )
        for component in found.components
    ]
    return found.model_copy(
        update={
            "coefficients": [term for term in found.coefficients if shown(term.covariate, term.level)],
            "outcome": _mask_variable(found.outcome, scope),
            "covariates": [
                ArmDistribution(name=variable.name)
                if (variable.name, None) in hidden
                else _mask_variable(variable, scope)
                for variable in found.covariates
            ],
            "components": components,
        }
    )
