"""Naive Bayes, where its assumptions hold."""

import numpy as np
from scipy.special import expit, logit
from scipy.stats import bernoulli, norm

from propensa.learners.classifiers import naive_bayes
from tests.learners.samples import sample_of, training_of


def test_independent_numbers_and_flags_give_the_true_posterior():
    rng = np.random.default_rng(0)
    y = rng.random(20_000) < 0.3
    number, flag = rng.normal(0.5 * y, 1 + 0.3 * y), rng.random(20_000) < 0.01 + 0.04 * y
    ratio = norm.pdf(number, 0.5, 1.3) / norm.pdf(number) * bernoulli.pmf(flag, 0.05) / bernoulli.pmf(flag, 0.01)
    found = naive_bayes.predict(training_of(sample_of(np.column_stack([number, flag]), y))).held_out
    assert np.sqrt(np.mean((found - expit(logit(0.3) + np.log(ratio))) ** 2)) < 0.015
