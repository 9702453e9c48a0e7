"""Principal components of the standardised covariates, and how the outcome and the arms differ along them."""

import numpy as np

from propensa.arrays import Floats
from propensa.diagnostics.explain.by_arm import variable_by_arm
from propensa.diagnostics.explain.least_squares import regress
from propensa.result import Component, Loading
from propensa.sample.arrays import Outcome, Sample

VARIANCE_KEPT = 0.95  # the customary share
MAX_LOADINGS = 100  # for each component, so that the result does not grow with the square of the terms
BATCH = 32  # components whose scores are held at once


def principal_components(sample: Sample, outcome: Outcome) -> list[Component]:
    shares, axes = _axes(sample.x)
    regression = regress(sample, outcome, axes)
    components = []
    for start in range(0, len(shares), BATCH):
        for k, scores in enumerate(axes[:, start : start + BATCH].T @ sample.x.T, start):
            name = f"PC{k + 1}"
            components.append(
                Component(
                    name=name,
                    variance_share=shares[k],
                    loadings=_loadings(sample, axes[:, k]),
                    coefficient=regression.coefficient(k, name),
                    distribution=variable_by_arm(name, scores, sample.treated),
                )
            )
    return components


def _axes(x: Floats) -> tuple[Floats, Floats]:
    """The leading components' shares of the variance, and their unit vectors: terms x components."""
    from sklearn.decomposition import PCA  # here, so that only a job with `explain` waits for it

    pca = PCA(VARIANCE_KEPT, svd_solver="covariance_eigh").fit(x)
    axes = pca.components_.T
    # An axis has no sign of its own. Its largest loading is made positive; with two terms both are as large,
    # and rounding must not choose between them.
    largest = np.abs(axes).round(9).argmax(axis=0)
    return pca.explained_variance_ratio_, axes * np.sign(axes[largest, np.arange(len(largest))])


def _loadings(sample: Sample, axis: Floats) -> list[Loading]:
    largest = np.sort(np.argsort(-np.abs(axis), kind="stable")[:MAX_LOADINGS])
    return [Loading(covariate=sample.terms[j].covariate, level=sample.terms[j].level, loading=axis[j]) for j in largest]
