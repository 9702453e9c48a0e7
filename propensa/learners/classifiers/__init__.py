"""The ensemble's learners. Each is a `predict(data: Training) -> Prediction`, registered in spec/learners.py."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from pkgutil import resolve_name

from propensa.learners.classifiers import scikit_learn
from propensa.learners.training import Prediction, Training
from propensa.spec.learners import LEARNERS


def load_learner(name: str) -> Callable[[Training], Prediction]:
    entry = LEARNERS[name]
    if entry.classifier is None:
        return import_module(f"{__name__}.{name}").predict
    return partial(scikit_learn.predict, resolve_name(entry.classifier)(**entry.parameters), entry.max_rows)
