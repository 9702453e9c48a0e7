"""The network as a learner of scores."""

import numpy as np

from propensa.learners.classifiers import load_learner
from tests.learners.samples import LOGISTIC, assigned, score_error, training_of


def test_the_network_keeps_the_effects_of_a_large_category():
    sample, truth = assigned("linear", 6000, 6, levels=120)
    held_out = load_learner("neural_network")(training_of(sample)).held_out
    assert np.mean((held_out - truth) ** 2) < score_error(sample, truth, LOGISTIC)
