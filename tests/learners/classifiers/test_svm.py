"""The support vector machine, against LIBLINEAR."""

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import LinearSVC

from propensa.learners.classifiers import svm


def test_the_svm_equals_liblinear_on_whitened_kernel_features():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(600, 4)).astype("f4")
    sign = np.where(points[:, 0] * points[:, 1] + rng.normal(0, 0.7, 600) > 0.3, 1.0, -1.0)
    features = svm.kernel_features(points, points[:30])
    kernel = rbf_kernel(points, points[:30], gamma=svm.GAMMA).astype(float)
    whitened = kernel @ np.linalg.inv(np.linalg.cholesky(kernel[:30])).T
    for penalty, weights in zip(svm.PENALTIES, svm.solve_path(features, sign).T, strict=True):
        peer = LinearSVC(C=1 / (2 * penalty), intercept_scaling=100, dual=False, tol=1e-10).fit(whitened, sign)
        np.testing.assert_allclose(features @ weights, peer.decision_function(whitened), atol=0.02)
