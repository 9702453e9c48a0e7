"""The spec's methods: their options, what each serves, and what it costs."""

from typing import Annotated, ClassVar, Literal, Self, get_args

from pydantic import Field, model_validator

from propensa.spec import workload
from propensa.spec.fields import Column, Strict

Estimand = Literal["att", "ate", "atc", "ato"]
Adjustment = Literal["none", "additive", "interacted"]


class BaseMethod(Strict):
    estimands: ClassVar[tuple[Estimand, ...]] = ("att", "ate", "atc")
    outcome_kinds: ClassVar[tuple[str, ...]] = ("continuous", "binary")
    serves_weights: ClassVar[bool] = False  # whether the sample's row weights enter its estimate, errors and balance

    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9 _.+-]*$", max_length=64)] | None = Field(
        None, description="Names the estimate and its columns in `/rows`. Unique; by default the type."
    )
    estimand: Estimand | None = Field(None, description="Overrules the spec's estimand for this method.")

    def too_large(self, rows: int, covariates: int) -> str | None:
        """Why it cannot take a sample of this size and what can, or None."""
        return None

    def seconds(self, rows: int, terms: int, binary: bool) -> float:
        """Roughly, for one outcome on two cores. `terms` are the covariates after dummy coding."""
        return workload.regression_seconds(rows, terms, binary)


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

    estimands = get_args(Estimand)
    serves_weights = True

    type: Literal["weighting"] = Field("weighting", description="The kind of method.")
    stabilize: bool = Field(True, description="Multiply `ate` weights by each arm's share of the rows.")
    truncate: Truncation | None = Field(
        default_factory=lambda: Truncation(),
        description="Caps the weights, by default at their 99th percentile; null for none. Never for `ato`.",
    )


class Matching(DesignMethod):
    """Each treated row (for `atc`, each control) gets its nearest rows of the other arm."""

    estimands = ("att", "atc")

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

    def _search_work(self, rows: int, terms: int) -> float:
        # Exact strata divide the work by an amount that only the rows show, so matching checks that case itself.
        if self.distance != "mahalanobis" or self.exact or terms <= workload.TREE_TERMS:
            return 0
        # A caliper of c SDs holds at most about 0.6 c of a bell-shaped pool; treated x controls is at most n^2 / 4.
        searched = 1.0 if self.caliper is None else min(max(0.6 * self.caliper, 0.01), 1.0)
        return workload.search_work(searched * rows**2 / 4, terms)

    def too_large(self, rows: int, covariates: int) -> str | None:
        if (self.replace or self.algorithm == "optimal") and rows * self.ratio > workload.MAX_MATCHES:
            return (
                f"A ratio of {self.ratio} is too large for {rows:,} rows: the most is {workload.MAX_MATCHES // rows}. "
                "Lower it, or use 'weighting', which uses every row."
            )
        assigns = self.distance == "mahalanobis" and self.algorithm == "optimal" and not (self.replace or self.exact)
        if assigns and rows > workload.MAX_ASSIGNMENT_ROWS:
            return (
                f"Optimal Mahalanobis matching takes at most {workload.MAX_ASSIGNMENT_ROWS:,} rows, not {rows:,}. "
                "Use algorithm 'greedy', or distance 'logit', which is optimal at any size."
            )
        work = self._search_work(1, covariates)
        if work and rows > (most := int(round((workload.MAX_SEARCH_WORK / work) ** 0.5, -4))):
            return (
                f"With {covariates} covariates and this caliper, Mahalanobis matching takes at most {most:,} "
                f"rows, not {rows:,}. Narrow the caliper, divide the rows with 'exact', or use distance 'logit', "
                "which takes any size."
            )
        return None

    def seconds(self, rows: int, terms: int, binary: bool) -> float:
        return super().seconds(rows, terms, binary) + 1.5e-11 * self._search_work(rows, terms)


class EntropyBalancing(DesignMethod):
    """The most even weights that balance every covariate's mean exactly."""

    serves_weights = True

    type: Literal["entropy_balancing"] = Field("entropy_balancing", description="The kind of method.")


class Subclassification(DesignMethod):
    """Strata cut at quantiles of the score."""

    serves_weights = True

    type: Literal["subclassification"] = Field("subclassification", description="The kind of method.")
    subclasses: int = Field(6, ge=2, le=1000, description="How many strata.")


class CoarsenedExact(DesignMethod):
    """Exact matching on binned covariates."""

    serves_weights = True

    type: Literal["coarsened_exact"] = Field("coarsened_exact", description="The kind of method.")
    bins: Annotated[int, Field(ge=2, le=1000)] | None = Field(
        None, description="Equal-width bins for each numeric covariate; by default Sturges' rule."
    )


class OutcomeModel(BaseMethod):
    """Predicts each row's outcome with and without the treatment."""

    estimands = get_args(Estimand)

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

    def minkowski_power(self) -> float:
        return {"euclidean": 2.0, "manhattan": 1.0, "minkowski": self.p}[self.distance]

    def _knn_work(self, terms: int) -> float:
        """For each pair of rows, as a multiple of the Euclidean distance's on 30 terms."""
        power = self.minkowski_power()
        return (1 if power == 2 else 100 if power % 1 else 6.25) * max(1, terms / 30 * max(1, power / 3), self.k / 50)

    def _mlp_weights(self, terms: int) -> int:
        return sum(a * b for a, b in zip([terms, *self.layers], [*self.layers, 1], strict=True))

    def too_large(self, rows: int, covariates: int) -> str | None:
        instead = "The 'bart' and 'ols' learners and 'doubly_robust' have no such limit."
        most = int(round(workload.MAX_KNN_ROWS / self._knn_work(covariates) ** 0.5, -2))
        if self.learner == "knn" and rows > most:
            return (
                f"With these options and {covariates} covariates, the 'knn' outcome model takes at most "
                f"{most:,} rows, not {rows:,}. {instead}"
            )
        if self.learner == "mlp" and (weights := self._mlp_weights(covariates)) > workload.MAX_MLP_WEIGHTS:
            return (
                f"The 'mlp' outcome model takes at most {workload.MAX_MLP_WEIGHTS:,} weights, and these layers on "
                f"{covariates} covariates make {weights:,}. Use smaller layers. {instead}"
            )
        return None

    def seconds(self, rows: int, terms: int, binary: bool) -> float:
        line = workload.regression_seconds(rows, terms, False)
        return {
            "bart": workload.bart_seconds(rows, terms, binary) * (2 if self.per_arm else 1),
            "ols": line,
            "knn": line + 1.6e-9 * rows**2 * self._knn_work(terms),
            "mlp": line + 0.35 + (4.5e-5 * rows + 7e-5 * min(rows, 50_000)) * (0.6 + self._mlp_weights(terms) / 1700),
        }[self.learner]


class DoublyRobust(BaseMethod):
    """BART on the covariates and the score, corrected by score weights calibrated to balance."""

    estimands = get_args(Estimand)
    serves_weights = True

    type: Literal["doubly_robust"] = Field("doubly_robust", description="The kind of method.")

    def seconds(self, rows: int, terms: int, binary: bool) -> float:
        return workload.bart_seconds(rows, terms, binary)


class Aipw(BaseMethod):
    """Cross-fitted augmented inverse probability weighting, with an interval for the wider population."""

    serves_weights = True

    type: Literal["aipw"] = Field("aipw", description="The kind of method.")

    def seconds(self, rows: int, terms: int, binary: bool) -> float:
        return 0.6 * workload.bart_seconds(rows, terms, binary)  # not timed: its five short chains' share of the sweeps


Method = Annotated[
    DoublyRobust | Aipw | Weighting | Matching | EntropyBalancing | Subclassification | CoarsenedExact | OutcomeModel,
    Field(discriminator="type"),
]
