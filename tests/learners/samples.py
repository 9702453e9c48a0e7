"""Samples for the score models, with known truth."""

import numpy as np

from propensa.learners.folds import assign_folds
from propensa.learners.propensity.fit import fit_scores
from propensa.learners.propensity.training import Training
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


def training_of(sample):
    fold = assign_folds(sample.treated, 5, sample.cluster)
    return Training(sample.x, sample.treated.astype(float), fold, sample.cluster is not None, Run())


def score_error(sample, truth, spec):
    return np.mean((fit_scores(sample, spec, Run()).values - truth) ** 2)


def randomised_sections(seed, sections=30, size=20):
    """Whole sections are treated by lot, and two covariates tell every section apart."""
    rng = np.random.default_rng(seed)
    section = rng.permutation(np.arange(sections * size) % sections)
    x = np.column_stack([rng.normal(size=(sections, 2))[section], rng.normal(size=(len(section), 3))])
    return x, (rng.permutation(sections) < sections // 2)[section], section
