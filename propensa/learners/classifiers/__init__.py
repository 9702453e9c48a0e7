"""The ensemble's learners. Each is a module with `predict(data: Training) -> Prediction`."""

from collections.abc import Callable

from propensa.learners.classifiers import (
    bagging,
    boosting,
    knn,
    logistic,
    naive_bayes,
    neural_network,
    random_forest,
    svm,
)
from propensa.learners.propensity.training import Prediction, Training
from propensa.spec.propensity import Learner

LEARNERS: dict[Learner, Callable[[Training], Prediction]] = {
    "logistic": logistic.predict,
    "random_forest": random_forest.predict,
    "boosting": boosting.predict,
    "bagging": bagging.predict,
    "knn": knn.predict,
    "svm": svm.predict,
    "neural_network": neural_network.predict,
    "naive_bayes": naive_bayes.predict,
}
