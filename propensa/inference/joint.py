"""Labelled quantities that were estimated together. Every method ends in one, of its arms' means."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import chdtrc

from propensa.arrays import Floats, Ints
from propensa.errors import Notice

ARMS = ("treated", "control")


@dataclass(frozen=True)
class JointEstimate:
    labels: tuple[str, ...]
    values: Floats
    covariance: Floats  # that of the influence values, unless a posterior, a bootstrap or an allowance for bias sets it
    influence: Floats  # rows x labels, scaled so that an estimate's error is about their sum
    rows: Ints  # each of those rows' position in the table
    error_method: str
    degrees_of_freedom: float = np.inf  # of the t distribution for intervals
    warnings: tuple[Notice, ...] = ()

    @property
    def std_errors(self) -> Floats:
        return np.sqrt(np.maximum(np.diag(self.covariance), 0))

    def combine(self, labels: Sequence[str], coefficients: ArrayLike) -> "JointEstimate":
        """One linear combination for each new label."""
        matrix = np.atleast_2d(np.asarray(coefficients, float))
        return replace(
            self,
            labels=tuple(labels),
            values=matrix @ self.values,
            covariance=matrix @ self.covariance @ matrix.T,
            influence=self.influence @ matrix.T,
        )

    def contrast(self, label: str, reference: str) -> "JointEstimate":
        unit = dict(zip(self.labels, np.eye(len(self.labels)), strict=True))
        return self.combine([f"{label} - {reference}"], unit[label] - unit[reference])

    def wald_test(self, hypotheses: Floats) -> tuple[float, float]:
        """Chi-squared and its p-value, against each row of `hypotheses` combining the values to 0."""
        gaps = hypotheses @ self.values
        statistic = float(gaps @ np.linalg.lstsq(hypotheses @ self.covariance @ hypotheses.T, gaps)[0])
        return statistic, float(chdtrc(len(gaps), statistic))


def stack(parts: Mapping[str, JointEstimate], cluster: Ints | None = None) -> JointEstimate:
    """Single quantities, such as the effects in several subgroups, as one estimate.

    Each keeps its own error. They correlate as their influence values do, through the rows that they share,
    or through `cluster`, which is over the table's rows.
    """
    each = list(parts.values())
    rows = np.arange(max(part.rows.max() for part in each) + 1)
    # Sparse, since a subgroup's level holds few of the rows.
    entries = np.concatenate([part.influence.squeeze(axis=1) for part in each])
    row = np.concatenate([part.rows for part in each])
    column = np.repeat(np.arange(len(each)), [len(part.rows) for part in each])
    influence = sparse.csr_array((entries, (row, column)))
    totals = influence if cluster is None else sparse.csr_array((entries, (cluster[row], column)))
    products = (totals.T @ totals).toarray()
    errors = np.concatenate([part.std_errors for part in each])
    scale = errors / np.sqrt(np.where(products.diagonal() > 0, products.diagonal(), np.inf))
    covariance = products * np.outer(scale, scale)
    np.fill_diagonal(covariance, errors**2)
    values, freedom = np.concatenate([part.values for part in each]), min(part.degrees_of_freedom for part in each)
    return JointEstimate(tuple(parts), values, covariance, influence, rows, each[0].error_method, freedom)


def rubins_rules(parts: Sequence[JointEstimate], label: str, reference: str) -> JointEstimate:
    """One estimate from several imputations', with Barnard and Rubin's degrees of freedom for the contrast named."""
    values, count = np.array([part.values for part in parts]), len(parts)
    between = replace(parts[0], covariance=(1 + 1 / count) * np.cov(values, rowvar=False))
    covariance = np.mean([part.covariance for part in parts], axis=0) + between.covariance
    pooled = replace(parts[0], values=values.mean(axis=0), covariance=covariance)
    lost = (between.contrast(label, reference).std_errors / pooled.contrast(label, reference).std_errors).item() ** 2
    complete = min(pooled.degrees_of_freedom, len(pooled.rows))
    freedom = 1 / (lost**2 / (count - 1) + (complete + 3) / (complete + 1) / complete / max(1 - lost, 1e-9))
    return replace(pooled, degrees_of_freedom=max(freedom, 1))
