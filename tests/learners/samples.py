"""Samples for the score models, with known truth."""

import numpy as np
from scipy.special import expit

from propensa.learners.folds import assign_folds
from propensa.learners.propensity.fit import fit_scores
from propensa.learners.training import Training
from propensa.run import Run
from propensa.sample.arrays import Sample
from propensa.spec.propensity import EnsemblePropensity, ForestPropensity, LogisticPropensity
from tests.support.assignments import draw_assignment, prepared

LOGISTIC, FOREST, ENSEMBLE = LogisticPropensity(), ForestPropensity(), EnsemblePropensity()


def sample_of(x, treated, cluster=None, given=None):
    x = np.asarray(x, dtype=float).reshape(len(treated), -1)
    center, scale = x.mean(axis=0), x.std(axis=0, ddof=1)
    x = np.asfortranarray((x - center) / scale)
    return Sample(np.arange(len(x)), np.asarray(treated) > 0, x, (), center, scale, (), cluster, given_score=given)


def assigned(name, rows, columns=8, seed=0, **options):
    """A sample and its true scores."""
    table, truth = draw_assignment(name, rows, columns, seed, **options)
    sample = prepared(table)
    return sample, truth[sample.rows]


def training_of(sample, **run):
    fold = assign_folds(sample.treated, 5, sample.cluster)
    return Training(sample.x, sample.treated.astype(float), fold, sample.cluster is not None, Run(**run))


def score_error(sample, truth, spec):
    return np.mean((fit_scores(sample, spec, Run()).values - truth) ** 2)


def randomised_sections(seed, sections=30, size=20):
    """Whole sections are treated by lot, and two covariates tell every section apart."""
    rng = np.random.default_rng(seed)
    section = rng.permutation(np.arange(sections * size) % sections)
    x = np.column_stack([rng.normal(size=(sections, 2))[section], rng.normal(size=(len(section), 3))])
    return x, (rng.permutation(sections) < sections // 2)[section], section


def linear_assignment(rows, intercept=-1.0):
    rng = np.random.default_rng(rows)
    x = rng.normal(size=(rows, 4))
    return x, 1.0 * (rng.random(rows) < expit(intercept + x @ [1, -0.5, 0.2, 0])), rng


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
