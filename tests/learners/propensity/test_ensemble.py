"""The forest and the ensemble: accurate, free of leaks, repeatable, and steady on hard inputs."""

import re
import warnings

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from propensa.errors import InputError
from propensa.learners.classifiers import svm
from propensa.learners.propensity.fit import fit_scores
from propensa.learners.training import Prediction
from propensa.run import Run
from propensa.spec.learners import DEFAULT_LEARNERS
from propensa.spec.propensity import EnsemblePropensity
from tests.learners.samples import (
    ENSEMBLE,
    FOREST,
    LOGISTIC,
    assigned,
    hard_samples,
    randomised_sections,
    sample_of,
    score_error,
)

FOREST_STACK = EnsemblePropensity(meta_learner="random_forest")
LEARNED = pytest.mark.parametrize("spec", [FOREST, ENSEMBLE, FOREST_STACK], ids=["forest", "auto", "forest stack"])
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def codes(scores):
    return [warning.code for warning in scores.fit.warnings]


@pytest.mark.parametrize("name", ["curves", "products", "rules"])
def test_the_ensemble_halves_the_error_of_logistic_regression_on_a_non_linear_assignment(name):
    case = assigned(name, 2000)
    assert score_error(*case, ENSEMBLE) < 0.5 * score_error(*case, LOGISTIC)


def test_the_ensemble_costs_little_where_logistic_regression_is_right():
    cases = [assigned("linear", 500, 15, seed) for seed in range(10)]
    ensemble, logistic = (sum(score_error(*case, spec) for case in cases) for spec in (ENSEMBLE, LOGISTIC))
    assert ensemble < 1.15 * logistic


def test_ensemble_weights_balance_every_level_of_a_category():
    sample, _ = assigned("products", 4000, 6, levels=40)
    treated, scores = sample.treated, fit_scores(sample, ENSEMBLE, Run()).values
    overlap_weighted = [np.average(sample.x[arm], 0, np.abs(treated - scores)[arm]) for arm in (treated, ~treated)]
    assert np.abs(np.subtract(*overlap_weighted)).max() < 0.04


@pytest.mark.parametrize("meta_learner", ["convex", "random_forest"])
def test_every_learner_is_reported(meta_learner):
    fit = fit_scores(assigned("products", 600)[0], EnsemblePropensity(meta_learner=meta_learner), Run()).fit
    learners = {learner.name: learner for learner in fit.learners}
    assert fit.meta_learner == meta_learner and tuple(learners) == DEFAULT_LEARNERS
    assert sum(learner.share for learner in fit.learners) == pytest.approx(1)
    assert all(learner.seconds > 0 and learner.share >= 0 and not learner.error for learner in fit.learners)
    curved, linear = learners["svm"], learners["logistic"]
    assert curved.log_loss < linear.log_loss and curved.auc > linear.auc and curved.share > linear.share


def test_auto_takes_the_meta_learner_with_the_lower_held_out_loss():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 3))
    # A forest can bend the learners' predictions into a step; a weighted mean cannot.
    for best, truth in {"convex": expit(x.sum(axis=1)), "random_forest": 0.2 + 0.6 * (x[:, 0] > 0)}.items():
        sample = sample_of(x, rng.random(2000) < truth)
        auto, *both = (
            fit_scores(sample, EnsemblePropensity(learners=["logistic", "naive_bayes"], meta_learner=choice), Run())
            for choice in ("auto", "convex", "random_forest")
        )
        assert (auto.values == min(both, key=lambda scores: scores.fit.log_loss).values).all()
        assert auto.fit.meta_learner == best


@LEARNED
def test_rows_with_equal_covariates_do_not_give_their_arm_away(spec):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 2, (1500, 2))
    truth = expit(x @ [1, -0.5] - 1)
    treated = rng.random(1500) < truth
    scores = fit_scores(sample_of(x, treated), spec, Run())
    assert roc_auc_score(treated, scores.values) < roc_auc_score(treated, truth) + 0.02
    assert np.mean((scores.values - truth) ** 2) < 0.002


@LEARNED
def test_randomised_sections_are_not_learned_by_heart(spec):
    draws = [randomised_sections(seed) for seed in range(6)]
    x, treated, _ = draws[0]
    assert fit_scores(sample_of(x, treated), spec, Run()).fit.auc > 0.9  # the trap, where no cluster is named
    found = [fit_scores(sample_of(*draw), spec, Run()) for draw in draws]
    assert np.mean([scores.fit.auc for scores in found]) < 0.62
    assert np.mean([scores.values.std() for scores in found]) < 0.15
    assert codes(found[0]) == (["meta_learner_changed"] if spec is FOREST_STACK else [])


@LEARNED
def test_scores_depend_on_the_seed_and_not_on_the_threads(spec):
    sample, _ = assigned("mixed", 600, 45)
    one, three, reseeded = (fit_scores(sample, spec, run).values for run in (Run(), Run(threads=3), Run(seed=1)))
    assert (one == three).all() and (one != reseeded).any()


def raises(data):
    data.run.map(lambda fold: warnings.warn(f"a student's {np.pi}", stacklevel=1), data.folds)
    raise KeyError(f"a student's {np.pi}")


def not_finite(data):
    return Prediction(np.full(len(data.y), np.nan))


@pytest.mark.parametrize(("broken", "logged"), [(raises, "(?s)KeyError.*in raises"), (not_finite, "FloatingPoint")])
def test_a_failing_learner_is_dropped_and_logged_without_its_words(monkeypatch, caplog, recwarn, broken, logged):
    sample, _ = assigned("mixed", 400)
    without = fit_scores(
        sample, EnsemblePropensity(learners=[name for name in DEFAULT_LEARNERS if name != "svm"]), Run()
    )
    monkeypatch.setattr(svm, "predict", broken)
    scores = fit_scores(sample, ENSEMBLE, Run())
    (dropped,) = (learner for learner in scores.fit.learners if learner.error)
    assert (dropped.name, dropped.share, codes(scores)) == ("svm", 0, ["learner_dropped"])
    assert re.search(logged, caplog.text) and not recwarn.list
    assert "3.1415" not in scores.fit.model_dump_json() + caplog.text
    assert (scores.values == without.values).all()
    with pytest.raises(InputError, match="No learner of 'svm'"):
        fit_scores(sample, EnsemblePropensity(learners=["svm"]), Run())


@LEARNED
def test_progress_rises_to_one_and_can_stop_the_work(spec):
    sample, _ = assigned("mixed", 300)
    seen = []
    fit_scores(sample, spec, Run(progress=lambda stage, fraction: seen.append(fraction)))
    assert len(seen) > 4 and seen == sorted(seen) and seen[-1] == 1
    with pytest.raises(ZeroDivisionError):
        fit_scores(sample, spec, Run(progress=lambda stage, fraction: 1 / 0))


def test_more_folds_than_treated_rows_adapts_and_says_so():
    x = np.random.default_rng(0).normal(size=(80, 2))
    assert codes(fit_scores(sample_of(x, np.arange(80) < 3), ENSEMBLE, Run())) == ["fewer_folds"]


@LEARNED
@pytest.mark.parametrize("case", hard_samples())
def test_hard_samples_get_scores_from_every_learner(case, spec):
    sample = hard_samples()[case]
    scores = fit_scores(sample, spec, Run())
    assert ((scores.values > 0) & (scores.values < 1)).all()
    assert "learner_dropped" not in codes(scores)
    assert scores.values.mean() == pytest.approx(sample.treated.mean(), rel=0.25)
