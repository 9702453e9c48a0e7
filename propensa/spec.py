"""The analysis spec: what to compare, and how."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator


def _storable(text: str) -> str:
    if "\0" in text:
        raise ValueError("must not contain a NUL character")
    return text


Text = Annotated[str, Field(max_length=500), AfterValidator(_storable)]
Column = Annotated[str, Field(min_length=1, max_length=500), AfterValidator(_storable)]
Value = bool | int | float | Text
Estimand = Literal["att", "ate", "atc", "ato"]
Adjustment = Literal["none", "additive", "interacted"]
Learner = Literal["logistic", "random_forest", "boosting", "bagging", "knn", "svm", "neural_network", "naive_bayes"]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class TreatmentSpec(Strict):
    """Who took part."""

    column: Column = Field(description="The column that says who took part.", examples=["tutoring"])
    treated: Value | None = Field(
        None, description="The value that means treated. Optional for 0/1, true/false and yes/no."
    )
    control: Value | None = Field(
        None,
        description="The value that means control. Needed with more than two values; other rows are excluded.",
    )


class OutcomeSpec(Strict):
    """What the intervention should change."""

    column: Column = Field(description="A column measured after the treatment.", examples=["gpa"])
    event: Value | None = Field(
        None,
        description="Makes the outcome binary: this value against all others. Optional for 0/1, true/false and yes/no.",
    )


class Filter(Strict):
    """A condition that a row must meet to be analysed."""

    column: Column = Field(description="The column to test.")
    op: Literal["in", "not_in", "gte", "lte", "not_missing"] = Field(
        description="The test. A row with no value passes only `not_in`."
    )
    values: list[Value] = Field(
        default_factory=list, max_length=10_000, description="The values for `in` and `not_in`."
    )
    value: Value | None = Field(None, description="The bound for `gte` and `lte`: a number or an ISO date.")

    @model_validator(mode="after")
    def _has_operands(self) -> Self:
        given = len(self.operands)
        if self.op in ("in", "not_in") and given == 0:
            raise ValueError(f"'{self.op}' needs at least one entry in 'values'")
        if self.op in ("gte", "lte") and given != 1:
            raise ValueError(f"'{self.op}' needs exactly one bound, in 'value'")
        if self.op == "not_missing" and given:
            raise ValueError("'not_missing' takes no values")
        return self

    @property
    def operands(self) -> list[Value]:
        return self.values if self.value is None else [*self.values, self.value]


class LogisticPropensity(Strict):
    """Main-effects logistic regression."""

    model: Literal["logistic"] = Field("logistic", description="The kind of score model.")
    penalty: float = Field(
        0, ge=0, le=1e9, description="Ridge penalty on the standardised coefficients; 0 is R's `glm`."
    )


class ForestPropensity(Strict):
    """A random forest, scored out-of-bag."""

    model: Literal["random_forest"] = Field("random_forest", description="The kind of score model.")
    trees: int = Field(500, ge=50, le=5000, description="How many trees.")


class EnsemblePropensity(Strict):
    """Several learners, stacked on their held-out predictions."""

    model: Literal["ensemble"] = Field("ensemble", description="The kind of score model.")
    learners: list[Learner] = Field(
        default_factory=lambda: list(get_args(Learner)),
        min_length=1,
        max_length=len(get_args(Learner)),
        description="The base learners; all by default.",
    )
    folds: int = Field(5, ge=2, le=20, description="Cross-validation folds.")
    meta_learner: Literal["auto", "convex", "random_forest"] = Field(
        "auto", description="How learners are combined; `auto` takes the better by held-out log loss."
    )

    @field_validator("learners")
    @classmethod
    def _each_once(cls, learners: list[Learner]) -> list[Learner]:
        return list(dict.fromkeys(learners))


class ColumnPropensity(Strict):
    """Scores that the dataset already holds."""

    model: Literal["column"] = Field("column", description="The kind of score model.")
    column: Column = Field(description="A column of probabilities of treatment.")


PropensitySpec = Annotated[
    EnsemblePropensity | LogisticPropensity | ForestPropensity | ColumnPropensity,
    Field(discriminator="model"),
]


class BaseMethod(Strict):
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9 _.+-]*$", max_length=64)] | None = Field(
        None, description="Names the estimate and its columns in `/rows`. Unique; by default the type."
    )
    estimand: Estimand | None = Field(None, description="Overrules the spec's estimand for this method.")


class DesignMethod(BaseMethod):
    adjustment: Adjustment | None = Field(
        None,
        description="The regression after matching or weighting. By default `additive` for `att` and `ato`, "
        "`interacted` for `ate` and `atc`.",
    )


class Truncation(Strict):
    """Bounds on the weights."""

    lower: float = Field(0, ge=0, description="The lower bound.")
    upper: float = Field(0.99, gt=0, description="The upper bound.")
    scale: Literal["quantile", "weight"] = Field(
        "quantile", description="Whether the bounds are quantiles of the weights or weights themselves."
    )

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.lower >= self.upper:
            raise ValueError(f"'lower' ({self.lower}) must be below 'upper' ({self.upper})")
        if self.scale == "quantile" and self.upper > 1:
            raise ValueError(f"a quantile is at most 1, not {self.upper}; for a fixed bound set scale 'weight'")
        if self.scale == "weight" and "upper" not in self.model_fields_set:
            raise ValueError("scale 'weight' needs 'upper', the largest weight allowed")
        return self


class Weighting(DesignMethod):
    """Inverse probability of treatment weights."""

    type: Literal["weighting"] = Field("weighting", description="The kind of method.")
    stabilize: bool = Field(True, description="Multiply `ate` weights by each arm's share of the rows.")
    truncate: Truncation | None = Field(
        default_factory=lambda: Truncation(),
        description="Caps the weights, by default at their 99th percentile; null for none. Never for `ato`.",
    )


class Matching(DesignMethod):
    """Each treated row (for `atc`, each control) gets its nearest rows of the other arm."""

    type: Literal["matching"] = Field("matching", description="The kind of method.")
    distance: Literal["logit", "propensity", "mahalanobis"] = Field("logit", description="What near means.")
    caliper: Annotated[float, Field(gt=0, le=1e6)] | None = Field(
        0.2,
        description="The widest gap allowed, in SDs of the score (of its logit for `mahalanobis`); null for any.",
    )
    ratio: int = Field(1, ge=1, le=100, description="Matches sought for each row.")
    replace: bool = Field(False, description="Whether a row may serve as a match more than once.")
    order: Literal["largest", "random", "data"] = Field("largest", description="Who chooses first in greedy matching.")
    exact: list[Column] = Field(default_factory=list, max_length=50, description="Columns that must be equal.")
    algorithm: Literal["greedy", "optimal"] = Field("greedy", description="`optimal` minimises the total distance.")


class EntropyBalancing(DesignMethod):
    """The most even weights that balance every covariate's mean exactly."""

    type: Literal["entropy_balancing"] = Field("entropy_balancing", description="The kind of method.")


class Subclassification(DesignMethod):
    """Strata cut at quantiles of the score."""

    type: Literal["subclassification"] = Field("subclassification", description="The kind of method.")
    subclasses: int = Field(6, ge=2, le=1000, description="How many strata.")


class CoarsenedExact(DesignMethod):
    """Exact matching on binned covariates."""

    type: Literal["coarsened_exact"] = Field("coarsened_exact", description="The kind of method.")
    bins: Annotated[int, Field(ge=2, le=1000)] | None = Field(
        None, description="Equal-width bins for each numeric covariate; by default Sturges' rule."
    )


class OutcomeModel(BaseMethod):
    """Predicts each row's outcome with and without the treatment."""

    type: Literal["outcome_model"] = Field("outcome_model", description="The kind of method.")
    learner: Literal["bart", "ols", "knn", "mlp"] = Field("bart", description="The outcome model.")
    per_arm: bool | None = Field(
        None,
        description="One model for each arm, not one with the treatment flipped. By default true for `knn` and `mlp`.",
    )
    k: int = Field(10, ge=1, le=1000, description="`knn`: how many neighbours.")
    distance: Literal["euclidean", "manhattan", "minkowski"] = Field(
        "euclidean", description="`knn`: the distance between standardised rows."
    )
    p: float = Field(3, ge=1, le=20, description="`knn`: the power of the Minkowski distance.")
    layers: list[Annotated[int, Field(ge=1, le=512)]] = Field(
        default_factory=lambda: [32],
        min_length=1,
        max_length=5,
        description="`mlp`: each hidden layer's size.",
    )
    activation: Literal["relu", "tanh", "sigmoid"] = Field("relu", description="`mlp`: the activation.")


class DoublyRobust(BaseMethod):
    """BART on the covariates and the score, corrected by score weights calibrated to balance."""

    type: Literal["doubly_robust"] = Field("doubly_robust", description="The kind of method.")


Method = Annotated[
    DoublyRobust | Weighting | Matching | EntropyBalancing | Subclassification | CoarsenedExact | OutcomeModel,
    Field(discriminator="type"),
]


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
    benchmark: Column | None = Field(
        None, description="The covariate that hidden confounding is compared with; by default the strongest."
    )
    explain: bool = Field(False, description="Add the factor analysis: why do the arms differ?")
    seed: int = Field(0, ge=0, le=2**32 - 1, description="The same data, spec and seed give the same result.")

    @field_validator("propensity", mode="before")
    @classmethod
    def _ensemble_unless_named(cls, propensity: Any) -> Any:
        return {"model": "ensemble", **propensity} if isinstance(propensity, dict) else propensity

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

    def exact_columns(self) -> list[str]:
        return [name for method in self.methods or [] if method.type == "matching" for name in method.exact]
