"""The spec's methods."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from propensa.spec.fields import Column, Strict

Estimand = Literal["att", "ate", "atc", "ato"]
Adjustment = Literal["none", "additive", "interacted"]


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
