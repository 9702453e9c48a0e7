"""The spec's score model."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field, field_validator

from propensa.spec.fields import Column, Strict
from propensa.spec.learners import DEFAULT_LEARNERS, LEARNERS, Learner


class LogisticPropensity(Strict):
    """Main-effects logistic regression."""

    serves_weights: ClassVar[bool] = True  # whether the sample's row weights enter the scores

    model: Literal["logistic"] = Field("logistic", description="The kind of score model.")
    penalty: float = Field(
        0, ge=0, le=1e9, description="Ridge penalty on the standardised coefficients; 0 is R's `glm`."
    )


class ForestPropensity(Strict):
    """A random forest, scored out-of-bag."""

    serves_weights: ClassVar[bool] = False

    model: Literal["random_forest"] = Field("random_forest", description="The kind of score model.")
    trees: int = Field(500, ge=50, le=5000, description="How many trees.")


class EnsemblePropensity(Strict):
    """Several learners, stacked on their held-out predictions."""

    serves_weights: ClassVar[bool] = False

    model: Literal["ensemble"] = Field("ensemble", description="The kind of score model.")
    learners: list[Learner] = Field(
        default_factory=lambda: list(DEFAULT_LEARNERS),
        min_length=1,
        max_length=len(LEARNERS),
        description=f"The base learners. By default: {', '.join(DEFAULT_LEARNERS)}.",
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

    serves_weights: ClassVar[bool] = True

    model: Literal["column"] = Field("column", description="The kind of score model.")
    column: Column = Field(description="A column of probabilities of treatment.")


PropensitySpec = Annotated[
    EnsemblePropensity | LogisticPropensity | ForestPropensity | ColumnPropensity,
    Field(discriminator="model"),
]
