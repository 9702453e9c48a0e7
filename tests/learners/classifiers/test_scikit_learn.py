"""A scikit-learn classifier joins the ensemble by one line of the registry."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_info

from propensa.learners.classifiers import scikit_learn
from propensa.learners.propensity.fit import fit_scores
from propensa.run import Run
from propensa.spec.learners import LEARNERS, Entry
from propensa.spec.propensity import EnsemblePropensity
from tests.learners.samples import (
    assigned,
    sample_of,
    training_of,
)

ROOT = Path(__file__).parents[3]
WITH_THE_LINE = """
import sys, types

registry = sys.modules["propensa.spec.learners"] = types.ModuleType("propensa.spec.learners")
exec(sys.stdin.read(), vars(registry))
import propensa
from propensa.spec.propensity import EnsemblePropensity

assert "extra_trees" in EnsemblePropensity.model_json_schema()["properties"]["learners"]["items"]["enum"]
assert "extra_trees" not in EnsemblePropensity().learners
assert not {"sklearn", "numba"} & set(sys.modules)
spec = {
    "treatment": {"column": "treatment"},
    "outcomes": [{"column": "outcome"}],
    "covariates": [f"x{j}" for j in range(1, 9)],
    "propensity": {"model": "ensemble", "learners": ["logistic", "extra_trees"]},
    "methods": [{"type": "weighting"}],
}
added = propensa.analyze(propensa.simulate(rows=1000), spec).outcomes[0].propensity.learners[1]
print(added.name, added.auc)
"""


def test_the_line_in_the_manual_is_the_only_edit():
    (line,) = re.findall(r'^ *"extra_trees": .*$', (ROOT / "docs/scores.md").read_text(), re.MULTILINE)
    registry = (ROOT / "propensa/spec/learners.py").read_text().replace("LEARNERS = {", "LEARNERS = {\n" + line)
    name, auc = subprocess.check_output([sys.executable, "-c", WITH_THE_LINE], input=registry, text=True).split()
    assert name == "extra_trees" and float(auc) > 0.6


def test_the_seed_reaches_a_nested_classifier():
    pipeline, (sample, _) = make_pipeline(ExtraTreesClassifier(5)), assigned("mixed", 300)
    first, again, other = (scikit_learn.predict(pipeline, 300, training_of(sample, seed=s)).held_out for s in (0, 0, 1))
    assert (first == again).all() and (first != other).any()


def test_each_fold_has_one_openmp_thread_and_no_more_than_its_rows():
    seen = []

    class Spy(RidgeClassifier):
        def fit(self, x, y):
            seen.append((len(x), *{pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "openmp"}))
            return super().fit(x, y)

    scikit_learn.predict(Spy(), 100, training_of(sample_of(np.arange(400), np.arange(400) % 2), threads=2))
    assert seen == [(100, 1)] * 5


def test_a_misspelt_line_is_a_bug_and_not_a_dropped_learner(monkeypatch):
    monkeypatch.setitem(LEARNERS, "svm", Entry("sklearn.svm.SVC", {"gama": 1}))
    with pytest.raises(TypeError, match="gama"):
        fit_scores(assigned("mixed", 100)[0], EnsemblePropensity(learners=["logistic", "svm"]), Run())
