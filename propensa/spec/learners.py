"""The registry of the ensemble's learners. Classifiers are named, not imported, so that the API process stays light."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal


@dataclass(frozen=True)
class Entry:
    classifier: str | None = None  # a scikit-learn class; None for the learner's own module in learners/classifiers
    parameters: dict[str, object] = field(default_factory=dict)
    default: bool = False  # whether a spec that names no learners gets it
    max_rows: int = 100_000  # that the classifier trains on in each fold; as many as a forest's tree draws


LEARNERS = {
    "logistic": Entry(default=True),
    "random_forest": Entry(default=True),
    "boosting": Entry(default=True),
    "bagging": Entry(default=True),
    "knn": Entry(default=True),
    "svm": Entry(default=True),
    "neural_network": Entry(default=True),
    "naive_bayes": Entry(default=True),
}
DEFAULT_LEARNERS = tuple(name for name, entry in LEARNERS.items() if entry.default)

if TYPE_CHECKING:
    Learner = str
else:
    Learner = Literal[*LEARNERS]
