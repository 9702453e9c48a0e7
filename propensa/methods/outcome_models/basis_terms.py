"""Bends and products of covariates that predict the treatment, the outcome or both.

A confounder that acts through a curve is the default method's hardest case: the score and the trees each learn only
part of it, and what both miss is bias. Found here, it is balanced by the weights and offered to the trees ready-made.
The search is forward selection on both responses at once, in the spirit of Belloni, Chernozhukov and Hansen's double
selection.
"""

from collections.abc import Mapping
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from propensa.arrays import Bools, Floats, Ints
from propensa.sample.arrays import Sample

MOST_BASIS_TERMS = 20
ROWS_A_BASIS_TERM = 10  # of the smaller arm
SEARCHED_ROWS = 12_000
SEARCHED_TERMS = 32
LARGEST_VALUE = 3.0  # in SDs: beyond it, a product would be all about one outlier
STEPS, BENDS = (0.2, 0.4, 0.6, 0.8), (0.25, 0.5, 0.75)  # at these quantiles


class BasisTerm(NamedTuple):
    kind: str  # of two terms: product, or gate (the other where the term is above its mean); of one: step or bend
    term: int
    other: int
    place: float = 0.0

    def evaluate(self, terms: Mapping[int, NDArray[Any]] | NDArray[Any]) -> NDArray[Any]:
        values = terms[self.term]
        if self.kind in ("product", "gate"):
            return (values if self.kind == "product" else values > 0) * terms[self.other]
        return values > self.place if self.kind == "step" else np.abs(values - self.place)


def find_basis_terms(sample: Sample, y: Floats, training: Bools) -> Floats:
    """rows x basis terms, standardised, chosen on the training rows alone."""
    rows = np.flatnonzero(training)[:SEARCHED_ROWS]
    x, responses = sample.x[rows], np.stack([sample.treated[rows], y[rows]])
    most = min(MOST_BASIS_TERMS, int(min(responses[0].sum(), len(rows) - responses[0].sum())) // ROWS_A_BASIS_TERM)
    if most == 0 or x.shape[1] >= len(rows) / 2:
        return np.empty((len(sample), 0))
    clipped = np.clip(x.T, -LARGEST_VALUE, LARGEST_VALUE).astype(np.float32, order="C")
    candidates = _candidates(clipped, promising_terms(sample, y, training, SEARCHED_TERMS))
    values = np.empty((len(candidates), len(rows)), np.float32)
    for row, basis_term in zip(values, candidates, strict=True):
        row[:] = basis_term.evaluate(clipped)
    cluster = None if sample.cluster is None else sample.cluster[rows]
    chosen = [candidates[i] for i in _select(values, x, responses, cluster, most)]

    basis = np.empty((len(sample), len(chosen)), order="F")
    for column, basis_term in zip(basis.T, chosen, strict=True):
        terms = {j: np.clip(sample.x[:, j], -LARGEST_VALUE, LARGEST_VALUE) for j in (basis_term.term, basis_term.other)}
        column[:] = basis_term.evaluate(terms)
        column -= column.mean()
        column /= column.std() or 1
    return basis


def promising_terms(sample: Sample, y: Floats, training: Bools, most: int) -> list[int]:
    """The terms that go most with the treatment or the outcome, as they are or by their size."""
    if sample.x.shape[1] <= most:
        return list(range(sample.x.shape[1]))
    rows = np.flatnonzero(training)[:SEARCHED_ROWS]
    terms, responses = sample.x[rows].T, np.stack([sample.treated[rows], y[rows]])
    strength = np.zeros(len(terms))
    centred = responses - responses.mean(axis=1, keepdims=True)
    for shape in (terms, np.abs(terms)):
        covariances = (shape @ centred.T) ** 2 / np.maximum(centred.var(axis=1), 1e-300)
        strength += covariances.sum(axis=1) / (shape.var(axis=1) + 1e-6)
    return sorted(np.argsort(-strength, kind="stable")[:most].tolist())


def _candidates(terms: NDArray[np.float32], searched: list[int]) -> list[BasisTerm]:
    candidates = [BasisTerm("product", *pair) for pair in combinations_with_replacement(searched, 2)]
    for term in searched:
        values = np.unique(terms[term])
        if len(values) > 2:
            # Midway between two values, so that rounding never moves a row across a step.
            middles = (values[:-1] + values[1:]) / 2
            places = np.searchsorted(middles[:-1], np.quantile(terms[term], STEPS + BENDS))
            kinds = ["step"] * len(STEPS) + ["bend"] * len(BENDS)
            candidates += dict.fromkeys(
                BasisTerm(kind, term, term, float(middles[i])) for kind, i in zip(kinds, places, strict=True)
            )
            candidates += [BasisTerm("gate", term, other) for other in searched if other != term]
    return candidates


def _select(values: NDArray[np.float32], x: Floats, responses: Floats, cluster: Ints | None, most: int) -> list[int]:
    """Add the candidate with the most evidence, given those before it, while chance would not produce as much."""
    rows = len(x)
    basis = np.linalg.qr(np.column_stack([np.ones(rows), x]))[0]
    squares = np.einsum("ij,ij->i", values, values, dtype=np.float64)
    unexplained = squares - np.square(values @ basis.astype(np.float32), dtype=np.float64).sum(axis=1)
    responses = responses / np.maximum(responses.std(axis=1, keepdims=True), 1e-300)
    chosen: list[int] = []
    while len(chosen) < most:
        treatment, outcome = responses - responses @ basis @ basis.T
        outcome -= treatment * (treatment @ outcome) / (treatment @ treatment + 1e-9)
        scores = np.abs(values @ _scaled(treatment, cluster)) + np.abs(values @ _scaled(outcome, cluster))
        # Half the square of two summed z-statistics: largest where both are large, as the bias is.
        evidence = scores**2 / 2 / np.where(unexplained > 1e-3 * squares, unexplained, np.inf)
        best = int(evidence.argmax())
        if evidence[best] < 2 * np.log(max(len(values), 100)):
            break
        chosen.append(best)
        direction = values[best] - basis @ (values[best] @ basis)
        direction /= np.linalg.norm(direction)
        unexplained -= np.square(values @ direction.astype(np.float32))
        basis = np.column_stack([basis, direction])
    return chosen


def _scaled(residual: Floats, cluster: Ints | None) -> NDArray[np.float32]:
    """In units of its noise, which is larger where a cluster's rows err together."""
    totals = residual if cluster is None else np.bincount(cluster, residual)
    return (residual / np.sqrt(max(residual @ residual, totals @ totals) / len(residual) + 1e-6)).astype(np.float32)
