"""Small pieces of linear algebra that the sample and the regressions share."""

from collections.abc import Iterator

import numpy as np

from propensa.arrays import Floats, Ints


def blocks(matrix: Floats) -> Iterator[slice]:
    """Row ranges whose temporaries stay in the cache."""
    step = max(1024, 2**17 // max(matrix.shape[1], 1))
    return (slice(start, start + step) for start in range(0, len(matrix), step))


def weighted_gram(matrix: Floats, weights: Floats) -> Floats:
    """X'WX, without a weighted copy of X."""
    gram = np.zeros((matrix.shape[1], matrix.shape[1]))
    roots = np.sqrt(weights)
    for rows in blocks(matrix):
        scaled = matrix[rows] * roots[rows, None]
        gram += scaled.T @ scaled
    return gram


def independent_columns(gram: Floats) -> Ints:
    """The columns that the ones before them do not explain: a Cholesky factorisation that skips the rest."""
    factor = np.zeros_like(gram)
    kept: list[int] = []
    for column in range(len(gram)):
        done = len(kept)
        rest = gram[column:, column] - factor[column:, :done] @ factor[column, :done]
        if rest[0] > 1e-10 * gram[column, column]:
            factor[column:, done] = rest / np.sqrt(rest[0])
            kept.append(column)
    return np.array(kept, dtype=np.int64)
