"""What every registered learner must do, and any scikit-learn classifier that joins them."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from propensa.learners.classifiers import load_learner
from propensa.spec.learners import LEARNERS, Entry
from tests.learners.samples import (
    assigned,
    hard_samples,
    linear_assignment,
    randomised_sections,
    sample_of,
    training_of,
)

JOINING = {
    "probabilities": Entry("sklearn.ensemble.ExtraTreesClassifier", {"n_estimators": 15, "max_depth": 6, "n_jobs": 2}),
    "decisions": Entry("sklearn.svm.SVC", max_rows=1000),
}
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(params=[*LEARNERS, *JOINING])
def predict(request, monkeypatch):
    monkeypatch.setitem(LEARNERS, request.param, (LEARNERS | JOINING)[request.param])
    learner = load_learner(request.param)
    return lambda sample, **run: learner(training_of(sample, **run)).held_out


def test_it_finds_signal(predict):
    sample, truth = assigned("mixed", 2000)
    assert np.mean((predict(sample) - truth) ** 2) < 0.6 * truth.var()


def test_it_finds_none_in_noise(predict):
    noise, _ = assigned("random", 2000, 30)
    assert roc_auc_score(noise.treated, predict(noise)) < 0.545


def test_it_never_sees_a_rows_own_cluster(predict):
    sections = [sample_of(*randomised_sections(seed)) for seed in range(4)]
    assert np.mean([roc_auc_score(sample.treated, predict(sample)) for sample in sections]) < 0.65


def test_threads_change_nothing_even_among_tied_rows(predict):
    x, y, _ = linear_assignment(900)
    sample = sample_of(x.round(), y)
    assert (predict(sample) == predict(sample, threads=3)).all()


def test_it_leaves_the_sample_alone(predict):
    sample, _ = assigned("mixed", 200)
    before = sample.x.copy()
    predict(sample)
    assert (sample.x == before).all()


def test_hard_samples_get_probabilities_around_the_treated_share(predict):
    for case, sample in hard_samples().items():
        found = predict(sample)
        assert ((found >= 0) & (found <= 1)).all(), case
        if sample.cluster is None:
            assert found.mean() == pytest.approx(sample.treated.mean(), rel=0.35), case
