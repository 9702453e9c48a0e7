"""The spec as a whole."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator

from propensa.spec.columns import Filter, OutcomeSpec, PeriodSpec, TreatmentSpec
from propensa.spec.fields import Column, Strict
from propensa.spec.methods import DoublyRobust, Estimand, Matching, Method, Weighting
from propensa.spec.propensity import EnsemblePropensity, PropensitySpec


class Spec(Strict):
    """What to compare, and how."""

    treatment: TreatmentSpec = Field(description="Who took part.")
    outcomes: list[OutcomeSpec] = Field(min_length=1, max_length=50, description="What should have changed.")
    covariates: list[Column] = Field(
        min_length=1, max_length=2000, description="Columns measured before the treatment. Never guessed."
    )
    where: list[Filter] = Field(
        default_factory=list, max_length=100, description="Conditions that pick the rows, before all else."
    )
    categorical: list[Column] = Field(
        default_factory=list, max_length=2000, description="Covariates whose numbers are codes."
    )
    estimand: Estimand = Field(
        "att",
        description="Whose effect: the treated (`att`), everyone (`ate`), the controls (`atc`), "
        "or those who could have gone either way (`ato`).",
    )
    propensity: PropensitySpec = Field(
        default_factory=lambda: EnsemblePropensity(), description="The score model; by default the ensemble."
    )
    methods: Annotated[list[Method], Field(min_length=1, max_length=30)] | None = Field(
        None,
        description="The first gives the headline. By default `doubly_robust`, `weighting` and, "
        "for `att` and `atc`, `matching`.",
    )
    common_support: bool = Field(
        False, description="Drop rows whose score lies outside the range that both arms share."
    )
    id_column: Column | None = Field(
        None, description="Identifies a student in `/rows`. Repeated values cluster the errors."
    )
    cluster: Column | None = Field(None, description="Groups of rows that are not independent, such as sections.")
    subgroups: list[Column] = Field(
        default_factory=list, max_length=20, description="Columns whose levels each get their own estimates."
    )
    period: PeriodSpec | None = Field(
        None, description="Compare students within their term, and give each term's effect."
    )
    missing_covariates: Literal["auto", "impute", "indicator", "drop"] = Field(
        "auto",
        description="Gaps in covariates. `auto` learns from the rows that have those that matter, and fills the rest; "
        "`impute` is multiple imputation; `indicator` fills every gap and marks it; `drop` leaves such rows out.",
    )
    benchmark: Column | None = Field(
        None, description="The covariate that hidden confounding is compared with; by default the strongest."
    )
    explain: bool = Field(False, description="Add the factor analysis: why do the arms differ?")
    seed: int = Field(0, ge=0, le=2**32 - 1, description="The same data, spec and seed give the same result.")

    @field_validator("propensity", mode="before")
    @classmethod
    def _ensemble_unless_named(cls, propensity: Any) -> Any:
        return {"model": "ensemble", **propensity} if isinstance(propensity, dict) else propensity

    @field_validator("outcomes")
    @classmethod
    def _not_all_placebos(cls, outcomes: list[OutcomeSpec]) -> list[OutcomeSpec]:
        if all(outcome.role == "placebo" for outcome in outcomes):
            raise ValueError("every entry is a placebo; add the outcome that the treatment should change")
        return outcomes

    @classmethod
    def from_request(cls, body: Mapping[str, Any]) -> Self:
        """A request body for the service is a spec too."""
        return cls.model_validate({k: v for k, v in body.items() if k not in ("dataset_id", "name", "labels")})

    def planned_methods(self) -> list[Method]:
        """The methods to run, each with its name and estimand filled in."""
        methods: list[Method] = self.methods or [DoublyRobust(), Weighting()]
        if self.methods is None and self.estimand in ("att", "atc"):
            methods.append(Matching())
        return [
            method.model_copy(update={"name": method.name or method.type, "estimand": method.estimand or self.estimand})
            for method in methods
        ]

    def is_categorical(self, covariate: str) -> bool:
        return covariate.strip().casefold() in {name.strip().casefold() for name in self.categorical}

    def split_columns(self) -> list[str]:
        """Those whose levels each get their own estimates."""
        return [*self.subgroups, *([self.period.column] if self.period else [])]

    def exact_columns(self) -> list[str]:
        return [name for method in self.methods or [] if method.type == "matching" for name in method.exact]
