"""The forest and the ensemble: accurate, free of leaks, repeatable, and steady on hard inputs."""

from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from threadpoolctl import threadpool_limits

from propensa.errors import InputError
from propensa.learners.classifiers import LEARNERS
from propensa.learners.folds import assign_folds
from propensa.learners.metrics import auc
from propensa.learners.propensity.fit import fit_scores
from propensa.learners.propensity.training import Prediction
from propensa.run import Run
from propensa.spec.propensity import EnsemblePropensity, Learner
from tests.learners.samples import (
    ENSEMBLE,
    FOREST,
    LOGISTIC,
    assigned,
    randomised_sections,
    sample_of,
    score_error,
    training_of,
)

FOREST_STACK = EnsemblePropensity(meta_learner="random_forest")
LEARNED = pytest.mark.parametrize("spec", [FOREST, ENSEMBLE, FOREST_STACK], ids=["forest", "auto", "forest stack"])
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(autouse=True, scope="module")
def one_blas_thread():
    """As in an analysis."""
    with threadpool_limits(1):
        yield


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


@pytest.mark.parametrize("name", get_args(Learner))
def test_each_learner_finds_signal_and_none_in_noise(name):
    sample, truth = assigned("mixed", 2000)
    assert np.mean((LEARNERS[name](training_of(sample)).held_out - truth) ** 2) < 0.6 * truth.var()
    noise, _ = assigned("random", 2000, 30)
    assert auc(noise.treated, LEARNERS[name](training_of(noise)).held_out) < 0.545


def test_the_network_keeps_the_effects_of_a_large_category():
    sample, truth = assigned("linear", 6000, 6, levels=120)
    held_out = LEARNERS["neural_network"](training_of(sample)).held_out
    assert np.mean((held_out - truth) ** 2) < score_error(sample, truth, LOGISTIC)


def test_ensemble_weights_balance_every_level_of_a_category():
    sample, _ = assigned("products", 4000, 6, levels=40)
    treated, scores = sample.treated, fit_scores(sample, ENSEMBLE, Run()).values
    overlap_weighted = [np.average(sample.x[arm], 0, np.abs(treated - scores)[arm]) for arm in (treated, ~treated)]
    assert np.abs(np.subtract(*overlap_weighted)).max() < 0.04


@pytest.mark.parametrize("meta_learner", ["convex", "random_forest"])
def test_every_learner_is_reported(meta_learner):
    fit = fit_scores(assigned("products", 600)[0], EnsemblePropensity(meta_learner=meta_learner), Run()).fit
    learners = {learner.name: learner for learner in fit.learners}
    assert fit.meta_learner == meta_learner and tuple(learners) == get_args(Learner)
    assert sum(learner.share for learner in fit.learners) == pytest.approx(1)
    assert all(learner.seconds > 0 and learner.share >= 0 and not learner.error for learner in fit.learners)
    svm, logistic = learners["svm"], learners["logistic"]
    assert svm.log_loss < logistic.log_loss and svm.auc > logistic.auc and svm.share > logistic.share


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
    assert auc(treated, scores.values) < auc(treated, truth) + 0.02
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


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.booleans(), st.integers(0, 12)), min_size=2, max_size=60), st.integers(2, 20))
def test_folds_keep_clusters_whole_and_leave_both_arms_to_train_on(rows, folds):
    treated, cluster = map(np.array, zip(*rows, strict=True))
    by_row, by_cluster = assign_folds(treated, folds), assign_folds(treated, folds, cluster)
    assert len(set(zip(cluster, by_cluster, strict=True))) == len(set(cluster))
    for arm in (treated, ~treated):
        assert np.ptp(np.bincount(by_row[arm], minlength=by_row.max() + 1)) <= 1
    for fold, unit in ((by_row, np.arange(len(rows))), (by_cluster, cluster)):
        count = max(1, min(folds, len(set(unit[treated])), len(set(unit[~treated]))))
        assert set(fold) == set(range(count))
        assert count == 1 or all(len(set(treated[fold != k])) == 2 for k in range(count))


@LEARNED
def test_scores_depend_on_the_seed_and_not_on_the_threads(spec):
    sample, _ = assigned("mixed", 600, 45)
    one, three, reseeded = (fit_scores(sample, spec, run).values for run in (Run(), Run(threads=3), Run(seed=1)))
    assert (one == three).all() and (one != reseeded).any()


def raises(data):
    raise np.linalg.LinAlgError("a message that might quote a student's 3.1415")


def not_finite(data):
    return Prediction(np.full(len(data.y), np.nan))


@pytest.mark.parametrize("broken", [raises, not_finite])
def test_a_failing_learner_is_dropped_and_reported(monkeypatch, broken):
    sample, _ = assigned("mixed", 400)
    without = fit_scores(sample, EnsemblePropensity(learners=[name for name in LEARNERS if name != "svm"]), Run())
    monkeypatch.setitem(LEARNERS, "svm", broken)
    scores = fit_scores(sample, ENSEMBLE, Run())
    (dropped,) = (learner for learner in scores.fit.learners if learner.error)
    assert (dropped.name, dropped.share, codes(scores)) == ("svm", 0, ["learner_dropped"])
    assert "3.1415" not in scores.fit.model_dump_json()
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


def hard_samples():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 3))
    lot = rng.random(2000) < 0.3
    return {
        "three rows an arm": sample_of(x[:6], np.arange(6) % 2),
        "three controls": sample_of(x[:300], np.arange(300) >= 3),
        "one in a hundred": sample_of(x, rng.random(2000) < expit(x[:, 0] - 5)),
        "separated": sample_of(x[:400], x[:400, 0] > 0),
        "one binary covariate": sample_of(x[:400, 0] > 0, lot[:400]),
        "a level in one row": sample_of(np.column_stack([x[:400], np.arange(400) == 0]), lot[:400]),
        "an outlier": sample_of(np.vstack([x[:399], [1e12, 0, 0]]), lot[:400]),
        "nearly as many columns as rows": sample_of(rng.normal(size=(60, 58)), lot[:60]),
        "two clusters an arm": sample_of(x[:200], np.arange(200) % 2, np.arange(200) % 4),
        "one cluster holds nearly all": sample_of(x[:200], np.arange(200) % 2, np.minimum(np.arange(200), 2)),
    }


@LEARNED
@pytest.mark.parametrize("case", hard_samples())
def test_hard_samples_get_scores_from_every_learner(case, spec):
    sample = hard_samples()[case]
    scores = fit_scores(sample, spec, Run())
    assert ((scores.values > 0) & (scores.values < 1)).all()
    assert "learner_dropped" not in codes(scores)
    assert scores.values.mean() == pytest.approx(sample.treated.mean(), rel=0.25)
